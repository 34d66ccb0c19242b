"""Writing labels as COCO JSON."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from faster_coco_eval import mask as coco_mask

from edgekit.arrays import Size
from edgekit.datasets import Instances, Label
from edgekit.errors import MALFORMED, EdgekitError
from edgekit.files import write_file
from edgekit.tasks import ModelSpec
from edgekit.texts import read_json

# A COCO image, with its own `annotations`.
Entry = dict[str, Any]
# In pixels: how far an outline may stray from its mask, and the least region that gets one.
_STRAY, _SPECK = 0.75, 6


def entry_of(file_name: str, size: Size, label: Label, outlines: bool) -> Entry:
    """Masks become `outlines`, which are easy to correct, or else exact runs."""
    shapes = _animals(label) if isinstance(label, Instances) else _regions(label, outlines)
    return {"file_name": file_name, "width": size[0], "height": size[1], "annotations": list(shapes)}


def write_coco(path: Path, spec: ModelSpec, entries: list[Entry], **info: Any) -> None:
    images, annotations = [], list[dict[str, Any]]()
    for number, entry in enumerate(entries, 1):
        images.append({key: value for key, value in entry.items() if key != "annotations"} | {"id": number})
        for shape in entry["annotations"]:
            annotations.append({"iscrowd": 0, **shape, "id": len(annotations) + 1, "image_id": number})
    skeleton = {"keypoints": spec.keypoints, "skeleton": []} if spec.keypoints else {}
    categories = [{"id": key, "name": name, **skeleton} for key, name in enumerate(spec.classes) if key]
    content = {"info": info, "images": images, "annotations": annotations, "categories": categories}
    write_file(path, json.dumps(content).encode())


def read_entries(path: Path, spec: ModelSpec) -> list[Entry]:
    """What `write_coco` wrote for such a model, if anything."""
    if not path.exists():
        return []
    content = read_json(path)
    try:
        entries = {image["id"]: {**image, "annotations": []} for image in content["images"]}
        for shape in content["annotations"]:
            entries[shape["image_id"]]["annotations"].append(shape)
        names = [(each["name"], tuple(each.get("keypoints", ()))) for each in content["categories"]]
    except MALFORMED as error:
        raise EdgekitError(
            f"{path}: it cannot be read ({error}). Restore it, or move its folder away."
        ) from error
    if names != [(name, spec.keypoints) for name in spec.classes[1:]]:
        raise EdgekitError(f"{path}: it has other classes or keypoints than the model. Move its folder away.")
    return list(entries.values())


def _animals(found: Instances) -> Iterator[dict[str, Any]]:
    boxes = np.hstack([found.boxes[:, :2], found.sides]).astype(float).round(2).tolist()
    for box, index, points, score in zip(boxes, found.classes, found.keypoints, found.scores, strict=True):
        shape = {"category_id": int(index), "bbox": box, "area": round(box[2] * box[3], 2)}
        if len(points):
            rows = [[round(x, 2), round(y, 2), 2] if seen else [0, 0, 0] for x, y, seen in points.tolist()]
            shape["keypoints"] = [value for row in rows for value in row]
            shape["num_keypoints"] = int(np.count_nonzero(points[:, 2]))
        yield {**shape, "iscrowd": int(score == 0)}


def _regions(mask: Any, outlines: bool) -> Iterator[dict[str, Any]]:
    for index in np.unique(mask[mask > 0]).tolist():
        region = (mask == index).view(np.uint8)
        if not outlines:
            runs = coco_mask.encode(np.asfortranarray(region))
            runs = {"size": list(runs["size"]), "counts": runs["counts"].decode()}
            yield _region(index, cv2.boundingRect(region), int(region.sum()), runs)
            continue
        # Traced at twice the size, an outline runs along the pixels' edges and not through their middles.
        doubled = region.repeat(2, axis=0).repeat(2, axis=1)
        for contour in cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            points = np.ceil(cv2.approxPolyDP(contour, 2 * _STRAY, True)[:, 0] / 2).astype(np.float32)
            if len(points) > 2 and (area := cv2.contourArea(points)) >= _SPECK:
                box = [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()]
                yield _region(index, box, area, [points.ravel().tolist()])


def _region(index: int, box: Any, area: float, segmentation: Any) -> dict[str, Any]:
    return {"category_id": index, "bbox": list(box), "area": area, "segmentation": segmentation}
