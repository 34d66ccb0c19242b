"""`edgekit doctor --self-test`, as far as it goes with no GPU."""

import json
import os
import time
from dataclasses import replace

import numpy as np
import pytest

from edgekit.demo.broker import HOST, free_port, mosquitto, subscription
from edgekit.doctor.self_test import apart, engines, self_test, system, video
from edgekit.doctor.self_test.samples import BUNDLE
from edgekit.engines import gpu
from tests.fake_gpu import install_fake_gpu, needs_gpu
from tests.helpers import edgekit, needs_tensorrt, write_site
from tests.records import make_site


def report(*arguments):
    checks = json.loads(edgekit("doctor", "--self-test", "--json", *arguments).stdout)["checks"]
    return {each["check"]: each for each in checks}


def test_it_passes_on_the_cpu_and_leaves_nothing(tmp_path, broker):
    """If the sample bundle's format is out of date: python -m edgekit.doctor.self_test.samples"""
    site = write_site(tmp_path, BUNDLE, {"a": "gst:videotestsrc"}, broker, {"station": {"kind": "pasture"}})
    before = set(tmp_path.rglob("*"))
    with subscription(broker) as received:
        findings = report(site)
        assert received.get(timeout=10)[0] == "edgekit/farm/barn-1/doctor/self-test"
    assert set(tmp_path.rglob("*")) == before
    tried = ["mqtt", "unit", *(f"video {case}" for case in video.CASES), "engine int8", "engine float"]
    assert {findings[name]["status"] for name in tried} == {"ok"}, findings
    assert "avdec_h265" in findings["video H.265"]["figures"]["elements"]
    assert findings["hardware"]["figures"]["cores"] == len(os.sched_getaffinity(0))
    assert all(min(findings[f"speed {each}"]["figures"].values()) > 0 for each in ("int8", "float"))


@pytest.mark.gpu
@needs_gpu
@pytest.mark.timeout(3600)
def test_it_passes_on_a_real_gpu():
    findings = report()
    assert all("as CUDA graphs" in findings[f"engine {each}"]["detail"] for each in ("int8", "float"))


@needs_tensorrt
def test_lanes_that_mix_up_their_outputs_fail(tmp_path, monkeypatch):
    install_fake_gpu(monkeypatch, BUNDLE)
    trial = engines.Trial(BUNDLE, "int8", "tensorrt", tmp_path)
    assert list(trial.engine()) == [
        ("ok", "right on tensorrt, in batches up to 4, 2 at once, as CUDA graphs")
    ]
    collect = gpu._Lane.collect
    monkeypatch.setattr(
        gpu._Lane, "collect", lambda lane, size: collect(lane, size)[:: -1 if size == 3 else 1]
    )
    ((status, detail, _),) = trial.engine()
    assert status == "fail" and "a batch of 3" in detail


@pytest.mark.parametrize("fault", [lambda it: it[..., ::-1], lambda it: np.roll(it, 16, axis=0)])
def test_wrong_pixels_are_reported(monkeypatch, fault):
    right = video.frames_of
    monkeypatch.setattr(
        video, "frames_of", lambda *given: (replace(it, pixels=fault(it.pixels)) for it in right(*given))
    )
    assert next(video.pixels("H.265"))[0] in ("warn", "fail")


def test_a_jetson_that_decodes_in_software_is_warned(monkeypatch):
    monkeypatch.setattr(video, "jetson_release", lambda: "# R36")
    monkeypatch.setitem(video.CASES, "H.265", ("H.265", {"absent"}))
    status, detail, *_ = next(video.pixels("H.265"))
    assert status == "warn" and "without absent" in detail


def crashing():
    yield "ok", "so far"
    print("a driver's chatter", flush=True)
    os.kill(os.getpid(), 9)


def test_a_crash_and_a_hang_are_findings(capfd):
    assert [it.detail for it in apart("a", 60, crashing)] == ["so far", "its process ended with SIGKILL"]
    assert not capfd.readouterr().out
    assert [it.detail for it in apart("a", 0.2, time.sleep, 60)] == ["it hung for 0.2 s"]


def test_beside_a_service_it_uses_a_private_broker_and_no_engine():
    findings = {each.check: each for each in self_test(None, None, running=True)}
    assert "private Mosquitto and came back" in findings["mqtt"].detail
    assert list(findings)[-2:] == ["unit", "self-test"] and findings["self-test"].status == "fail"


@pytest.mark.parametrize(("rule", "status"), [("write edgekit/#", "skip"), ("read edgekit/#", "warn")])
def test_a_brokers_acl_is_no_failure(tmp_path, monkeypatch, rule, status):
    (tmp_path / "acl").write_text(f"topic {rule}\n")
    monkeypatch.setattr(system, "_ECHO_S", 0.2)
    with mosquitto(
        tmp_path, port := free_port(), f"allow_anonymous true\nuser root\nacl_file {tmp_path}/acl"
    ):
        assert next(system.mqtt(make_site(tmp_path, mqtt={"host": HOST, "port": port})))[0] == status


def test_a_misspelt_key_in_the_installed_unit_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(system, "_INSTALLED", tmp_path / "edgekit.service")
    system._INSTALLED.write_text("[Service]\nExecStart=/bin/true\nWatchdog=60\n")
    status, detail, _ = next(system.unit())
    assert status == "fail" and "Watchdog" in detail
