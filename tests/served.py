"""The real page and store, fed by hand in place of cameras."""

import http.client
import json
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np
import yaml
from prometheus_client import CollectorRegistry

from edgekit.datasets import Instances
from edgekit.demo.broker import HOST, free_port, listening
from edgekit.edge import clock
from edgekit.edge.cameras.feed import Frame
from edgekit.edge.messages import Alert, Animal, Event, Metrics, StoreHealth
from edgekit.edge.site import Site, read_site
from edgekit.edge.store import STORE_FILE, Store
from edgekit.edge.web.server import serving
from edgekit.edge.web.view import View
from edgekit.tasks.prepare import Fit
from tests.helpers import wait_for
from tests.records import MODEL

TOKEN = "0123456789abcdef-secret"
HEALTH = StoreHealth(epoch="e", state="ok", lost=0, damaged_file=None)
STATIONS = {
    "parlour": {"kind": "udder"},
    "lane": {"kind": "lane", "leave_s": 2},
    "field": {"kind": "pasture", "every_s": 60},
}


def site_with(folder, stations=STATIONS, **web):
    cameras = {
        name: {"source": "rtsp://127.0.0.1/unused", "model": "unused.ekb", "station": station}
        for name, station in stations.items()
    }
    keys = {"site": "farm", "device": "barn-1", "web": web, "cameras": cameras}
    (folder / "site.yaml").write_text(yaml.safe_dump(keys))
    return read_site(folder / "site.yaml")


def pasted(folder, lines):
    """The station that the site file gives, with these lines under a camera."""
    top = "site: a\ndevice: b\ncameras:\n  one:\n    source: rtsp://127.0.0.1/unused\n    model: m.ekb\n"
    (folder / "pasted.yaml").write_text(top + lines)
    return read_site(folder / "pasted.yaml").cameras["one"].station


def shot(grey=90, at=0.0, animals=1):
    """A frame of a 1280 x 720 camera, and its result."""
    fit = Fit.of((1280, 720), (320, 192))
    frame = Frame(np.full((192, 320, 1), grey, np.uint8), fit, at, time.time(), time.monotonic())
    boxes = np.tile(np.float32([320, 180, 960, 540]), (animals, 1))
    return frame, Instances(boxes, np.ones(animals, int), np.zeros((animals, 0, 3)), np.ones(animals))


def stamp(ago_s=0, camera="parlour"):
    when = clock.iso(time.time() - ago_s)
    return {"time": when, "site": "farm", "device": "barn-1", "camera": camera, "model": MODEL}


def cow(number):
    return Animal(scheme="std.iso.11785", id=f"982{number:012}")


def visit(animal, ago_s=0, value=35.0, **fields):
    fields = {"measures": {"temp_max_c": value}, "quality": {"usable": True, "reason": None}} | fields
    return Event(**stamp(ago_s), kind="udder", animal=animal, image=None, **fields)


def alert(animal, ago_s=0, herd_number=None, text="Check the udder."):
    finding = {"value": 37, "expected": 35, "against": "herd", "score": 5, "records": []}
    return Alert(
        **stamp(ago_s), **finding, animal=animal, herd_number=herd_number, text=text,
        cause="AnimalTemperature", measure="temp_max_c",
    )  # fmt: skip


def reading(ago_s, fps, **fields):
    counts = {"frames_offered": 1, "frames_inferred": 1, "frames_dropped": 0}
    latencies = {"latency_p50_ms": 5, "latency_p99_ms": 9}
    return Metrics(**stamp(ago_s), camera_up=True, interval_s=10, fps=fps, **counts, **latencies, **fields)


def fetch(port, path, method="GET", body=None, **headers):
    with closing(http.client.HTTPConnection(HOST, port, timeout=30)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        response.body = response.read()
    return response


@dataclass
class Device:
    site: Site
    store: Store
    views: dict

    def add(self, *messages):
        with self.store.transaction():
            for message in messages:
                self.store.append(self.site.topic, message)

    def fetch(self, path, *arguments, **headers):
        return fetch(self.site.web.port, path, *arguments, **headers)

    def ask(self, path, body=None):
        posting = () if body is None else ("POST", json.dumps(body))
        return json.loads(self.fetch(f"/api/{path}", *posting).body)


@contextmanager
def served(folder, stations=STATIONS, **web):
    site = site_with(folder, stations, **{"port": free_port(), **web})
    site.state_dir.mkdir(exist_ok=True)
    views = {name: View() for name in site.cameras}
    with closing(Store(site.state_dir / STORE_FILE)) as store:
        store.open()
        with serving(site, views, lambda: (None, HEALTH), CollectorRegistry()):
            wait_for(lambda: listening(site.web.port))
            yield Device(site, store, views)
