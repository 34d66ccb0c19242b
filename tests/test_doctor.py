import json
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from edgekit.demo.broker import free_port, mosquitto, subscription
from edgekit.doctor import examine, machine
from edgekit.engines import nvidia
from tests.helpers import background, edgekit, receive_until, rtsp_server, went_offline, write_site

SECRET = "hunter2-xyzzy"


def doctor(*arguments, ok=True):
    """Each check's finding. Every fault has a cure, and nothing shows the secret."""
    done = edgekit("doctor", "--json", *arguments, ok=ok)
    assert SECRET not in done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["ok"] == ok
    assert all(bool(each["cure"]) == (each["status"] in ("warn", "fail")) for each in report["checks"])
    return {each["check"]: each for each in report["checks"]}


def failed(findings):
    return {
        name: f"{each['detail']}. {each['cure']}"
        for name, each in findings.items()
        if each["status"] == "fail"
    }


@contextmanager
def rtsp_camera(clip, *login):
    with rtsp_server(clip, port := free_port(), "h264", *login):
        yield f"127.0.0.1:{port}/stream"


def test_a_sound_site_passes_and_nothing_is_written(tmp_path, bundle, clip, broker):
    with rtsp_camera(clip, "viewer", SECRET) as address:
        site = write_site(tmp_path, bundle, {"a": f"rtsp://viewer:{SECRET}@{address}", "b": clip}, broker)
        before, findings = set(tmp_path.rglob("*")), doctor(site)
    passed = {name for name, each in findings.items() if each["status"] == "ok"}
    assert passed >= {"python", "gstreamer", "site", "permissions", "bundle a", "bundle b", "broker"}
    assert "8-bit" in findings["camera a"]["detail"]
    assert set(tmp_path.rglob("*")) == before


def test_every_fault_is_found_in_one_run(tmp_path, bundle, clip):
    (tmp_path / "cut.ekb").write_bytes(bundle.read_bytes()[:5000])
    (tmp_path / "notes.mp4").write_text("not a video")
    (tmp_path / "secret").write_text(SECRET)
    port = free_port()
    with rtsp_camera(clip, "viewer", "other") as address, mosquitto(tmp_path, port, "allow_anonymous false"):
        sources = {
            "locked": f"rtsp://viewer:{SECRET}@{address}",
            "off": f"rtsp://127.0.0.1:{free_port()}/live?password={SECRET}",
            "unplugged": "/dev/v4l/by-id/edgekit-test",
            "notes": "notes.mp4",
            "typo": f"gst:videotestsrc pattern={SECRET}",
        }
        site = write_site(tmp_path, bundle, sources, port, mqtt={"username": "u", "password_file": "secret"})
        keys = yaml.safe_load(site.read_text())
        keys["cameras"]["off"]["model"] = "cut.ekb"
        keys["cameras"]["notes"] |= {
            "station": {"kind": "pasture"},
            "identity": {"port": str(tmp_path / "tty")},
        }
        site.write_text(yaml.safe_dump(keys))
        faults = failed(doctor(site, ok=False))
    expected = {
        "camera locked": "username and password",
        "camera off": "power and cable",
        "camera unplugged": "Plug it in",
        "camera notes": "notes.mp4",
        "camera typo": "pipeline",
        "bundle off": "cut short",
        "bundle notes": "trained to detect",
        "reader notes": "tty does not exist",
        "broker": "password",
    }
    assert faults.keys() == expected.keys()
    assert all(words in faults[name] for name, words in expected.items()), faults


def test_a_bad_site_file_still_gets_the_machine_checked(tmp_path):
    (tmp_path / "site.yaml").write_text(f"site: farm\nmqtt: {{password: {SECRET}}}")
    lines = edgekit("doctor", tmp_path / "site.yaml", ok=False).stdout
    assert "fail  site: " in lines and "mqtt.password" in lines and "disk: " in lines
    assert SECRET not in lines


def test_a_running_service_keeps_its_session_status_and_camera(tmp_path, bundle, broker):
    site = write_site(
        tmp_path, bundle, {"a": "gst:videotestsrc is-live=true ! video/x-raw,framerate=5/1"}, broker
    )
    with subscription(broker) as received, background("run", site, log=tmp_path / "log") as service:
        receive_until(received, lambda _, payload: payload.get("state") == "online")
        findings = doctor(site)
        service.terminate()
        later = receive_until(received, went_offline)
    assert (findings["broker"]["status"], findings["camera a"]["status"]) == ("ok", "skip")
    assert [payload["state"] for topic, payload in later if topic.endswith("/status")] == ["offline"]


@pytest.mark.parametrize(
    ("module", "check", "cure"), [("cv2", "python", "opencv"), ("gi", "gstreamer", "apt install")]
)
def test_a_broken_library_is_named(tmp_path, monkeypatch, bundle, clip, module, check, cure):
    (tmp_path / f"{module}.py").write_text("raise ImportError('built for another version')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert cure in failed(doctor(write_site(tmp_path, bundle, {"a": clip}), ok=False))[check]


def test_a_machine_that_claims_to_be_a_jetson_needs_nvidias_parts(tmp_path, monkeypatch):
    monkeypatch.setattr("edgekit.doctor.SITE", tmp_path / "site.yaml")
    monkeypatch.setattr("edgekit.doctor.STATE", tmp_path)
    monkeypatch.setattr(nvidia, "jetson_release", lambda: "# R36 (release)")
    monkeypatch.setattr(nvidia, "installed_tensorrt", lambda: None)
    monkeypatch.setitem(sys.modules, "pycuda", None)
    cures = {each.check: each.cure for each in examine(None) if each.status == "fail"}
    assert "--system-site-packages" in cures["tensorrt"]
    assert "jetson" in cures["cuda"]


@contextmanager
def as_an_ordinary_user():
    root = os.geteuid() == 0
    if root:
        os.setresuid(65534, 65534, 0)
    try:
        yield
    finally:
        if root:
            os.setresuid(0, 0, 0)


def test_what_this_user_cannot_write_is_named():
    with as_an_ordinary_user(), tempfile.TemporaryDirectory() as name:
        state = Path(name)
        assert [result[0] for result in machine.permissions(state)] == ["ok"]
        (state / "edgekit.db").touch(0o400)
        ((status, detail, cure),) = machine.permissions(state)
        assert (status, "edgekit.db" in detail, "chown" in cure) == ("fail", True, True)
        assert "cannot open" in machine.closed_device(state / "edgekit.db")[1]


def test_a_full_disk_and_an_unset_clock_fail(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    for free, status in [(10**7, "fail"), (10**9, "warn"), (10**11, "ok")]:
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: usage._replace(free=free))
        assert next(machine.disk(tmp_path / "not" / "yet"))[0] == status
    monkeypatch.setattr(machine.time, "time", lambda: 86400)
    assert next(machine.clock())[:2] == (
        "fail",
        "it shows 1970-01-02T00:00:00.000Z, so records are misdated and TLS fails",
    )
