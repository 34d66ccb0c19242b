"""SLEAP projects, through sleap-io. Only what a person labelled is read."""

import threading
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from edgekit.datasets.folder import Folder
from edgekit.datasets.pictures import SUFFIXES, encode_png, open_picture
from edgekit.datasets.shapes import UNNAMED, Labels, Page, Shape
from edgekit.errors import MALFORMED, EdgekitError
from edgekit.pose_files import open_sleap
from edgekit.texts import fold

# A video's reader keeps its place between calls.
_reading = threading.Lock()


@dataclass(frozen=True)
class _VideoFrame:
    video: Any
    index: int

    def read_bytes(self) -> bytes:
        try:
            if isinstance(self.video.filename, list):
                return _photo(Path(self.video.filename[self.index]))
            with _reading:
                pixels = self.video[self.index]
        except (*MALFORMED, OSError) as error:
            raise EdgekitError(f"{self}: cannot decode it. Check that the video is whole.") from error
        return encode_png(pixels[..., 0] if pixels.shape[2] == 1 else pixels)

    def __str__(self) -> str:
        return f"{self.video.filename}, frame {self.index}"


def _photo(path: Path) -> bytes:
    """The file itself, which may hold thermal counts."""
    if open_picture(path, thumbnail=1).info["turned"]:
        raise EdgekitError(
            f"{path}: it has an EXIF rotation, and a SLEAP file does not say whether that was heeded. "
            "Save it without one, the way up that SLEAP shows it."
        )
    return path.read_bytes()


def read(folder: Folder) -> Labels:
    """Of several skeletons, the one with the most labelled frames is used."""
    by_skeleton: dict[tuple[str, ...], Labels] = defaultdict(Labels)
    for path in folder.label_files(".slp"):
        _read_project(folder, path, by_skeleton)
    chosen = max(by_skeleton.values(), key=lambda labels: len(labels.pages), default=Labels())
    for page in (page for labels in by_skeleton.values() if labels is not chosen for page in labels.pages):
        folder.fault("frames use another skeleton and are left out", page.source, page.name)
    return chosen


def _read_project(folder: Folder, path: Path, by_skeleton: dict[tuple[str, ...], Labels]) -> None:
    project = open_sleap(path)
    # A project names its videos as they lay on the machine that labelled them.
    nearby = {
        fold(file.name): file for file in folder.files(".mp4", ".avi", ".mov", ".mkv", ".h5", *SUFFIXES)
    }
    clips = {}
    for number, video in enumerate(project.videos):
        names = [PureWindowsPath(name).name for name in np.atleast_1d(video.filename)]
        if not video.exists() and all(fold(name) in nearby for name in names):
            moved = [str(nearby[fold(name)]) for name in names]
            video.replace_filename(moved if isinstance(video.filename, list) else moved[0])
        if video.exists():
            clips[id(video)] = f"{folder.name(path)}-{number}" if names[0].endswith(".slp") else names[0]

    for frame in project.labeled_frames:
        where = f"frame {frame.frame_idx}"
        if not frame.user_instances:
            folder.fault("frames hold no person's labels and are left out", path, where)
        elif id(frame.video) not in clips:
            folder.fault("labelled frames have no video and are left out", path, where)
        else:
            skeleton = frame.user_instances[0].skeleton
            labels = by_skeleton[tuple(skeleton.node_names)]
            labels.keypoints = tuple(skeleton.node_names)
            labels.mirrored = tuple(skeleton.get_flipped_node_inds()) if skeleton.symmetries else ()
            name = f"{clips[id(frame.video)]}/{frame.frame_idx:06}.png"
            page = Page(_VideoFrame(frame.video, frame.frame_idx), name, path)
            labels.pages.append(page)
            for instance in frame.user_instances:
                with folder.label(path, where):
                    points = np.column_stack([instance.numpy(), np.ones(len(labels.keypoints))])
                    page.shapes.append(Shape(UNNAMED, keypoints=points))
