import json
import logging
import os
import shutil
import socket
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from prometheus_client import CollectorRegistry

from benchmarks.page import fill
from edgekit.demo.broker import HOST, free_port
from edgekit.edge import clock
from edgekit.edge.stations.base import Observation, Presence
from edgekit.edge.store.database import connect
from edgekit.edge.web import queries
from edgekit.edge.web.album import Album
from edgekit.edge.web.app import create_app
from edgekit.edge.web.view import View
from edgekit.errors import EdgekitError
from tests.helpers import background, stored, wait_for, write_site
from tests.served import TOKEN, alert, cow, fetch, listening, pasted, reading, served, shot, site_with, visit

BEARER = {"Authorization": f"Bearer {TOKEN}"}
SQUARE = [[100, 100], [600, 100], [600, 500], [100, 500]]


@pytest.fixture
def device(tmp_path):
    with served(tmp_path) as device:
        yield device


def decoded(response):
    return cv2.imdecode(np.frombuffer(response.body, np.uint8), cv2.IMREAD_COLOR)


@pytest.mark.parametrize(
    ("web", "cause"),
    [
        ({"listen": "0.0.0.0"}, "needs token_file or token_env"),
        ({"listen": "::"}, "needs token_file or token_env"),
        ({"hosts": ["barn.example"]}, "needs token_file or token_env"),
        ({"token": TOKEN}, "web.token: unknown key"),
        ({"token_env": TOKEN}, "is not set"),
        ({"token_file": TOKEN}, "the token_file: cannot read it"),
        ({"token_env": "BLANK"}, "16 to 256"),
        ({"hosts": ["http://barn:80"]}, "no http://"),
        ({"listen": "barn"}, "web.listen"),
    ],
)
def test_unsafe_settings_are_refused_without_repeating_the_token(tmp_path, monkeypatch, web, cause):
    monkeypatch.setenv("BLANK", "")
    with pytest.raises(EdgekitError, match=cause) as refusal:
        site_with(tmp_path, **web)
    assert TOKEN not in str(refusal.value)


def test_on_loopback_only_its_own_names_are_answered(device):
    for host in ("localhost:9000", "LOCALHOST.", "127.0.0.1", "[::1]:8321"):
        assert device.fetch("/api/status", Host=host).status == 200
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example", "192.0.2.1", ""):
        assert {device.fetch(path, Host=host).status for path in ("/", "/api/status", "/metrics")} == {421}


def test_on_a_network_every_route_with_data_needs_the_token(tmp_path):
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    site = site_with(tmp_path, listen="0.0.0.0", token_file="token", hosts=["Barn.Example"])
    app = create_app(site, {"lane": View()}, Album(tmp_path, 1), None, CollectorRegistry())
    client = app.test_client()
    for rule in app.url_map.iter_rules():
        if rule.endpoint not in ("index", "static"):
            path, method = rule.rule.replace("<camera>", "lane"), "POST" if "POST" in rule.methods else "GET"
            for headers in ({}, {"Authorization": f"Bearer {TOKEN}é"}, {"Authorization": "Bearer "}):
                assert client.open(path, method=method, headers=headers).status_code == 401
    for host, status in {"192.0.2.1:8321": 200, "barn.example": 200, "other.example": 421}.items():
        assert client.get("/metrics", headers={"Host": host, **BEARER}).status_code == status
    assert TOKEN not in client.post("/api/session", headers=BEARER).headers["Set-Cookie"]
    assert client.get("/metrics").status_code == 200


def test_bad_requests_get_a_reason_and_log_nothing(device, caplog):
    for path, status in {
        "/api/cameras/nowhere/live.jpg": 404,
        "/api/cameras/lane/live.jpg": 404,
        "/api/cameras/lane/records/...jpg": 404,
        "/api/cameras/lane/trends?hours=nan": 400,
        "/static/../app.py": 404,
    }.items():
        response = device.fetch(path)
        assert (response.status, list(json.loads(response.body))) == (status, ["error"])
    for body in ("{", "[]", "[" * 100_000):
        assert device.fetch("/api/cameras/lane/marks", "POST", body).status == 422
    assert device.ask("animal?find=%00%27%ff") == {"records": []}
    device.store.path.unlink()
    assert device.fetch("/api/records").status == 503
    assert not [line for line in caplog.records if line.levelno >= logging.WARNING]


