"""Speed, sensors, and accuracy in the service."""

import json
import threading
import time
from types import SimpleNamespace

import cv2
import jsonschema
import numpy as np
import onnx
import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from edgekit.bundle.manifest import FrameSet
from edgekit.edge.cameras import scaler
from edgekit.edge.monitor.hardware import Sensors
from edgekit.edge.schemas import json_schemas
from edgekit.edge.service import Service
from edgekit.edge.site import read_site
from edgekit.edge.store import retention
from edgekit.engines.cpu import CpuEngine
from edgekit.simulator import pasture
from tests.helpers import edgekit, live, save, stored, wait_for, write_site
from tests.records import ledger_of, record


def test_sensors_are_read_from_files_laid_out_as_a_jetsons(tmp_path):
    def write(folder, **files):
        (tmp_path / "class" / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (tmp_path / "class" / folder / name).write_text(f"{text}\n")

    assert set(Sensors(tmp_path).read().model_dump().values()) == {None}
    for zone, reading in enumerate((51250, 63410, -256000, "")):
        write(f"thermal/thermal_zone{zone}", temp=reading)
    (tmp_path / "class/thermal/thermal_zone4/temp").mkdir(parents=True)  # reading it fails
    write("thermal/cooling_device0", type="pwm-fan", cur_state=2)
    write("thermal/cooling_device1", type="cpufreq-cpu0", cur_state=0)
    write("devfreq/17000000.gpu/device", load=437)
    write("hwmon/hwmon1", in1_label="VDD_IN", in1_input=5000, curr1_input=1480, in2_label="VDD_SOC")
    write("hwmon/hwmon2", oc1_event_cnt=7)
    sensors = Sensors(tmp_path)
    assert list(sensors.read().model_dump().values()) == [63.4, 7.4, 43.7, False]
    write("hwmon/hwmon2", oc1_event_cnt=8)
    assert [sensors.read().throttled for _ in range(2)] == [True, False]
    write("thermal/cooling_device1", cur_state=3)
    assert sensors.read().throttled


def test_reported_speed_is_that_of_an_outside_count_and_reaches_prometheus(tmp_path, bundle):
    site = write_site(
        tmp_path, bundle, {"a": live(20)}, camera={"max_fps": 10}, monitor={"metrics_every_s": 1}
    )
    with Service.open(read_site(site)) as service:
        (channel,), calls = service._channels, []
        station = channel._station.frame
        channel._station.frame = lambda *given: calls.append(time.time()) or station(*given)
        (thread := threading.Thread(target=service.run)).start()
        try:
            wait_for(lambda: len(stored(tmp_path, "metrics")) > 3 and stored(tmp_path, "accuracy"))
        finally:
            service.stop()
            thread.join()
        text = generate_latest(service._outbox.registry).decode()
    messages = stored(tmp_path, "metrics")
    last = messages[-1]
    assert sum(one["fps"] * one["interval_s"] for one in messages) == pytest.approx(len(calls), rel=0.005)
    assert last["frames_inferred"] == len(calls)
    assert last["frames_skipped"] == pytest.approx(last["frames_offered"] / 2, rel=0.2)
    waiting = last["frames_offered"] - len(calls) - last["frames_skipped"] - last["frames_dropped"]
    assert 0 <= waiting <= 4
    busiest = max(messages, key=lambda one: one["fps"])
    assert list(busiest["stages"]) == ["capture", "queue", "infer", "decode", "station"]
    assert 0 < busiest["stages"]["infer"]["p50_ms"] < busiest["latency_p50_ms"] <= busiest["latency_p99_ms"]
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert values["edgekit_frames_total", "a", "inferred"] == len(calls)
    (accuracy,) = stored(tmp_path, "accuracy")
    assert values["edgekit_accuracy_ratio", "a", "measured", "replay", "iou"] == accuracy["metrics"]["iou"]


def swap_channels(patch, _):
    pad = scaler.pad
    patch.setattr(scaler, "pad", lambda pixels, spec: pad(pixels[..., [2, 1, 0, 3]], spec))


def distort(patch, _):
    pad = scaler.pad
    patch.setattr(scaler, "pad", lambda pixels, spec: pad(cv2.resize(pixels, None, fx=1, fy=0.9), spec))


def corrupt(patch, model):
    """One block of weights is zeroed, after the engine has passed its check."""
    graph = onnx.load_from_string(model.bundle.graph("float", "fp32"))
    weights = next(item for item in graph.graph.initializer if len(item.dims) == 4 and item.dims[0] > 1)
    half = len(weights.raw_data) // 8 * 4
    weights.raw_data = bytes(half) + weights.raw_data[half:]
    patch.setattr(model.bundle, "graph", lambda *_: graph.SerializeToString())
    patch.setattr(model.engine, "infer", CpuEngine(model.bundle, "float").infer)


def not_a_number(patch, model):
    infer = model.engine.infer
    patch.setattr(model.engine, "infer", lambda pixels: infer(pixels) * np.nan)


def replayed(folder, bundle, station, patch, fault):
    save(folder / "a.png", next(pasture.stills(1, 1))[0])
    site = write_site(folder, bundle, {"a": "a.png"}, camera={"station": {"kind": station}})
    with Service.open(read_site(site)) as service:
        if fault:
            fault(patch, service._channels[0].model)
        service.run()
    (accuracy,) = stored(folder, "accuracy")
    return accuracy, stored(folder, "device_alert")


def test_replay_agrees_with_eval(tmp_path, pasture_bundle):
    accuracy, alerts = replayed(tmp_path, pasture_bundle, "pasture", None, None)
    score = json.loads(edgekit("eval", pasture_bundle, "--backend", "cpu", "--json").stdout)
    assert (accuracy["labels"], accuracy["frames"], alerts) == ("replay", score["frames"], [])
    # On these six frames, one box is half a point.
    assert accuracy["metrics"]["map"] == pytest.approx(score["metrics"]["map"], abs=0.01)
    assert accuracy["interval"][0] < accuracy["metrics"]["map"] < accuracy["interval"][1]


@pytest.mark.parametrize("fault", [swap_channels, distort, corrupt, not_a_number])
def test_replay_raises_its_alert(tmp_path, pasture_bundle, monkeypatch, fault):
    accuracy, (alert,) = replayed(tmp_path, pasture_bundle, "pasture", monkeypatch, fault)
    assert accuracy["fell"] and alert["cause"] == "replay_accuracy"
    jsonschema.validate(alert, json_schemas()["alert"])
    assert "replay_accuracy" in edgekit("events", tmp_path / "state", "--kind", "device_alert").stdout


@pytest.mark.parametrize("fault, excused", [(corrupt, True), (swap_channels, False), (distort, False)])
def test_a_small_test_set_excuses_no_fault_of_the_scaler(
    tmp_path, pasture_bundle, monkeypatch, fault, excused
):
    monkeypatch.setattr(FrameSet, "leeway", 1.0)
    accuracy, _ = replayed(tmp_path, pasture_bundle, "pasture", monkeypatch, fault)
    assert accuracy["fell"] != excused


def test_pictures_go_first_from_a_full_disk(tmp_path, monkeypatch):
    ledger, state = ledger_of(tmp_path), tmp_path / "state"
    ledger.commit([record()])
    files = [state / name for name in ("pictures/a/1.jpg", "samples/a/1.png", "labels/a/train/1.png")]
    for file in files:
        file.parent.mkdir(parents=True)
        file.write_bytes(b"1")
    ledger.commit([record()])
    assert all(file.exists() for file in files)
    monkeypatch.setattr(retention.shutil, "disk_usage", lambda _: SimpleNamespace(free=20 * 2**20))
    ledger.commit([record()])
    assert [file.exists() for file in files] == [False, False, True]
    assert len(stored(tmp_path)) == 3
