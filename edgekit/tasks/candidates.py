"""Models that list candidates, as YOLO and DETR do.

The output is (4 + classes + rest, n) float32, with one column a candidate: its box's centre and sides in the
input's pixels, then a probability for each class after the background. For pose, the rest is each keypoint's
x, y and confidence. For segmentation, the rest weighs the prototype masks; that output is flat, with the
prototypes after the columns.
"""

import math

import numpy as np

from edgekit.arrays import Floats
from edgekit.datasets import Instances
from edgekit.tasks.base import MIN_SCORE
from edgekit.tasks.detect import Detect, distinct
from edgekit.tasks.pose import Pose
from edgekit.tasks.segment import Segment
from edgekit.tasks.spec import ModelSpec

_MAX_CANDIDATES, _MAX_ANIMALS = 3000, 300
# The logit of a pixel that is in no animal's box is minus this.
_OUTSIDE = 12


class BoxCandidates(Detect):
    def fits(self, shape: tuple[int, ...]) -> bool:
        return len(shape) == 2 and shape[0] == self.maps

    def _cells(self, output: Floats) -> tuple[int, ...]:
        return self.spec.height, self.spec.width

    def _in_cells(self, output: Floats, min_score: float) -> Instances:
        return _pick(output, self.spec, min_score)[0]


class PoseCandidates(BoxCandidates, Pose):
    pass


class MaskCandidates(Segment):
    """Each animal's mask, cut to its box; animals of one class are merged."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        assert spec.prototypes
        self._prototypes, self._depth = spec.prototypes, 4 + self.maps + spec.prototypes[0]

    def fits(self, shape: tuple[int, ...]) -> bool:
        columns = (shape[0] - math.prod(self._prototypes)) / self._depth
        return len(shape) == 1 and columns > 0 and columns.is_integer()

    def _logits(self, output: Floats) -> Floats:
        columns, prototypes = np.split(output, [-math.prod(self._prototypes)])
        prototypes, (height, width) = prototypes.reshape(self._prototypes), self._prototypes[1:]
        found, mixes = _pick(columns.reshape(self._depth, -1), self.spec, MIN_SCORE)
        boxes = found.scaled(width / self.spec.width, height / self.spec.height).boxes
        logits = np.full((self.maps, height, width), -_OUTSIDE, np.float32)
        for box, index, mix in zip(boxes, found.classes, mixes, strict=True):
            left, top, right, bottom = np.clip(box + np.array([-1, -1, 2, 2]), 0, (width, height) * 2).astype(
                int
            )
            xs, ys = np.arange(left, right) + 0.5, np.arange(top, bottom)[:, None] + 0.5
            inside = np.minimum(np.minimum(xs - box[0], box[2] - xs), np.minimum(ys - box[1], box[3] - ys))
            mask = np.tensordot(mix, prototypes[:, top:bottom, left:right], 1)
            window = logits[index - 1, top:bottom, left:right]
            # Between two cells, this crosses zero where the box's edge lies.
            np.maximum(window, np.minimum(mask, np.abs(mask) * inside), out=window)
        return logits


def _pick(columns: Floats, spec: ModelSpec, min_score: float) -> tuple[Instances, Floats]:
    """The distinct animals, surest first, and the (n, rest) values that follow each one's classes."""
    end = 3 + len(spec.classes)
    scores = columns[4:end].max(axis=0)
    kept = np.flatnonzero(scores >= min_score)
    kept = kept[np.argsort(-scores[kept], kind="stable")[:_MAX_CANDIDATES]]
    rows, scores = columns[:, kept].T, scores[kept]
    classes, corners, sides = rows[:, 4:end].argmax(axis=1) + 1, rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]
    keypoints = rows[:, end : end + 3 * len(spec.keypoints)].reshape(len(rows), len(spec.keypoints), 3)
    found = Instances(np.hstack([corners, corners + sides]), classes, keypoints, scores)
    apart = (distinct(found, spec.nms_iou) if spec.nms_iou < 1 else list(range(len(found))))[:_MAX_ANIMALS]
    return found[apart], rows[apart, end:]
