"""Detection.

A model gives one logit map for each class after the background, peaking at each animal's centre, and then
four maps of the log distance, in cells, from each cell's centre to its box's left, top, right and bottom.
"""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from edgekit.arrays import Floats
from edgekit.datasets import Instances, Label
from edgekit.tasks.base import MIN_SCORE, Overlap, Task
from edgekit.tasks.coco_metrics import Frames, ap_resampler, box_metrics
from edgekit.tasks.prepare import Fit

# Average precision counts doubtful boxes too.
SCORED_FROM = 0.02
_MAX_CANDIDATES = 300
# Boxes of one class that overlap more than this are one animal.
_SAME_ANIMAL_IOU = 0.6
_AROUND = np.ones((3, 3), np.uint8)


class Detect(Task):
    headline = "map"
    min_agreement, close_agreement = 0.75, 0.95

    @property
    def maps(self) -> int:
        return len(self.spec.classes) - 1 + 4

    def decode(self, output: Floats, fit: Fit, min_score: float = MIN_SCORE) -> Instances:
        """The animals, surest first."""
        found = self._in_cells(output, min_score).scaled(*fit.pixels_per_cell(self._cells(output)))
        np.minimum(np.maximum(found.boxes, 0), np.array(fit.camera * 2, np.float32), out=found.boxes)
        sides = found.sides
        return found if sides.all() else found[sides.all(axis=1)]

    def compare(self, output: Floats, fit: Fit, label: Label) -> tuple[Instances, Instances]:
        assert isinstance(label, Instances)
        return self.decode(output, fit, SCORED_FROM), label

    def score(self, frames: Frames) -> dict[str, float]:
        return box_metrics(frames, len(self.spec.classes))

    def resampler(self, frames: Frames) -> Callable[[Sequence[int]], float]:
        return ap_resampler(frames, len(self.spec.classes), len(self.spec.keypoints))

    def found(self, output: Floats) -> float:
        return float(self._contents(output).scores.max(initial=0))

    def as_label(self, output: Floats, fit: Fit) -> Instances:
        found = self.decode(output, fit)
        found.scores[:], found.keypoints[..., 2] = 1, found.keypoints[..., 2] >= MIN_SCORE
        return found

    def _contents(self, output: Floats) -> Instances:
        return self._in_cells(output, SCORED_FROM)

    def _overlap(self, ours: Instances, theirs: Instances) -> Overlap:
        """Each side's animals against their best match on the other side, weighted by their scores."""
        likeness = self._likeness(ours, theirs) * (1 - abs(ours.scores[:, None] - theirs.scores))
        best = np.concatenate([likeness.max(axis=1, initial=0), likeness.max(axis=0, initial=0)])
        weights = np.concatenate([ours.scores, theirs.scores]) ** 2 / 2
        return float(best @ weights), float(weights.sum())

    def _likeness(self, ours: Instances, theirs: Instances) -> Floats:
        """(n, m) from 0 to 1."""
        return overlaps(ours, theirs)

    def _cells(self, output: Floats) -> tuple[int, ...]:
        """The (..., h, w) grid that `_in_cells` measures on."""
        return output.shape

    def _in_cells(self, output: Floats, min_score: float) -> Instances:
        count = len(self.spec.classes) - 1
        heat = output[:count]
        # The logit of `min_score`, less any rounding. Only the peaks above it are worth a sigmoid.
        least = math.log(max(min_score, 1e-30) / max(1 - min_score, 1e-6)) - 0.1
        highest = np.array([cv2.dilate(layer, _AROUND) for layer in heat])
        peaks = np.flatnonzero(heat >= np.maximum(highest, least))
        scores = sigmoid(heat.take(peaks))
        order = (-scores).argsort(kind="stable")[
            : min(np.count_nonzero(scores >= min_score), _MAX_CANDIDATES)
        ]
        classes, rows, columns = np.unravel_index(peaks[order], heat.shape)
        centres = np.array([columns, rows], np.float32).T + 0.5
        reach = np.exp(np.minimum(output[count : count + 4, rows, columns].T, 8))
        boxes = np.concatenate([centres - reach[:, :2], centres + reach[:, 2:]], axis=1)
        found = Instances(boxes, classes + 1, np.zeros((len(boxes), 0, 3), np.float32), scores[order])
        if len(kept := distinct(found, _SAME_ANIMAL_IOU)) < len(found):
            found, centres = found[kept], centres[kept]
        return self._complete(found, output[count + 4 :], centres)

    def _complete(self, found: Instances, rest: Floats, centres: Floats) -> Instances:
        """Add what the remaining maps hold. `centres` is (n, 2): the middle of each animal's peak cell."""
        return found


def distinct(found: Instances, iou: float) -> list[int]:
    """The rows that overlap no surer box of their class by more than `iou`. The surest must come first."""
    if len(found) < 2:
        return list(range(len(found)))
    boxes = np.concatenate([found.boxes[:, :2], found.sides], axis=1).tolist()
    return list(cv2.dnn.NMSBoxesBatched(boxes, found.scores.tolist(), found.classes.tolist(), 0, iou))


def overlaps(first: Instances, second: Instances) -> Floats:
    """(n, m) IoU of the boxes, and 0 between classes."""
    return np.asarray(box_overlaps(first.boxes, second.boxes) * (first.classes[:, None] == second.classes))


def box_overlaps(first: Floats, second: Floats) -> Floats:
    """(n, m) IoU of (n, 4) and (m, 4) boxes."""
    # With the boxes innermost, NumPy's loops are long.
    ours, theirs = first.T.copy()[:, :, None], second.T.copy()[:, None]
    sides = np.maximum(np.minimum(ours[2:], theirs[2:]) - np.maximum(ours[:2], theirs[:2]), 0)
    shared, own, other = (x * y for x, y in (sides, ours[2:] - ours[:2], theirs[2:] - theirs[:2]))
    return np.asarray(shared / (own + other - shared + 1e-9))


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.maximum(logits, -60))))
