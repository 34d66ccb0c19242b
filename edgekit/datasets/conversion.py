"""From the shapes that a reader found to one task's samples."""

import re
from collections import Counter, defaultdict
from functools import partial
from pathlib import PurePosixPath

import cv2
import numpy as np
from faster_coco_eval import mask as coco_mask

from edgekit.arrays import Bytes, Floats, Size
from edgekit.datasets.folder import Folder
from edgekit.datasets.formats.mask_values import MAX_CLASSES
from edgekit.datasets.pictures import open_picture
from edgekit.datasets.sample import IGNORE, Instances, Label, Sample, Schema, TaskName
from edgekit.datasets.shapes import RELATIVE, Labels, Page
from edgekit.datasets.splits import groups_of, split_of
from edgekit.errors import MALFORMED, EdgekitError
from edgekit.texts import fold

NO_OUTLINE = "frames have a box with no outline; its pixels are ignored"
# A box may be drawn this far past the edge.
_OVERRUN = 1.05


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

    # `Goat` and `goat` are one class, under the spelling that is listed first or used most.
    used = Counter(shape.name for shape in shapes)
    spellings = {fold(name): name for name in reversed([*labels.classes, *dict(used.most_common())])}
    for shape in shapes:
        shape.name = spellings[fold(shape.name)]
    order = [*labels.classes, *sorted(used, key=fold)]
    classes = ("background", *dict.fromkeys(spellings[fold(name)] for name in order))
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
            folder.fault(NO_OUTLINE, page.source, page.name)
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
    if (page.size != RELATIVE and abs(x / y - 1) > 0.02) or (not page.size and _lies_sideways(page, size)):
        raise EdgekitError(
            f"{page.source}: it labels {page.name} at another shape than its {size[0]}x{size[1]}. "
            "Export the labels and pictures at one orientation: upright, after any EXIF rotation."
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


def _lies_sideways(page: Page, size: Size) -> bool:
    """True if labels that state no size overrun the upright photo, and fit it as it is stored."""
    reach = np.reshape([shape.box for shape in page.shapes], (-1, 2)).max(axis=0, initial=0) / _OVERRUN
    if (reach <= size).all() or (reach > size[::-1]).any():
        return False
    return bool(open_picture(page.image, thumbnail=1).info["turned"])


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
