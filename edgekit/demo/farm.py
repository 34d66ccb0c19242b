"""The simulated farm as files: bundles, clips, tag reads, ground truth and a site file."""

import json
import logging
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from edgekit.clips import FFV1, h264, write_clip
from edgekit.datasets import Schema
from edgekit.demo import MODELS
from edgekit.errors import EdgekitError
from edgekit.export.pipeline import export_bundle
from edgekit.files import write_file
from edgekit.simulator import gait, lane, parlour, pasture
from edgekit.simulator.footage import Footage
from edgekit.simulator.recording import write_coco, write_dataset

log = logging.getLogger(__name__)

SITE, DEVICE = "simulated", "farm"
_HEADER = "# A SIMULATED farm. `edgekit simulate` writes this folder again on each run.\n"
# As a camera sends it: no frame waits for a later one, and a viewer can join soon.
_H264 = h264("tune=zerolatency key-int-max=25")
# The models learnt from seed 0's stills.
_CALIBRATION_STILLS, _CALIBRATION_SEED = 40, 1


@dataclass(frozen=True)
class Scene:
    station: str
    footage: Callable[[int, int, int], Footage]
    stills: Callable[[int, int], Iterable[Any]]
    # None for masks.
    schema: Schema | None = None
    thermal: bool = False

    def write_stills(self, folder: Path, count: int, seed: int) -> None:
        if self.schema:
            write_coco(folder, self.stills(count, seed), self.schema)
        else:
            write_dataset(folder, self.stills(count, seed))

    def export(self, bundle: Path) -> Path:
        with tempfile.TemporaryDirectory(prefix="edgekit-stills-") as data:
            self.write_stills(Path(data), _CALIBRATION_STILLS, _CALIBRATION_SEED)
            return export_bundle(MODELS[self.station], bundle, data=data)


def _paddock(count: int, seed: int, fps: int) -> Footage:
    return pasture.footage(min(count, pasture.MAX_GOATS), seed, fps)


SCENES = {
    "parlour": Scene("udder", parlour.footage, parlour.stills, thermal=True),
    "lane": Scene("lane", lane.footage, lane.stills),
    "gait": Scene("gait", gait.footage, gait.stills, gait.SCHEMA),
    "pasture": Scene("pasture", _paddock, pasture.stills, pasture.SCHEMA),
}


@dataclass(frozen=True)
class Camera:
    name: str
    footage: Footage
    bundle: Path
    clip: Path
    duration_s: float


class Farm:
    """The site file never names the ground truth."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.site, self.truth = folder, folder / "site.yaml", folder / "truth.json"
        self.cameras: list[Camera] = []
        ours = self.site.is_file() and self.site.read_bytes().startswith(_HEADER.encode())
        if not ours and any(folder.glob("*")):
            raise EdgekitError(f"{folder}: it holds files that are not the simulator's. Name a new folder.")
        # It marks the folder as ours, should this run be interrupted.
        write_file(self.site, _HEADER.encode())

    def record(self, names: Sequence[str], animals: int, seed: int, fps: int) -> None:
        for index, (name, scene) in enumerate(SCENES.items()):
            if name in names:
                # Each camera has its own animals.
                footage = scene.footage(animals, len(SCENES) * seed + index, fps)
                self.cameras.append(self._record(name, footage))

    def write_for_clips(self, mqtt: dict[str, Any] | None = None) -> None:
        inputs: dict[str, dict[str, Any]] = {}
        for camera in self.cameras:
            inputs[camera.name] = {"source": camera.clip.name}
            if reads := camera.footage.reads:
                rows = "".join(f"{read.time_s:.3f},{read.tag}\n" for read in reads)
                write_file(self.folder / f"{camera.name}-reads.csv", f"time_s,tag\n{rows}".encode())
                inputs[camera.name]["identity"] = {"file": f"{camera.name}-reads.csv"}
        self.write(inputs, mqtt)

    def write(
        self, inputs: dict[str, dict[str, Any]], mqtt: dict[str, Any] | None, started: str | None = None
    ) -> None:
        """`inputs` are each camera's keys for its video and reads. `started` dates live footage."""
        truth = {
            each.name: {"duration_s": each.duration_s, "animals": each.footage.truth} for each in self.cameras
        }
        write_file(self.truth, json.dumps({"started": started, "cameras": truth}, indent=1).encode())
        cameras = {
            each.name: {
                **inputs[each.name],
                "model": each.bundle.name,
                "precision": "int8",
                "station": each.footage.station,
            }
            for each in self.cameras
        }
        site = {"site": SITE, "device": DEVICE, **({"mqtt": mqtt} if mqtt else {}), "cameras": cameras}
        write_file(
            self.site, (_HEADER + yaml.safe_dump(site, sort_keys=False, default_flow_style=None)).encode()
        )

    def _record(self, name: str, footage: Footage) -> Camera:
        scene, frames = SCENES[name], 0

        def counted() -> Iterable[Any]:
            nonlocal frames
            for picture in footage.frames():
                frames += 1
                yield picture

        log.info("%s: exporting its model to INT8, and recording", name)
        bundle = scene.export(self.folder / f"{scene.station}.ekb")
        clip = self.folder / f"{name}.{'mkv' if scene.thermal else 'mp4'}"
        write_clip(clip, counted(), footage.fps, FFV1 if scene.thermal else _H264)
        return Camera(name, footage, bundle, clip, frames / footage.fps)
