"""Boxes, outlines and keypoints as the readers find them, and their conversion to a task's labels."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
from faster_coco_eval import mask as coco_mask
from numpy.typing import ArrayLike

from edgekit.arrays import Bytes, Floats, Size
from edgekit.datasets.folder import MALFORMED, Folder
from edgekit.datasets.formats.mask_values import MAX_CLASSES
from edgekit.datasets.pictures import Readable
from edgekit.datasets.sample import IGNORE, Instances, Label, Sample, Schema, TaskName
from edgekit.datasets.splits import groups_of, split_of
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


def to_samples(
    folder: Folder, labels: Labels, task: TaskName | None
) -> tuple[Schema, dict[str, list[Sample]]] | None:
    """The samples by split; None if the labels do not serve `task`."""
    pages: dict[str, Page] = {}
    for page in labels.pages:
        if pages.setdefault(page.name, page) is not page:
            folder.fault("frames are labelled twice; the first labels are used", page.source, page.name)
    shapes = [shape for page in pages.values() for shape in page.shapes]
    outlined = sum(bool(shape.polygons or shape.pixels) for shape in shapes)
    posed = any(shape.keypoints.any() for shape in shapes)
    task = task or ("pose" if posed else "segment" if 2 * outlined > len(shapes) else "detect")
    if not {"segment": outlined, "detect": shapes, "pose": posed}[task]:
        return None

    classes = ("background", *dict.fromkeys([*labels.classes, *sorted({shape.name for shape in shapes})]))
    if task == "segment" and len(classes) > MAX_CLASSES:
        raise EdgekitError(f"{folder.root}: it has over {MAX_CLASSES} classes, the limit for segmentation.")
    schema = Schema(task, classes)
    if task == "pose":
        mirrored = _mirrored(labels.keypoints) if labels.mirrored == () else labels.mirrored
        schema = Schema(task, classes, labels.keypoints, mirrored)
    names = [PurePosixPath(name) for name in pages]
    groups = groups_of([(name.parent.parts, name.stem) for name in names])
    samples = defaultdict(list)
    for page, name, group in zip(pages.values(), names, groups, strict=True):
        if task == "segment" and not all(shape.polygons or shape.pixels for shape in page.shapes):
            folder.fault("frames have a box with no outline; its pixels are ignored", page.source, page.name)
        split = page.split or split_of(
            [folder.name(page.source.parent), *_split_word(page), *name.parent.parts]
        )
        samples[split].append(Sample(page.name, page.image, partial(_label, page, schema), group))
    return schema, samples


def _split_word(page: Page) -> list[str]:
    """A file of many frames' labels, such as instances_val.json, may name their split."""
    return [] if page.source.suffix.lower() in (".txt", ".xml") else [page.source.stem]


def _mirrored(keypoints: tuple[str, ...]) -> tuple[int, ...]:
    """Pair names that differ only by left and right, or by one l and r, as in fl_hoof and fr_hoof."""
    names = [name.lower() for name in keypoints]
    partners = list(range(len(names)))
    for index, name in enumerate(names):
        others = [name.replace("left", "right")]
        others += [f"{name[: letter.start()]}r{name[letter.end() :]}" for letter in re.finditer("l", name)]
        if partner := next((other for other in others if other != name and other in names), None):
            partners[index], partners[names.index(partner)] = names.index(partner), index
    return tuple(partners)


def _label(page: Page, schema: Schema, size: Size) -> Label:
    x, y = np.divide(size, page.size or size)
    if page.size != RELATIVE and abs(x / y - 1) > 0.02:
        raise EdgekitError(
            f"{page.source}: it labels {page.name} at another shape than its {size[0]}x{size[1]}. "
            "Export the labels and pictures at one orientation."
        )
    if schema.task == "segment":
        try:
            return _paint(page, schema, size, np.array([x, y]))
        except MALFORMED as error:
            raise EdgekitError(
                f"{page.source}: a mask of {page.name} is damaged. Export it again."
            ) from error
    points = np.zeros((len(page.shapes), len(schema.keypoints), 3), np.float32)
    for index, shape in enumerate(page.shapes):
        if schema.keypoints and len(shape.keypoints):
            points[index] = shape.keypoints
    found = Instances(
        np.array([shape.box for shape in page.shapes], np.float32).reshape(-1, 4),
        np.array([schema.classes.index(shape.name, 1) for shape in page.shapes], np.int64),
        points,
        np.array([not shape.crowd for shape in page.shapes], np.float32),
    ).scaled(x, y)
    np.clip(found.boxes, 0, size * 2, out=found.boxes)
    if not found.sides.all():
        raise EdgekitError(f"{page.source}: a box lies wholly outside {page.name}. Correct or remove it.")
    return found


def _paint(page: Page, schema: Schema, size: Size, scale: Floats) -> Bytes:
    mask = np.zeros(size[::-1], np.uint8)
    for shape in sorted(page.shapes, key=lambda shape: bool(shape.polygons or shape.pixels)):
        index = schema.classes.index(shape.name, 1)
        if shape.pixels:
            mask[cv2.resize(shape.pixels(), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0] = index
        elif shape.polygons:
            # COCO's rasteriser walks each edge, so a wild coordinate must not reach it.
            outlines = [
                np.clip(part * scale, -max(size), 2 * max(size)).ravel().tolist() for part in shape.polygons
            ]
            mask[coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(outlines, size[1], size[0]))) > 0] = (
                index
            )
        else:
            left, top, right, bottom = np.maximum(shape.box * np.tile(scale, 2), 0).round().astype(int)
            mask[top:bottom, left:right] = IGNORE
    return mask
