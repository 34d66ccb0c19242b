"""Boxes, outlines and keypoints as the readers find them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from edgekit.arrays import Bytes, Floats, Size
from edgekit.datasets.folder import Folder
from edgekit.datasets.pictures import Readable
from edgekit.errors import EdgekitError

UNNAMED = "animal"
# The size of a page whose coordinates run from 0 to 1.
RELATIVE = (1, 1)
# A box around keypoints alone grows by this share of its longer side.
_MARGIN = 0.1


class Shape:
    """One animal's label. Raises ValueError if it has no area or a coordinate is not a number."""

    __slots__ = ("box", "crowd", "keypoints", "name", "pixels", "polygons")

    def __init__(
        self,
        name: str,
        box: ArrayLike | None = None,
        *,
        polygons: list[ArrayLike] | None = None,
        pixels: Callable[[], Bytes] | None = None,
        keypoints: ArrayLike | None = None,
        crowd: bool = False,
    ) -> None:
        """`box` is two corners, `pixels` decodes a mask, and `keypoints` is (K, 3) with NaN or 0 for none."""
        self.name, self.pixels, self.crowd = name.strip() or UNNAMED, pixels, crowd
        self.polygons = [np.asarray(polygon, np.float32).reshape(-1, 2) for polygon in polygons or ()]
        points = np.asarray([] if keypoints is None else keypoints, np.float32).reshape(-1, 3)
        seen = np.isfinite(points).all(axis=1) & (points[:, 2] > 0)
        self.keypoints = np.where(seen[:, None], np.column_stack([points[:, :2], seen]), 0).astype(np.float32)
        margin = 0.0
        if box is not None:
            corners = np.asarray(box, np.float32).reshape(2, 2)
        elif self.polygons:
            corners = np.concatenate(self.polygons)
        elif pixels:
            left, top, width, height = cv2.boundingRect(pixels())
            corners = np.array([[left, top], [left + width, top + height]], np.float32)
        else:
            corners = points[seen, :2]
            margin = max(_MARGIN * float(np.ptp(corners, axis=0).max()), 4)
        self.box: Floats = np.concatenate([corners.min(axis=0) - margin, corners.max(axis=0) + margin])
        outlined = all(len(polygon) > 2 and np.isfinite(polygon).all() for polygon in self.polygons)
        if not (outlined and np.isfinite(self.box).all() and (self.box[2:] > self.box[:2]).all()):
            raise ValueError("no area")


@dataclass
class Page:
    """One picture's labels."""

    image: Readable
    # Relative to the dataset.
    name: str
    # The file that holds the labels.
    source: Path
    # The picture's size as the labels knew it, if they say.
    size: Size | None = None
    shapes: list[Shape] = field(default_factory=list)
    split: str | None = None


@dataclass
class Labels:
    pages: list[Page] = field(default_factory=list)
    # In the format's own order, where it has one.
    classes: list[str] = field(default_factory=list)
    keypoints: tuple[str, ...] = ()
    # () leaves it to the keypoints' names.
    mirrored: tuple[int, ...] | None = ()

    def add(self, folder: Folder, written: str, source: Path, size: Size | None = None) -> Page | None:
        """Start the page of the picture that `source` calls `written`, if there is one."""
        if (image := folder.picture(written, source)) is None:
            return None
        self.pages.append(Page(image, folder.name(image), source, size))
        return self.pages[-1]

    def use_skeleton(self, keypoints: tuple[str, ...], source: Path) -> None:
        if self.keypoints not in ((), keypoints):
            raise EdgekitError(
                f"{source}: its keypoints differ from the other labels'. Give one file as DATA."
            )
        self.keypoints = keypoints
