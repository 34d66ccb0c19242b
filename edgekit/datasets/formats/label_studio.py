"""Label Studio's full JSON export. Its coordinates are percentages, and predictions are never read."""

import io
import re
from collections import defaultdict
from functools import partial
from typing import Any
from urllib.parse import unquote

import numpy as np

from edgekit.arrays import Bytes, Size
from edgekit.datasets.folder import Folder
from edgekit.datasets.pictures import MAX_PIXELS, SUFFIXES
from edgekit.datasets.shapes import UNNAMED, Labels, Page, Shape

_PICTURE = re.compile(rf"([^?=]+(?:{'|'.join(map(re.escape, SUFFIXES))}))(?:\?|$)", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"/upload/\d+/[0-9a-f]{8}-")

Result = dict[str, Any]


def read(folder: Folder) -> Labels:
    labels, results = Labels(), []
    names: set[str] = set()
    stems = {picture.stem for picture in folder.pictures}
    for path, content in folder.json_files.items():
        for task in content if isinstance(content, list) else ():
            if not (isinstance(task, dict) and task.keys() >= {"data", "annotations"}):
                continue
            with folder.label(path, f"task {task.get('id')}"):
                done = [item for item in task["annotations"] if not item.get("was_cancelled")]
                (written, *_) = (
                    url[1] for url in map(_PICTURE.search, map(str, task["data"].values())) if url
                )
                written = unquote(written)
                if written.rpartition("/")[2].rpartition(".")[0] not in stems:
                    written = _UPLOAD_PREFIX.sub("/", written)
                if not done:
                    folder.fault("tasks have not been labelled and are left out", path, written)
                elif page := labels.add(folder, written, path):
                    items = [item for item in done[-1]["result"] if "original_width" in item]
                    names.update(*(map(str, item["value"].get("keypointlabels", ())) for item in items))
                    results.append((page, items))
    # A task that failed half-way must not pass for an empty frame.
    labels.pages, labels.keypoints = [page for page, _ in results], tuple(sorted(names))
    for page, items in results:
        _read_page(folder, page, items, labels.keypoints)
    return labels


def _read_page(folder: Folder, page: Page, items: list[Result], keypoints: tuple[str, ...]) -> None:
    """Keypoints belong to their parent region or, with none, to the frame's only animal."""
    regions = [item for item in items if item.get("type") not in ("keypointlabels", "choices", "textarea")]
    only = regions[0].get("id") if len(regions) == 1 else None
    points: dict[str | None, Any] = defaultdict(lambda: np.zeros((len(keypoints), 3)))
    for item in items:
        with folder.label(page.source, page.name):
            page.size = width, height = int(item["original_width"]), int(item["original_height"])
            if item["type"] == "keypointlabels":
                value = item["value"]
                point = points[item.get("parentID") or only][keypoints.index(value["keypointlabels"][0])]
                if point.any():
                    raise ValueError("two animals with no parent regions")
                point[:] = value["x"] * width / 100, value["y"] * height / 100, 1
    for item in regions:
        with folder.label(page.source, page.name):
            page.shapes.append(_shape(item, points.pop(item.get("id"), None)))
    for orphan in points.values():
        with folder.label(page.source, page.name):
            page.shapes.append(Shape(UNNAMED, keypoints=orphan))


def _shape(item: Result, keypoints: Any) -> Shape:
    value, size = item["value"], (int(item["original_width"]), int(item["original_height"]))
    name, percent = (value.get(item["type"]) or [UNNAMED])[0], np.array(size) / 100
    if "rle" in value:
        return Shape(name, pixels=partial(_decode_brush, bytes(value["rle"]), size), keypoints=keypoints)
    if "points" in value:
        return Shape(name, polygons=[value["points"] * percent], keypoints=keypoints)
    # A rectangle turns about its top left corner.
    width, height = percent * (value["width"], value["height"])
    turned = np.array([0, width, width + 1j * height, 1j * height]) * np.exp(
        1j * np.radians(value.get("rotation", 0))
    )
    corners = np.column_stack([turned.real, turned.imag]) + percent * (value["x"], value["y"])
    return Shape(name, [corners.min(axis=0), corners.max(axis=0)], keypoints=keypoints)


def _decode_brush(packed: bytes, size: Size) -> Bytes:
    """A brush is RGBA bytes in a bit-packed run-length code of its own; alpha is the mask."""
    bits = io.StringIO(f"{int.from_bytes(packed, 'big'):0{8 * len(packed)}b}")

    def take(count: int) -> int:
        return int(bits.read(count), 2)

    total, value_bits = take(32), take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    if total > 4 * MAX_PIXELS:
        raise ValueError("too large")
    rgba = bytearray()
    while len(rgba) < total:
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        rgba += (
            bytes([take(value_bits)]) * length if repeats else bytes(take(value_bits) for _ in range(length))
        )
    return (np.frombuffer(rgba, np.uint8).reshape(size[1], size[0], 4)[..., 3] > 127).view(np.uint8)
