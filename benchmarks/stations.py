"""The host's CPU time for a frame, outside video decoding and inference: python -m benchmarks.stations

Each camera's real channel is given SIMULATED frames with animals in view, and the output that a perfect
`lite` would give. It decodes that output, and runs the station, the page's view and the monitor. The records
at the end are counted too.
"""

import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
import yaml

from edgekit.arrays import Floats, Picture, Size
from edgekit.datasets import Instances, Schema
from edgekit.edge.cameras.feed import Frame
from edgekit.edge.channel import Channel
from edgekit.edge.messages import Hardware
from edgekit.edge.monitor.keeper import Keeper
from edgekit.edge.site import read_site
from edgekit.simulator import gait, parlour, pasture, walkway
from edgekit.tasks import ModelSpec, task_of
from edgekit.tasks.prepare import prepare
from edgekit.thermal import Thermogram
from edgekit.training.targets import dense_targets

FPS, ROUNDS, HERD = 25, 7, 30
CAMERA, INPUT = (1920, 1080), (640, 384)


@dataclass
class Scene:
    station: dict[str, Any]
    spec: ModelSpec
    camera: Size
    # One picture stands for all frames, since only the monitor and the thermometer read it.
    picture: Picture
    outputs: list[Floats]


def _spec(schema: Schema, size: Size = INPUT, channels: int = 4) -> ModelSpec:
    width, height = size
    names = {"task": schema.task, "classes": schema.classes, "keypoints": schema.keypoints}
    return ModelSpec(**names, width=width, height=height, channels=channels)


def _logits(mask: Picture, size: Size) -> Floats:
    """`mask` is in the pixels of an input of `size`."""
    canvas = np.zeros(size[::-1], np.float32)
    canvas[: mask.shape[0], : mask.shape[1]] = mask
    return 16 * cv2.resize(canvas, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)[None] - 8


def _maps(found: Instances, spec: ModelSpec) -> Floats:
    maps = dense_targets(found, spec, spec.size)
    heat, points = (np.clip(maps[name], 1e-3, 0.9) for name in ("heat", "points"))
    heat, points = np.log(heat / (1 - heat)), np.log(points / (1 - points))
    return np.concatenate([heat, np.log(np.maximum(maps["reach"], 0.05)), maps["offsets"], points])


def _udder(**thermal: Any) -> Scene:
    """A visit of 4 s."""
    spec = _spec(Schema("segment", ("background", "udder")), (320, 256), 1)
    picture, mask = next(parlour.stills(1, seed=0))
    small = cv2.resize(mask, (320, 240))
    outputs = [_logits(np.roll(small, round(6 * np.sin(step / 8)), 1), spec.size) for step in range(4 * FPS)]
    if thermal:
        picture = next(islice(parlour.footage(1, seed=0).frames(), FPS, None))
    return Scene({"kind": "udder", **thermal}, spec, parlour.SIZE, picture, outputs)


def _walk(kind: str) -> Scene:
    """One cow's passage."""
    scene = walkway.Walkway(1, seed=0)
    figures = [each for each in scene.figures(FPS) if len(gait.label(each))]
    if kind == "lane":
        spec = _spec(Schema("segment", ("background", "cow")))
        outputs = [_logits(walkway.silhouette(each), INPUT) for each in figures]
    else:
        spec = _spec(gait.SCHEMA)
        outputs = [_maps(gait.label(each), spec) for each in figures]
    picture = cv2.resize(next(scene.footage("lane", FPS).frames()), CAMERA)
    return Scene({"kind": kind, "px_per_m": 3 * walkway.PX_PER_M}, spec, CAMERA, picture, outputs)


def _pasture() -> Scene:
    """A herd that mills about for 10 s, with ground, a zone and a line marked."""
    spec, footage, rng = _spec(pasture.SCHEMA), pasture.footage(0, 0, duration_s=1), np.random.default_rng(0)
    homes = np.stack(np.meshgrid(np.linspace(70, 570, 6), np.linspace(80, 300, 5)), axis=2).reshape(HERD, 2)
    phases, ones = rng.uniform(0, 7, (HERD, 2)), np.ones(HERD, np.float32)
    outputs, half = [], np.array([20, 14])
    for index in range(10 * FPS):
        at = homes + (30, 14) * np.sin(phases + index / 50) + rng.normal(0, 0.5, (HERD, 2))
        boxes = np.hstack([at - half, at + half]).astype(np.float32)
        herd = Instances(boxes, ones.astype(np.int64), np.zeros((HERD, 0, 3), np.float32), ones)
        outputs.append(_maps(herd, spec))
    picture = cv2.resize(next(footage.frames()), CAMERA)
    return Scene(footage.station | {"every_s": 300}, spec, CAMERA, picture, outputs)


SCENES: dict[str, Callable[[], Scene]] = {
    "udder": _udder,
    "udder, 16-bit": lambda: _udder(kelvin_per_count=0.01),
    "lane": lambda: _walk("lane"),
    "gait": lambda: _walk("gait"),
    "pasture": _pasture,
}


def ms_a_frame(scene: Scene) -> float:
    """One round, through a new channel."""
    with tempfile.TemporaryDirectory() as name, closing(Keeper()) as keeper:
        camera = {"source": "gst:videotestsrc", "model": "none.ekb", "station": scene.station}
        path = Path(name, "site.yaml")
        path.write_text(
            yaml.safe_dump({"site": "a", "device": "b", "state_dir": ".", "cameras": {"c": camera}})
        )
        described = {
            "name": "perfect",
            "digest": "0",
            "precision": "float",
            "backend": "openvino",
            "reason": "",
        }
        model: Any = SimpleNamespace(spec=scene.spec, task=task_of(scene.spec), describe=lambda: described)
        model.bundle = SimpleNamespace(manifest=SimpleNamespace(appearance={}))
        channel, messages = Channel(read_site(path), "c", model, threading.Event()), list[Any]()
        # This function stands in for the camera's thread.
        channel.thread = threading.Thread()
        channel.start(SimpleNamespace(put=messages.append, weather=lambda: None), keeper)

        pixels, fit = prepare(scene.picture, scene.spec)
        thermal = Thermogram(scene.picture) if scene.picture.dtype == np.uint16 else None
        spent, began = 0.0, time.time()
        for index, output in enumerate(scene.outputs):
            now, fresh = time.monotonic(), output.copy()
            frame = Frame(pixels, fit, index / FPS, began + index / FPS, now, thermal=thermal)
            spent -= time.process_time()
            channel.frame(frame, fresh, now, now)
            spent += time.process_time()
        spent -= time.process_time()
        channel.end(Hardware())
        spent += time.process_time()
    records = [message.event for message in messages if hasattr(message, "event")]
    records += [message for message in messages if hasattr(message, "measures")]
    assert records and all(record.quality.usable for record in records), records
    return 1000 * spent / len(scene.outputs)


def measure() -> dict[str, dict[str, float]]:
    """For each station, the median, least and most of its rounds, in ms a frame. The first only warms up."""
    cv2.setNumThreads(0)  # as the service does
    figures = {}
    for name, make in SCENES.items():
        scene = make()
        rounds = [ms_a_frame(scene) for _ in range(ROUNDS + 1)][1:]
        figures[name] = {"median": statistics.median(rounds), "min": min(rounds), "max": max(rounds)}
    return figures


if __name__ == "__main__":
    for station, ms in measure().items():
        print("{}: {median:.3f} ms a frame ({min:.3f} to {max:.3f})".format(station, **ms))
