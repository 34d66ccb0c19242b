"""One pass over a set's frames, keeping a few numbers from each."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from edgekit.arrays import Bytes, Floats, Size
from edgekit.datasets import IGNORE, Instances, Label, Sample
from edgekit.datasets.pictures import open_picture, pixels_of
from edgekit.errors import EdgekitError
from edgekit.tasks.prepare import to_channels, to_eight_bits

# Area, width, height and centre are shares of the frame; aspect is width over height, in pixels.
BOX_MEASURES = ("area_fraction", "width", "height", "centre_x", "centre_y", "aspect")
MASK_MEASURES = (*BOX_MEASURES, "extent", "solidity")
_THUMBNAIL = 16
_CHUNK = 64


@dataclass(frozen=True, slots=True)
class Summary:
    size: Size
    # (256,) uint8.
    thumbnail: Bytes
    # The class of each box, or the classes in the mask.
    classes: list[int]
    # One row a box, or one for the mask's whole foreground.
    measures: Floats


def summarise_all(samples: Sequence[Sample]) -> Iterator[Summary | EdgekitError]:
    chunks = (samples[start : start + _CHUNK] for start in range(0, len(samples), _CHUNK))
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        for summaries in pool.map(lambda chunk: list(map(_summarise, chunk)), chunks):
            yield from summaries
    finally:
        pool.shutdown(cancel_futures=True)


def _summarise(sample: Sample) -> Summary | EdgekitError:
    try:
        image = open_picture(sample.image, thumbnail=4 * _THUMBNAIL)
        size = image.info["size"]
        label = sample.label_on(image)
    except EdgekitError as error:
        return error.with_traceback(None)
    grey = to_channels(to_eight_bits(pixels_of(image)), 1)
    thumbnail = cv2.resize(grey, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
    return Summary(size, thumbnail.ravel().astype(np.uint8), *_measure(label, size))


def _measure(label: Label, size: Size) -> tuple[list[int], Floats]:
    if isinstance(label, Instances):
        sides = label.sides / size
        columns = sides.prod(axis=1), sides, label.centres / size, label.sides[:, 0] / label.sides[:, 1]
        return label.classes.tolist(), np.column_stack(columns).astype(np.float32)
    foreground = cv2.inRange(label, np.array(1), np.array(IGNORE - 1))
    left, top, width, height = cv2.boundingRect(foreground)
    if not width:
        return [], np.zeros((0, len(MASK_MEASURES)), np.float32)
    window = np.s_[top : top + height, left : left + width]
    moments = cv2.moments(foreground[window], binaryImage=True)
    area = moments["m00"]
    outline = np.concatenate(
        cv2.findContours(foreground[window], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    )
    hull = np.count_nonzero(
        cv2.fillConvexPoly(np.zeros((height, width), np.uint8), cv2.convexHull(outline), (1,))
    )
    centre = np.divide((left + moments["m10"] / area + 0.5, top + moments["m01"] / area + 0.5), size)
    shares = area / (size[0] * size[1]), width / size[0], height / size[1], *centre
    row = *shares, width / height, area / (width * height), area / hull
    present = np.flatnonzero(cv2.calcHist([label[window]], [0], None, [IGNORE - 1], [1, IGNORE])) + 1
    return present.tolist(), np.array([row], np.float32)
