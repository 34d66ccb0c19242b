"""The types that every label reader produces."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgekit.arrays import Bytes, Floats, Picture, Size
from edgekit.choices import TaskName as TaskName
from edgekit.datasets.pictures import Readable, open_picture, pixels_of
from edgekit.errors import EdgekitError
from edgekit.thermal.alignment import shows

# The class index of pixels that count neither in the loss nor in a score.
IGNORE = 255


@dataclass(frozen=True, eq=False)
class Instances:
    """The animals in one frame, labelled or predicted, in the camera's own pixels."""

    # (n, 4): left, top, right, bottom.
    boxes: Floats
    # (n,) class indices, from 1.
    classes: NDArray[np.int64]
    # (n, K, 3): x, y and a confidence, which is 0 for a point that is not labelled.
    keypoints: Floats
    # (n,) from 0 to 1. A label has 1, or 0 if it marks a crowd, which counts neither way.
    scores: Floats

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Any) -> "Instances":
        return Instances(self.boxes[rows], self.classes[rows], self.keypoints[rows], self.scores[rows])

    @property
    def sides(self) -> Floats:
        """(n, 2) widths and heights."""
        return self.boxes[:, 2:] - self.boxes[:, :2]

    @property
    def centres(self) -> Floats:
        return np.asarray(self.boxes[:, :2] + self.sides / 2)

    def scaled(self, x: float, y: float) -> "Instances":
        boxes, points = np.array([x, y, x, y], np.float32), np.array([x, y, 1], np.float32)
        return Instances(self.boxes * boxes, self.classes, self.keypoints * points, self.scores)


# For segmentation, (H, W) uint8 class indices.
Label: TypeAlias = Bytes | Instances


@dataclass(frozen=True, slots=True)
class Sample:
    """One labelled frame. Nothing is read until `load`."""

    name: str
    image: Readable
    # Takes the picture's size.
    read_label: Callable[[Size], Label]
    # Frames of one clip, day or animal share a group, and a split that edgekit makes keeps them together.
    group: str = ""

    def load(self) -> tuple[Picture, Label]:
        image = open_picture(self.image)
        label, shown = self.label_on(image), image.info["size"]
        # A FLIR JPEG may show its counts enlarged.
        if image.size != shown and isinstance(label, Instances):
            label = label.scaled(*np.divide(image.size, shown))
        elif image.size != shown:
            label = np.asarray(
                Image.fromarray(np.asarray(label)).resize(image.size, Image.Resampling.NEAREST)
            )
        return pixels_of(image), label

    def label_on(self, image: Image.Image) -> Label:
        """At the size that a viewer shows. `image` is from `open_picture`."""
        if "coloured" in image.info and not shows(pixels_of(image.info["coloured"]), pixels_of(image)):
            raise EdgekitError(
                f"{self.image}: a model sees its thermal counts, but its labels lie on a picture that is "
                "zoomed, framed or of visible light. Save it from FLIR's software as the whole thermal "
                "picture and label that, or remove it."
            )
        return self.read_label(image.info["size"])


def no_label(_: Size) -> Label:
    """The `read_label` of a frame that only calibrates."""
    raise EdgekitError("These frames have no labels.")


@dataclass(frozen=True)
class Schema:
    """What a set's labels mean."""

    task: TaskName
    # Class 0 is the background.
    classes: tuple[str, ...]
    keypoints: tuple[str, ...] = ()
    # Each keypoint's partner in a mirrored frame; None if that is unknown.
    mirrored: tuple[int, ...] | None = ()


@dataclass(frozen=True)
class Dataset:
    root: Path
    format: str
    schema: Schema
    splits: dict[str, list[Sample]]
    # For each reason that a label could not be used, where such labels are.
    faults: dict[str, list[str]] = field(default_factory=dict)

    def split(self, name: str) -> list[Sample]:
        """Return `train`, `val`, `test` or `all`; an empty split is an error."""
        if name == "all":
            return [sample for samples in self.splits.values() for sample in samples]
        if not self.splits.get(name):
            held = ", ".join(f"{len(samples)} {split}" for split, samples in self.splits.items())
            raise EdgekitError(
                f"{self.root}: no frames for the {name} split (it has {held}). Add a {name} folder."
            )
        return self.splits[name]
