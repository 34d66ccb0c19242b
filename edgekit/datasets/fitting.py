"""Reading a set's labels in a model's own classes and keypoints."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from edgekit.arrays import Size
from edgekit.datasets.sample import IGNORE, Dataset, Instances, Label
from edgekit.errors import EdgekitError
from edgekit.texts import fold


def fitted(dataset: Dataset, classes: Sequence[str], keypoints: Sequence[str]) -> Dataset:
    """Match by name or, between lists of one length that do not conflict, by place.

    Classes that the model lacks become background. The set must have every keypoint.
    """
    schema = dataset.schema
    to_model, points = _places(schema.classes[1:], classes[1:]), _places(keypoints, schema.keypoints)
    if max(to_model) < 0 or min(points, default=0) < 0:
        kind, theirs = ("classes", classes) if max(to_model) < 0 else ("keypoints", keypoints)
        raise EdgekitError(
            f"{dataset.root}: its {kind} are {', '.join(getattr(schema, kind))}, but the model's are "
            f"{', '.join(theirs)}. Use data that is labelled as the model's was."
        )
    table = np.zeros(max(256, len(schema.classes)), np.int64)
    table[IGNORE], table[1 : len(schema.classes)] = IGNORE, np.add(to_model, 1)
    mirrored = schema.mirrored and tuple(
        points.index(partner) if (partner := schema.mirrored[point]) in points else -1 for point in points
    )
    schema = replace(
        schema,
        classes=tuple(classes),
        keypoints=tuple(keypoints),
        mirrored=None if -1 in (mirrored or ()) else mirrored,
    )
    if to_model == list(range(len(to_model))) and points == list(range(len(dataset.schema.keypoints))):
        return replace(dataset, schema=schema)
    splits = {
        name: [replace(one, read_label=partial(_relabel, one.read_label, table, points)) for one in samples]
        for name, samples in dataset.splits.items()
    }
    return replace(dataset, schema=schema, splits=splits)


def _places(names: Sequence[str], among: Sequence[str]) -> list[int]:
    """Where each name is, or -1. `Hoof Front-Left` is `left_front_hoof`."""
    ours, theirs = ([sorted(re.findall(r"[^\W_]+", fold(name))) for name in side] for side in (names, among))
    if len(ours) == len(theirs) and all(
        name == other or name not in theirs for name, other in zip(ours, theirs, strict=True)
    ):
        return list(range(len(ours)))
    return [theirs.index(name) if name in theirs else -1 for name in ours]


def _relabel(read: Callable[[Size], Label], table: NDArray[np.int64], points: list[int], size: Size) -> Label:
    label = read(size)
    if not isinstance(label, Instances):
        return np.asarray(table.astype(np.uint8)[label])
    moved = replace(label, classes=table[label.classes], keypoints=label.keypoints[:, points])
    return moved[moved.classes > 0]
