"""`edgekit run` as a process, with real GStreamer, SQLite and Mosquitto."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from datetime import datetime

import jsonschema
import numpy as np
import pytest

from edgekit.clips import write_clip
from edgekit.demo.broker import free_port, mosquitto, subscription
from edgekit.edge.schemas import json_schemas
from tests.helpers import (
    EDGEKIT,
    background,
    edgekit,
    live,
    receive_until,
    refusal,
    rtsp_server,
    save,
    stored,
    wait_for,
    went_offline,
    write_site,
)

PREFIX = "edgekit/farm/barn-1"
H265 = "videoconvert ! video/x-raw,format=I420 ! x265enc speed-preset=ultrafast ! h265parse ! mp4mux"


def is_event(topic, _):
    return topic.endswith("/event")


def on(channel, received):
    return [payload for topic, payload in received if topic.endswith(channel)]


def test_a_clip_becomes_published_records(tmp_path, bundle, clip, footage, broker):
    with subscription(broker) as inbox:
        log = edgekit(
            "run", write_site(tmp_path, bundle, {"parlour": clip}, broker, {"precision": "int8"})
        ).stderr
        received = receive_until(inbox, went_offline)
    for topic, payload in received:
        jsonschema.validate(payload, json_schemas()[topic.rpartition("/")[2]])
    assert [status["state"] for status in on(f"{PREFIX}/status", received)] == ["online", "offline"]
    kept = stored(tmp_path)
    assert [payload for _, payload in received if "seq" in payload] == kept
    assert [payload["seq"] for payload in kept] == list(range(1, len(kept) + 1))

    events = on(f"{PREFIX}/parlour/event", received)
    for event, (_, truth) in zip(events, (footage[0], footage[85]), strict=True):
        assert event["measures"]["area_px"] == pytest.approx(np.count_nonzero(truth), rel=0.1)
        assert (event["measures"]["frames"], event["measures"]["temp_max_c"], event["animal"]) == (
            25,
            None,
            None,
        )
        assert (event["quality"]["usable"], event["model"]["precision"]) == (True, "int8")
    first, second = (datetime.strptime(event["time"], "%Y-%m-%dT%H:%M:%S.%f%z") for event in events)
    assert (second - first).total_seconds() == pytest.approx(3.4, abs=0.002)

    metrics, (accuracy,) = on("/metrics", received)[-1], on("/accuracy", received)
    assert (metrics["frames_inferred"], metrics["frames_dropped"]) == (len(footage), 0)
    assert accuracy["metrics"]["iou"] == pytest.approx(accuracy["export_metrics"]["iou"], abs=0.005)
    assert f"{metrics['fps']:.1f} fps" in log
    assert f"iou {accuracy['metrics']['iou']:.4f}" in log


def test_without_a_broker_every_cameras_records_are_printed(tmp_path, bundle, clip, footage):
    save(tmp_path / "stills/cow é.JPG", footage[0][0])
    save(tmp_path / "stills/empty.png", footage[50][0][:301, :403])
    site = write_site(tmp_path, bundle, {"a": clip, "b": clip, "c": "stills"})
    printed = [json.loads(line) for line in edgekit("run", site).stdout.splitlines()]
    assert printed == stored(tmp_path, "udder")
    a, b, c = ([record for record in printed if record["camera"] == name] for name in "abc")
    assert len(a) == 2
    assert [record["measures"] for record in a] == [record["measures"] for record in b]
    assert [(record["image"], record["quality"]["reason"]) for record in c] == [
        ("cow é.JPG", None),
        ("empty.png", "no_udder"),
    ]


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_rtsp_to_mqtt(tmp_path, bundle, clip, footage, broker, codec):
    if codec == "h265":
        clip = tmp_path / "a.mp4"
        write_clip(clip, (frame for frame, _ in footage), 25, H265)
    port, password = free_port(), "p@ss w/rd%41"
    (tmp_path / "secret").write_text(password + "\n")
    login = {"username": "farmer", "password_file": "secret"}
    site = write_site(tmp_path, bundle, {"parlour": f"rtsp://127.0.0.1:{port}/stream"}, broker, login)
    with (
        rtsp_server(clip, port, codec, "farmer", password),
        subscription(broker) as inbox,
        background("run", site, log=tmp_path / "log") as service,
    ):
        events = [receive_until(inbox, is_event)[-1][1] for _ in range(2)]
        service.send_signal(signal.SIGTERM)
        receive_until(inbox, went_offline)
        assert service.wait(10) == 0
    assert events[1]["quality"]["usable"]
    assert events[1]["measures"]["duration_s"] == pytest.approx(0.96, abs=0.2)
    assert events[1]["measures"]["area_px"] == pytest.approx(np.count_nonzero(footage[85][1]), rel=0.1)
    assert password not in (tmp_path / "log").read_text()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_camera_closes_its_visit_and_returns(tmp_path, bundle, footage, broker, fault):
    write_clip(tmp_path / "a.mp4", [footage[0][0]] * 500, 25)
    port, log = free_port(), tmp_path / "log"
    sources = {"parlour": f"rtsp://127.0.0.1:{port}/stream", "other": live(20)}
    site = write_site(tmp_path, bundle, sources, broker, {"timeout_s": 2}, monitor={"metrics_every_s": 0.5})

    def watch_a_second():
        for _ in range(3):
            receive_until(inbox, lambda topic, payload: "parlour/metrics" in topic and payload["fps"] > 10)

    with subscription(broker) as inbox, background("run", site, log=log) as service:
        wait_for(lambda: "Reconnecting" in log.read_text())
        with rtsp_server(tmp_path / "a.mp4", port, "h264") as server:
            watch_a_second()
            server.send_signal(fault)
            assert receive_until(inbox, is_event)[-1][1]["quality"] == {
                "usable": False,
                "reason": "camera_lost",
            }
        with rtsp_server(tmp_path / "a.mp4", port, "h264"):
            watch_a_second()
            service.send_signal(signal.SIGTERM)
            assert receive_until(inbox, is_event)[-1][1]["quality"]["usable"]
        assert service.wait(10) == 0
    others = [metrics["fps"] for metrics in stored(tmp_path, "metrics") if metrics["camera"] == "other"]
    assert np.median(others) == pytest.approx(20, abs=2)
    assert min(others[1:-1]) > 0


def test_records_made_while_the_broker_is_down_go_out_on_the_next_start(tmp_path, bundle, clip):
    port = free_port()
    site = write_site(tmp_path, bundle, {"parlour": clip}, port)
    assert "messages wait in" in edgekit("run", site).stderr
    assert len(stored(tmp_path, "udder")) == 2
    with mosquitto(tmp_path, port), subscription(port) as inbox:
        edgekit("run", site)
        received = receive_until(inbox, went_offline)
    assert [payload for _, payload in received if "seq" in payload] == stored(tmp_path)
    assert len(on("/event", received)) == 4


def test_faults_get_one_message(tmp_path, bundle, clip):
    (tmp_path / "cut.mp4").write_bytes(clip.read_bytes()[:50_000])
    (tmp_path / "text.mp4").write_text("not a clip")
    (tmp_path / "cut.ekb").write_bytes(bundle.read_bytes()[:-100])
    assert "gone.yaml: cannot read it (No such file" in refusal("run", tmp_path / "gone.yaml")
    for model, source, cause in [
        ("gone.ekb", clip, "gone.ekb: no such file"),
        ("cut.ekb", clip, "cut.ekb: the bundle is damaged"),
        (bundle, "/dev/video99", "/dev/video99 does not exist"),
        (bundle, "gst:cowsrc", "cameras.a.source: GStreamer cannot make the pipeline"),
        (bundle, "cut.mp4", "cut.mp4: "),
        (bundle, "text.mp4", "text.mp4: "),
    ]:
        assert cause in refusal("run", write_site(tmp_path, model, {"a": source}))
    assert stored(tmp_path) == []


def test_a_damaged_still_costs_only_its_own_record(tmp_path, bundle, dataset):
    stills = shutil.copytree(dataset / "images", tmp_path / "stills")
    (stills / "00003.png").write_bytes(b"")
    assert "00003.png: cannot read it" in refusal("run", write_site(tmp_path, bundle, {"a": stills}))
    assert len(stored(tmp_path, "udder")) == 59


def test_the_store_is_never_shared_or_overwritten(tmp_path, bundle):
    site, store = write_site(tmp_path, bundle, {"a": live(20)}), tmp_path / "state/edgekit.db"
    with background("run", site, log=tmp_path / "log") as service:
        wait_for(lambda: "receiving" in (tmp_path / "log").read_text())
        assert "another edgekit is using it" in refusal("run", site)
        service.terminate()
        assert service.wait(10) == 0
    sqlite3.connect(store).execute("PRAGMA user_version = 99").connection.close()
    assert "from a newer edgekit" in refusal("run", site)


def test_the_service_loads_no_workstation_library(tmp_path, bundle, clip):
    command = [
        sys.executable,
        "-X",
        "importtime",
        *EDGEKIT[1:],
        "run",
        write_site(tmp_path, bundle, {"a": clip}),
    ]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert "openvino" in imported
    assert not imported & {"torch", "onnx", "onnxruntime", "tensorflow"}
