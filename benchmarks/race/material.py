"""What both sides are given: the same splits and the same clips."""

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import yaml

from edgekit.clips import write_clip
from edgekit.datasets import Dataset, Instances
from edgekit.datasets.pictures import read_picture
from edgekit.demo.farm import SCENES
from edgekit.tasks.prepare import PAD, Fit, to_channels

SIZE, CAMERA, FPS, FRAMES = (640, 384), (1920, 1080), 25, 1000


def simulated_set(task: str, folder: Path) -> Path:
    if not folder.exists():
        scene = SCENES[{"segment": "lane", "detect": "pasture", "pose": "gait"}[task]]
        scene.write_stills(part := folder.with_suffix(".part"), 300, seed=2)
        part.rename(folder)
    return folder


def write_for_peer(dataset: Dataset, folder: Path) -> Path:
    """The training and validation splits in Ultralytics' layout, letterboxed as it does at inference."""
    for split in ("train", "val"):
        for index, sample in enumerate(dataset.split(split)):
            picture, label = sample.load()
            fit = Fit.of(picture.shape[1::-1], SIZE)
            corner = (np.array(SIZE) - fit.scaled) // 2
            files = {"images": (".jpg", _boxed(bgr(picture), fit, corner, PAD, cv2.INTER_LINEAR))}
            if isinstance(label, Instances):
                files["labels"] = ".txt", _rows(label, fit, corner)
            else:
                files["masks"] = ".png", _boxed(label, fit, corner, 0, cv2.INTER_NEAREST)
            for role, (suffix, content) in files.items():
                path = folder / role / split / f"{index}{suffix}"
                path.parent.mkdir(parents=True, exist_ok=True)
                np.savetxt(path, content, "%.5g") if suffix == ".txt" else cv2.imwrite(str(path), content)
    schema = dataset.schema
    fields = {"train": "images/train", "val": "images/val", "names": list(schema.classes[1:])}
    if schema.task == "segment":
        fields |= {"masks_dir": "masks", "names": list(schema.classes)}
    if schema.keypoints:
        fields |= {"kpt_shape": [len(schema.keypoints), 3]}
        fields |= {"flip_idx": list(schema.mirrored)} if schema.mirrored else {}
    (folder / "data.yaml").write_text(yaml.safe_dump({"path": str(folder.resolve()), **fields}))
    return folder / "data.yaml"


def bgr(picture):
    return cv2.cvtColor(to_channels(picture, 4), cv2.COLOR_RGBA2BGR)


def _boxed(picture, fit, corner, fill, method):
    canvas = np.full((*SIZE[::-1], *picture.shape[2:]), fill, np.uint8)
    (left, top), (width, height) = corner, fit.scaled
    canvas[top : top + height, left : left + width] = cv2.resize(picture, fit.scaled, interpolation=method)
    return canvas


def _rows(label, fit, corner):
    label = label.scaled(*np.divide(fit.scaled, fit.camera))
    seen = label.keypoints[..., 2:] > 0
    points = np.dstack([np.clip((label.keypoints[..., :2] + corner) / SIZE, 0, 1), np.full(seen.shape, 2)])
    boxes = (label.centres + corner) / SIZE, label.sides / SIZE
    flat = (points * seen).reshape(len(label), 3 * points.shape[1])
    return np.column_stack([label.classes - 1, *boxes, flat])


def write_panned(dataset: Dataset, path: Path, frames: int) -> None:
    """Validation pictures, each drifting across a 1080p view for 2 s."""

    def pictures() -> Iterator[np.ndarray]:
        for sample in cycle(dataset.split("val")):
            picture = to_channels(read_picture(sample.image), 4)
            scale = min(np.divide(CAMERA, picture.shape[1::-1]))
            left, top = (np.array(CAMERA) - scale * np.array(picture.shape[1::-1])) / 2
            for step in range(-FPS, FPS):
                move = np.array([[scale, 0, left + 3 * step], [0, scale, top]])
                yield cv2.warpAffine(picture, move, CAMERA, borderMode=cv2.BORDER_REPLICATE)

    write_noisy(path, islice(pictures(), frames))


def write_noisy(path: Path, pictures: Iterator[np.ndarray], keyframe_s: int = 2) -> None:
    """As an IP camera streams: H.264 with no B-frames, and a sensor's grain that keeps it at 4 Mbit/s."""
    rng, height = np.random.default_rng(0), CAMERA[1]
    grain = rng.integers(0, 7, (2 * height, CAMERA[0], 1), np.uint8).repeat(4, axis=2)
    noisy = (cv2.add(to_channels(picture, 4), grain[rng.integers(height) :][:height]) for picture in pictures)
    settings = f"speed-preset=veryfast bitrate=4000 key-int-max={keyframe_s * FPS} bframes=0"
    encoder = f"x264enc {settings} option-string=scenecut=0 ! h264parse ! mp4mux"
    write_clip(path, noisy, FPS, f"videoconvert ! video/x-raw,format=I420 ! {encoder}")
