"""DeepLabCut's CollectedData CSV."""

from pathlib import Path

import numpy as np

from edgekit.datasets.folder import Folder
from edgekit.datasets.shapes import UNNAMED, Labels, Shape
from edgekit.pose_files import AXES, Columns, deeplabcut_header
from edgekit.tables import numbers, rows_below


def read(folder: Folder) -> Labels:
    labels = Labels()
    for path, rows in folder.csv_files.items():
        if not (header := deeplabcut_header(rows)):
            continue
        top, animals = header
        if any(AXES["likelihood"] in axes for parts in animals.values() for axes in parts.values()):
            folder.fault("files hold a model's predictions, which are not labels", path)
            continue
        with folder.label(path, "header"):
            _read_table(folder, path, rows_below(path, rows, top), animals, labels)
    return labels


def _read_table(
    folder: Folder, path: Path, rows: dict[int, list[str]], animals: Columns, labels: Labels
) -> None:
    labels.use_skeleton(tuple(dict.fromkeys(part for parts in animals.values() for part in parts)), path)
    columns = [parts[part][xy] for parts in animals.values() for part in labels.keypoints for xy in (0, 1)]
    places = np.transpose([numbers(path, rows, column) for column in columns])
    for row, frame in zip(rows.values(), places, strict=True):
        # The picture's path fills one column, or three.
        name = "/".join(row[: min(columns)])
        if not any(row[min(columns) :]):
            folder.fault("frames have not been labelled and are left out", path, name)
        elif page := labels.add(folder, name, path):
            for points in frame.reshape(len(animals), -1, 2):
                if np.isfinite(points).all(axis=1).any():
                    page.shapes.append(Shape(UNNAMED, keypoints=np.insert(points, 2, 1, axis=1)))
