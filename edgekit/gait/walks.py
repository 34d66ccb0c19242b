"""Keypoint tables: plain CSV, DeepLabCut's CSV, SLEAP's files, and the lines of `edgekit predict`."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from edgekit.errors import MALFORMED, EdgekitError
from edgekit.gait.measures import Walk
from edgekit.gait.roles import Roles
from edgekit.gait.travel import Series
from edgekit.pose_files import AXES, deeplabcut_header, open_sleap
from edgekit.tables import HEAD_ROWS, key, numbers, read_rows, rows_below
from edgekit.texts import read_lines

_FRAMES, _SECONDS = ("frame", "frame_idx", "frame_index", "frame_number"), ("time_s", "seconds")
# Rows that differ in these belong to different walks.
_WHOSE = ("video", "video_path", "track", "individual", "animal")


@dataclass(frozen=True)
class _Track:
    """One animal's rows, in any order."""

    keypoints: Sequence[str]
    times: Series
    # (n, K, 3)
    points: Series
    in_seconds: bool = False


def read_walks(path: Path, fps: float | None = None) -> dict[str, Walk]:
    """One walk for each animal in the file, by the name that it has there."""
    readers = {".slp": _read_sleap, ".h5": _read_sleap, ".jsonl": _read_predictions}
    tracks = readers.get(path.suffix.lower(), _read_csv)(path)
    if not tracks:
        raise EdgekitError(f"{path}: it holds no frame with keypoints. Export it again, or leave it out.")
    try:
        return {name: _walk(track, fps) for name, track in tracks.items()}
    except EdgekitError as error:
        raise EdgekitError(f"{path}: {error}") from error


def _walk(track: _Track, fps: float | None) -> Walk:
    times, first, counts = np.unique(track.times, return_index=True, return_counts=True)
    # A few are a model's false detections, and those frames are passed over.
    if np.mean(counts > 1) > 0.1:
        raise EdgekitError("many frames hold several animals. Track them, or give each its own table.")
    times, points = times[counts == 1], track.points[first[counts == 1]]
    # Some tools write a hidden point as 0, 0.
    points[~points[..., :2].any(axis=2)] = np.nan
    rate = 1 if track.in_seconds else fps
    return Walk(Roles.of(track.keypoints), times / (rate or 1), points, rate is not None)


def _read_csv(path: Path) -> dict[str, _Track]:
    rows = read_rows(path)
    if header := deeplabcut_header(rows):
        (top, animals), clock, in_seconds, whose = header, 0, False, []
    else:
        head = ((line, list(map(key, cells))) for line, cells in islice(rows.items(), HEAD_ROWS))
        top, titles = next((row for row in head if {*_FRAMES, *_SECONDS} & set(row[1])), (0, []))
        animals = {"": defaultdict(dict)}
        for column, title in enumerate(titles):
            if found := re.fullmatch(f"(.+?)_?({'|'.join(AXES)})", title):
                animals[""][found[1]][AXES[found[2]]] = column
        clock = next((titles.index(name) for name in (*_SECONDS, *_FRAMES) if name in titles), 0)
        in_seconds = bool(set(_SECONDS) & set(titles))
        whose = [column for column, title in enumerate(titles) if title in _WHOSE]
    skeletons = {
        animal: {part: axes for part, axes in parts.items() if axes.keys() >= {0, 1}}
        for animal, parts in animals.items()
    }
    if not any(skeletons.values()):
        raise EdgekitError(
            f"{path}: it is not a keypoint table. It needs a header with frame or time_s, and NAME_x and "
            "NAME_y for each keypoint, or else DeepLabCut's rows that begin with bodyparts and coords."
        )

    groups: dict[str, dict[int, list[str]]] = defaultdict(dict)
    for line, cells in rows_below(path, rows, top).items():
        groups[" ".join(cells[column] for column in whose)][line] = cells
    tracks = {}
    for group, body in groups.items():
        times = np.array(numbers(path, body, clock, required=True))
        for animal, parts in skeletons.items():
            points = np.ones((len(body), len(parts), 3))
            for index, axes in enumerate(parts.values()):
                for at, column in axes.items():
                    points[:, index, at] = numbers(path, body, column)
            # A person's labels have no confidence.
            points[..., 2] = np.nan_to_num(points[..., 2], nan=1)
            if (seen := np.isfinite(points[..., 0]).any(axis=1)).any():
                tracks[group or animal] = _Track(list(parts), times[seen], points[seen], in_seconds)
    return tracks


def _read_sleap(path: Path) -> dict[str, _Track]:
    project = open_sleap(path)
    found = defaultdict(list)
    for frame in project.labeled_frames:
        video = f"video {project.videos.index(frame.video)} " if len(project.videos) > 1 else ""
        # A person's correction stands in for the prediction that it was made from.
        for instance in (*frame.user_instances, *frame.unused_predictions):
            points = instance.points
            scores = points["score"] if "score" in points.dtype.names else np.ones(len(points))
            name = (video + (instance.track.name if instance.track else "")).strip()
            rows = np.column_stack([instance.numpy(), np.nan_to_num(scores, nan=1)])
            found[name, tuple(instance.skeleton.node_names)].append((frame.frame_idx, rows))
    return {
        name: _Track(keypoints, np.array([at for at, _ in frames]), np.array([rows for _, rows in frames]))
        for (name, keypoints), frames in found.items()
    }


def _read_predictions(path: Path) -> dict[str, _Track]:
    try:
        lines = [json.loads(line) for line in read_lines(path)]
        found = [(line["time_s"], animal["keypoints"]) for line in lines for animal in line["animals"]]
        if not found:
            return {}
        names = list(found[0][1])
        times = np.array([time for time, _ in found], float)
        if not (np.abs(times) < 1e12).all():
            raise ValueError("not a time")
        points = np.array([[each[name] for name in names] for _, each in found], float)
        return {"": _Track(names, times, points.reshape(len(times), len(names), 3), in_seconds=True)}
    except MALFORMED as error:
        raise EdgekitError(
            f"{path}: it is not what edgekit predict writes for a clip and a pose model. Make it again."
        ) from error