def test_an_animal_has_only_the_records_that_are_still_hers(device):
    wrong, withdrawn = visit(cow(1), 60, herd_number="7"), alert(cow(1))
    device.add(visit(cow(1), 90, 34, herd_number="7"), wrong, withdrawn, alert(cow(2), 8 * 86400))
    device.add(wrong.model_copy(update={"animal": cow(2), "herd_number": "8", "revision": 2}))
    device.add(withdrawn.model_copy(update={"withdrawn": True, "revision": 2}), standing := alert(cow(3)))
    device.add(visit(cow(1).model_copy(update={"scheme": "another"}), 99))
    for query in ("find=7", "find=982+000000000001", f"scheme={cow(1).scheme}&id={cow(1).id}"):
        hers = [it for it in device.ask(f"animal?{query}")["records"] if it["kind"] == "udder"]
        assert [it["measures"] for it in hers] == [{"temp_max_c": 34}]
    assert [it["herd_number"] for it in device.ask("records")["records"]] == ["8", "7", None]
    assert device.ask("records?camera=lane")["records"] == []
    assert [it["id"] for it in device.ask("checks")["alerts"]] == [standing.id]


def test_the_speed_trend_averages_its_readings_and_leaves_outages_empty(device):
    device.add(reading(20_000, 10), reading(20_010, 20), reading(100, 25), reading(-9000, 99))
    assert [it["fps"] for it in device.ask("cameras/parlour/trends?hours=24")["speed"]] == [15, 25]
    cameras = {it["name"]: it["metrics"] for it in device.ask("status")["cameras"]}
    assert (cameras["parlour"]["fps"], cameras["lane"]) == (25, None)


def test_no_query_reads_the_whole_store(device):
    fill(device.store, animals=100, days=60, metrics_days=0.5)
    with closing(connect(device.store.path, "ro")) as db:
        steps = []
        db.set_progress_handler(lambda: steps.append(1), 1000)
        assert len(queries.records(db, [("udder", "parlour"), ("lane", "lane")], 48)) == 48
        assert len(queries.of_animal(db, queries.bearer_of(db, "7")[1], 50)) == 50
        assert queries.bearer_of(db, "none") is None
        assert not queries.newest(db, "state", "parlour", 1)
        assert queries.speed(db, "parlour", clock.now() - 600, clock.now())
    # Reading all would take several steps for each row.
    assert 1000 * len(steps) < device.store.last_seq()


def test_pictures_are_encoded_only_on_request_and_once_for_all(device, monkeypatch):
    encoded, encode, view = [], cv2.imencode, device.views["lane"]
    monkeypatch.setattr(cv2, "imencode", lambda *given: encoded.append(1) or encode(*given))
    # An animal passes from 1 s to 5 s, and its record is made at 20 s.
    for second in range(21):
        view.show(*shot(10 * second, second, animals=int(1 <= second <= 5)))
    device.add(record := visit(cow(1)).model_copy(update={"camera": "lane", "kind": "lane"}))
    view.keep(record.id, Observation(0, {}, presence=Presence(1, 5)))
    wait_for(lambda: device.ask("records")["records"][0]["picture"])
    assert not encoded

    live = [decoded(device.fetch("/api/cameras/lane/live.jpg")) for _ in range(5)]
    assert len(encoded) == 1
    assert live[0].shape == (360, 640, 3)
    assert abs(live[0].astype(int) - 200).max() < 3
    kept = decoded(device.fetch(f"/api/cameras/lane/records/{record.id}.jpg"))
    assert kept[90, 160].tolist() == pytest.approx([30] * 3, abs=2)
    assert kept[90, 80, 1] > 120  # the box's left side


def test_pictures_slow_down_while_any_camera_is_behind(device):
    frame, result = shot()
    device.views["lane"].show(replace(frame, arrived=frame.arrived + 60), result)
    assert device.ask("status")["picture_every_s"] == 0.2
    device.views["field"].show(replace(frame, arrived=frame.arrived - 1), result)
    assert device.ask("status")["picture_every_s"] == 2


