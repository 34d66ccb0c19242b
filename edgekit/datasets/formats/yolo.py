"""YOLO text files: boxes, polygons or keypoints, from 0 to 1.

The YAML file gives the names. Its paths are ignored, since they mostly point at another machine.
"""

from pathlib import Path

import numpy as np
import yaml

from edgekit.datasets.folder import Folder
from edgekit.datasets.formats.class_lists import LAST_UNUSED, find_class_list, read_class_list
from edgekit.datasets.shapes import RELATIVE, Labels, Page, Shape
from edgekit.errors import MALFORMED, EdgekitError
from edgekit.tables import key, number
from edgekit.texts import fold, read_text
from edgekit.yaml_files import parse_yaml


def read(folder: Folder) -> Labels:
    texts = {_key(path): path for path in folder.files(".txt")}
    labels = Labels()
    named = folder.label_files(".txt", ".yaml", ".yml", ".names")
    if not (named and any(_key(picture) in texts for picture in folder.pictures)):
        return labels
    point_size = _describe(folder, labels)
    if class_file := None if point_size else find_class_list(folder.files(".txt", ".names")):
        labels.classes = read_class_list(class_file)
    for picture in folder.pictures:
        path = texts.get(_key(picture))
        page = Page(picture, folder.name(picture), path or picture.with_suffix(".txt"), RELATIVE)
        labels.pages.append(page)
        if path is None:
            folder.fault("pictures have no label file, and count as empty", picture)
            continue
        for index, line in enumerate(read_text(path).splitlines(), 1):
            if line.replace(";", " ").strip():
                with folder.label(path, f"line {index}"):
                    page.shapes.append(_shape(line, labels, point_size or 3))
    for spare in sorted(texts.keys() - set(map(_key, folder.pictures))):
        if "labels" in fold(folder.name(texts[spare].parent)).split("/") and spare[-1] != "classes":
            folder.fault("labelled frames have no picture and are left out", texts[spare])
    used = {shape.name for page in labels.pages for shape in page.shapes}
    if class_file and labels.classes[-1] not in used:
        folder.fault(LAST_UNUSED, class_file)
    if not labels.classes:
        count = max((int(name.removeprefix("class_")) for name in used), default=0) + 1
        labels.classes = [f"class_{index}" for index in range(count)]
    return labels


def _key(path: Path) -> tuple[str, ...]:
    return tuple(part for part in map(fold, path.with_suffix("").parts) if part not in ("images", "labels"))


def _describe(folder: Folder, labels: Labels) -> int | None:
    """Fill in the names, and return how many numbers a keypoint has; None if no YAML file has names."""
    for path in folder.label_files(".yaml", ".yml"):
        # This loader passes over the Python tags in other tools' files.
        content = parse_yaml(path, yaml.BaseLoader)
        fields = {key(name): value for name, value in content.items()} if isinstance(content, dict) else {}
        if "names" not in fields:
            continue
        try:
            names = fields["names"]
            ordered = names if isinstance(names, list) else [names[str(index)] for index in range(len(names))]
            labels.classes = [name.strip() for name in ordered]
            count, point_size = map(int, fields.get("kpt_shape", (0, 3)))
            named = next(iter(fields.get("kpt_names", {}).values()), None)
            labels.keypoints = tuple(named or (f"point_{index}" for index in range(min(count, 1000))))
            labels.mirrored = tuple(map(int, fields.get("flip_idx", ()))) or (() if named else None)
            if len(labels.keypoints) != count or (
                labels.mirrored and sorted(labels.mirrored) != [*range(count)]
            ):
                raise ValueError("they disagree")
        except MALFORMED as error:
            raise EdgekitError(f"{path}: check its names, kpt_shape, kpt_names and flip_idx.") from error
        return point_size
    return None


def _shape(line: str, labels: Labels, point_size: int) -> Shape:
    index, *values = map(number, line.replace(";", " ").split())
    if index != int(index) or not 0 <= index < 1000:
        raise ValueError("not a class")
    name = labels.classes[int(index)] if labels.classes else f"class_{int(index)}"
    if len(values) != 4 and not labels.keypoints:
        if not -0.5 < min(values) <= max(values) < 1.5:
            raise ValueError("not relative")
        return Shape(name, polygons=[values])
    centre, sides = np.array(values[:2]), np.array(values[2:4])
    if not (0 <= centre.min() <= centre.max() <= 1 and 0 < sides.min() <= sides.max() < 2):
        raise ValueError("not relative")
    points = np.reshape(values[4:], (len(labels.keypoints), point_size))
    if point_size == 2:
        points = np.column_stack([points, (points > 0).any(axis=1)])
    return Shape(name, [centre - sides / 2, centre + sides / 2], keypoints=points)
