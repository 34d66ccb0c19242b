"""VGG Image Annotator: CSV, and the JSON of versions 1 and 2."""

import json
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from edgekit.datasets.folder import Folder
from edgekit.datasets.pictures import SUFFIXES
from edgekit.datasets.shapes import UNNAMED, Labels, Page, Shape
from edgekit.datasets.splits import SPLIT_WORDS

_CLASS_KEYS = ("class", "label", "name", "category", "species", "animal", "type")


def read(folder: Folder) -> Labels:
    labels = Labels()
    for path, content in folder.json_files.items():
        entries = content.get("_via_img_metadata", content).values() if isinstance(content, dict) else ()
        for entry in entries:
            is_via = isinstance(entry, dict) and entry.keys() >= {"filename", "regions"}
            if is_via and (page := labels.add(folder, str(entry["filename"]), path)):
                regions = entry["regions"]
                for region in regions.values() if isinstance(regions, dict) else regions:
                    with folder.label(path, entry["filename"]):
                        page.shapes.append(
                            _shape(region["shape_attributes"], region.get("region_attributes"))
                        )

    splits = {}
    for path, rows in folder.csv_files.items():
        _read_csv(folder, path, rows, labels)
        # CherryChèvre lists each split's pictures in the second column of train.csv, valid.csv and test.csv.
        if split := SPLIT_WORDS.get(path.stem.lower()):
            listed = (
                row[1] for row in rows if len(row) > 1 and PurePosixPath(row[1]).suffix.lower() in SUFFIXES
            )
            splits.update({folder.picture(name, path): split for name in listed})
    for page in labels.pages:
        page.split = splits.get(folder.root / page.name)
    return labels


def _read_csv(folder: Folder, path: Path, rows: list[list[str]], labels: Labels) -> None:
    header: list[str] = []
    pages: dict[str, Page | None] = {}
    for row in rows:
        if "region_shape_attributes" not in header:
            header = [cell.lower().lstrip("#") for cell in row]
            continue
        with folder.label(path, row[0]):
            cells = dict(zip(header, row, strict=False))
            name = cells["filename"]
            if name not in pages:
                pages[name] = labels.add(folder, name, path)
            if (page := pages[name]) and (outline := json.loads(cells["region_shape_attributes"])):
                page.shapes.append(_shape(outline, json.loads(cells.get("region_attributes") or "{}")))


def _shape(outline: dict[str, Any], attributes: dict[str, Any] | None) -> Shape:
    named = {key.lower(): value for key, value in (attributes or {}).items() if value}
    value = next((named[key] for key in _CLASS_KEYS if key in named), UNNAMED)
    # A checkbox attribute is a dictionary of the ticked names.
    name = str(next(iter(value)) if isinstance(value, dict) else value)
    if outline["name"] == "rect":
        left, top = outline["x"], outline["y"]
        return Shape(name, [left, top, left + outline["width"], top + outline["height"]])
    if outline["name"] in ("circle", "ellipse"):
        angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
        across, down = (outline["r" if "r" in outline else key] for key in ("rx", "ry"))
        points = (across * np.cos(angles) + 1j * down * np.sin(angles)) * np.exp(1j * outline.get("theta", 0))
        return Shape(
            name, polygons=[np.column_stack([points.real + outline["cx"], points.imag + outline["cy"]])]
        )
    return Shape(name, polygons=[np.column_stack([outline["all_points_x"], outline["all_points_y"]])])