def test_the_album_keeps_to_its_limits_and_leaves_a_full_disk_to_the_records(tmp_path, monkeypatch):
    album, view = Album(tmp_path, keep_days=1), View()
    view.show(*shot())

    def collect(*records):
        for record in records:
            view.keep(str(record), Observation(0, {}, kind="herd"))
            album.collect({"lane": view})
        return {path.stem for path in tmp_path.glob("pictures/lane/*")}

    monkeypatch.setattr("edgekit.edge.web.album._PER_CAMERA", 3)
    assert len(collect(*range(5))) == 3
    for path in tmp_path.glob("pictures/lane/*"):
        os.utime(path, (0, clock.now() - 2 * 86400))
    assert collect("new") == {"new"}
    os.truncate(tmp_path / "pictures/lane/new.npy", 500)
    assert album.picture("lane", "new") is None
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**20))
    assert collect("late") == set()


def test_marks_become_lines_that_the_site_file_takes(device, tmp_path):
    names = ["null", "010", "no", "-"]
    ground = [{"pixel": pixel, "metres": [pixel[0] / 50, 5e6 + pixel[1] / 80]} for pixel in SQUARE]
    marks = {"picture": [1280, 720], "zones": [{"name": name, "points": SQUARE} for name in names]}
    station = pasted(tmp_path, device.ask("cameras/field/marks", marks | {"ground": ground})["lines"])
    assert (list(station.zones), station.picture, station.every_s) == (names, (1280, 720), 60)
    assert station.model_dump(mode="json")["ground"] == ground

    marks = {
        "picture": [1280, 720],
        "scale": {"points": SQUARE[:2], "metres": 2},
        "antenna": [[960, 0], [320, 9]],
    }
    station = pasted(tmp_path, device.ask("cameras/lane/marks", marks)["lines"])
    assert (station.px_per_m, station.antenna, station.leave_s) == (250, (0.25, 0.75), 2)
    assert pasted(tmp_path, device.ask("cameras/parlour/marks", marks)["lines"]).kind == "udder"


@pytest.mark.parametrize(
    ("camera", "marks", "cause"),
    [
        ("field", {"zones": [{"name": "a: b", "points": SQUARE}]}, "A-Z"),
        ("field", {"zones": [{"name": "a", "points": SQUARE}] * 2}, "same name"),
        ("field", {"lines": [{"name": "a", "points": [[5, 5]] * 2}]}, "two different points"),
        ("field", {"ground": [{"pixel": [1, 1], "metres": [0, 0]}]}, "at least four"),
        ("field", {"ground": [{"pixel": it, "metres": [0, 0]} for it in SQUARE]}, "in a line"),
        ("lane", {"scale": {"points": [[5, 5], [9, 5]], "metres": 1}}, "too close"),
        ("lane", {"antenna": [[5, 5], [5, 99]]}, "left and right"),
    ],
)
def test_marks_that_the_site_file_would_refuse_give_no_lines(device, camera, marks, cause):
    assert cause in device.ask(f"cameras/{camera}/marks", {"picture": [1280, 720], **marks})["error"]


def test_a_service_waits_for_a_port_that_is_taken_while_its_cameras_run(
    tmp_path, bundle, broker, monkeypatch
):
    monkeypatch.setenv("PAGE_TOKEN", TOKEN)
    port, log = free_port(), tmp_path / "log"
    source = "gst:videotestsrc is-live=true ! video/x-raw,framerate=5/1"
    keys = {"web": {"port": port, "token_env": "PAGE_TOKEN"}, "monitor": {"metrics_every_s": 0.5}}
    site = write_site(tmp_path, bundle, {"a": source}, broker, **keys)
    with socket.create_server((HOST, port)) as taken, background("run", site, log=log) as service:
        wait_for(lambda: "cannot listen" in log.read_text(), 120)
        wait_for(lambda: any(it["fps"] for it in stored(tmp_path, "metrics")))
        taken.close()
        wait_for(lambda: listening(port))
        wait_for(lambda: json.loads(fetch(port, "/api/status", **BEARER).body)["broker_connected"])
        assert fetch(port, f"/metrics?token={TOKEN}").status == 401
        assert b'camera="a"' in fetch(port, "/metrics", **BEARER).body
        assert decoded(fetch(port, "/api/cameras/a/live.jpg", **BEARER)).shape == (480, 640, 3)
        with socket.create_connection((HOST, port)):  # an idle visitor does not hold up the stop
            service.terminate()
            assert service.wait(30) == 0
    assert log.read_text().count("cannot listen") == 1
    assert TOKEN not in log.read_text()
