"""VGG Image Annotator: CSV, and the JSON of versions 1 and 2."""

import json
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.datasets.folder import Folder
from edgekit.datasets.pictures import SUFFIXES, Readable
from edgekit.datasets.shapes import UNNAMED, Labels, Page, Shape
from edgekit.datasets.splits import SPLIT_WORDS
from edgekit.tables import HEAD_ROWS, key, rows_below
from edgekit.texts import fold

_OUTLINE = "region_shape_attributes"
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

    splits: dict[Readable | None, str] = {}
    for path, rows in folder.csv_files.items():
        head = islice(rows.items(), HEAD_ROWS)
        if top := next((line for line, cells in head if _OUTLINE in map(key, cells)), None):
            _read_csv(folder, path, top, labels)
        # CherryChèvre lists each split's pictures in train.csv, valid.csv and test.csv.
        elif split := SPLIT_WORDS.get(key(path.stem)):
            for cells in rows.values():
                if name := next((cell for cell in cells if cell.lower().endswith(tuple(SUFFIXES))), None):
                    splits[folder.picture(name, path)] = split
    for page in labels.pages:
        page.split = splits.get(page.image)
    return labels


def _read_csv(folder: Folder, path: Path, top: int, labels: Labels) -> None:
    rows = folder.csv_files[path]
    header = list(map(key, rows[top]))
    pages: dict[str, Page | None] = {}
    for line, row in rows_below(path, rows, top).items():
        with folder.label(path, f"line {line}"):
            cells = dict(zip(header, row, strict=True))
            if (name := fold(cells["filename"])) not in pages:
                pages[name] = labels.add(folder, cells["filename"], path)
            if (page := pages[name]) and (outline := json.loads(cells[_OUTLINE])):
                page.shapes.append(_shape(outline, json.loads(cells.get("region_attributes") or "{}")))


def _shape(outline: dict[str, Any], attributes: dict[str, Any] | None) -> Shape:
    named = {key(title): value for title, value in (attributes or {}).items() if value}
    value = next((named[title] for title in _CLASS_KEYS if title in named), UNNAMED)
    # A checkbox attribute is a dictionary of the ticked names.
    name = str(next(iter(value)) if isinstance(value, dict) else value)
    if outline["name"] == "rect":
        left, top, width, height = (float(outline[side]) for side in ("x", "y", "width", "height"))
        return Shape(name, [left, top, left + width, top + height])
    if outline["name"] in ("circle", "ellipse"):
        angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
        across, down = (outline["r" if "r" in outline else axis] for axis in ("rx", "ry"))
        points = (across * np.cos(angles) + 1j * down * np.sin(angles)) * np.exp(1j * outline.get("theta", 0))
        return Shape(
            name, polygons=[np.column_stack([points.real + outline["cx"], points.imag + outline["cy"]])]
        )
    return Shape(name, polygons=[np.column_stack([outline["all_points_x"], outline["all_points_y"]])])
