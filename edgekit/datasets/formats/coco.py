"""COCO JSON: boxes, polygons, run-length masks and keypoints."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from faster_coco_eval import mask as coco_mask

from edgekit.arrays import Bytes
from edgekit.datasets.folder import Folder
from edgekit.datasets.pictures import MAX_PIXELS
from edgekit.datasets.shapes import UNNAMED, Labels, Page, Shape
from edgekit.errors import EdgekitError


def read(folder: Folder) -> Labels:
    labels = Labels()
    for path, content in folder.json_files.items():
        if isinstance(content, dict) and content.keys() >= {"images", "annotations", "categories"}:
            if isinstance(content.get("info"), dict) and content["info"].get("model_labelled"):
                raise EdgekitError(
                    f"{path}: it holds a model's predictions, which are not truth. "
                    "Correct them, and run edgekit labels import."
                )
            with folder.label(path, ""):
                _read_file(folder, path, content, labels)
    return labels


def _read_file(folder: Folder, path: Path, content: dict[str, Any], labels: Labels) -> None:
    categories = {category["id"]: category for category in content["categories"]}
    used = {annotation.get("category_id") for annotation in content["annotations"]}
    parents = {str(category.get("supercategory")).strip() for category in categories.values()}
    for key, category in sorted(categories.items()):
        name = category["name"].strip() or UNNAMED
        # Roboflow adds a parent category that nothing belongs to.
        if key in used or not (name in parents and category.get("supercategory") == "none"):
            labels.classes.append(name)
        if key in used and category.get("keypoints"):
            labels.use_skeleton(tuple(category["keypoints"]), path)

    pages: dict[Any, Page | None] = {}
    for image in content["images"]:
        with folder.label(path, f"image {image.get('id')}"):
            size = (
                (int(image["width"]), int(image["height"]))
                if image.get("width") and image.get("height")
                else None
            )
            pages[image["id"]] = labels.add(folder, image["file_name"], path, size)
    for annotation in content["annotations"]:
        with folder.label(path, f"annotation {annotation.get('id')}"):
            if page := pages[annotation["image_id"]]:
                page.shapes.append(_shape(annotation, categories[annotation["category_id"]]))


def _shape(annotation: dict[str, Any], category: dict[str, Any]) -> Shape:
    box, outline, points = (annotation.get(key) or None for key in ("bbox", "segmentation", "keypoints"))
    if box:
        left, top, width, height = map(float, box)
        box = left, top, left + max(width, 0), top + max(height, 0)
    return Shape(
        category["name"],
        box,
        polygons=outline if isinstance(outline, list) else None,
        pixels=partial(_decode, outline) if isinstance(outline, dict) else None,
        keypoints=points and np.reshape(points, (len(category["keypoints"]), 3)),
        crowd=bool(int(annotation.get("iscrowd") or 0)),
    )


def _decode(runs: dict[str, Any]) -> Bytes:
    if not 0 < runs["size"][0] * runs["size"][1] <= MAX_PIXELS:
        raise ValueError("too large")
    if isinstance(runs["counts"], list):
        runs = coco_mask.frPyObjects(runs, *runs["size"])
    return np.ascontiguousarray(coco_mask.decode(runs))
