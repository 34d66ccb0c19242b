"""Pose: detection, with keypoints for each animal.

After the detection maps, a model gives x and y for each keypoint, from each cell's centre and in units of
the box's longer side, and then a logit map for each keypoint. The offsets say which animal a point belongs
to; the logit maps say exactly where it is.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.arrays import Floats
from edgekit.datasets import Instances
from edgekit.tasks.base import MIN_SCORE
from edgekit.tasks.coco_metrics import OKS_SIGMA, Frames, keypoint_metrics
from edgekit.tasks.detect import Detect, overlaps, sigmoid

# A keypoint is correct within this share of the labelled box's longer side.
PCK_RADIUS = 0.1
# How far from its offset, in the same unit, a keypoint's peak is looked for.
_SEARCH = 0.12
# The floor keeps a hidden point at its offset. So no peak can win from further than this many searches.
_FLOOR, _FURTHEST = 0.02, 3
_MATCH_IOU = 0.3
_NEIGHBOURS = np.array([-1, 0, 1])


class Pose(Detect):
    headline = "oks_map"
    close_agreement = 0.96

    @property
    def maps(self) -> int:
        return super().maps + 3 * len(self.spec.keypoints)

    def score(self, frames: Frames) -> dict[str, float]:
        distances, sides = _errors(frames)
        labelled = ~np.isnan(distances)
        similarity = np.where(labelled, _similarity(distances, sides), 0).sum(axis=1) / labelled.sum(axis=1)
        correct = _is_correct(distances, sides)
        boxes = super().score(frames)
        return {
            **keypoint_metrics(frames, len(self.spec.classes), len(self.spec.keypoints)),
            "oks": float(similarity.sum() / max(len(similarity), 1)),
            "pck": float(correct.sum() / max(labelled.sum(), 1)),
            **{key: boxes[key] for key in ("map", "map50")},
        }

    def details(self, frames: Frames) -> dict[str, Any]:
        distances, sides = _errors(frames)
        correct = _is_correct(distances, sides)

        def mean(values: Any) -> float | None:
            return float(values.mean()) if values.size else None

        keypoints = {
            name: {"pck": mean(hits[~np.isnan(errors)]), "distance_px": mean(errors[np.isfinite(errors)])}
            for name, errors, hits in zip(self.spec.keypoints, distances.T, correct.T, strict=True)
        }
        return {"distance_px": mean(distances[np.isfinite(distances)]), "keypoints": keypoints}

    def _likeness(self, ours: Instances, theirs: Instances) -> Floats:
        distances = np.linalg.norm(ours.keypoints[:, None, :, :2] - theirs.keypoints[..., :2], axis=3)
        return np.asarray(overlaps(ours, theirs) * _similarity(distances, theirs.sides).mean(axis=2))

    def _complete(self, found: Instances, rest: Floats, centres: Floats) -> Instances:
        count = len(self.spec.keypoints)
        keypoints = np.empty((len(found), count, 3), np.float32)
        for points, centre, side in zip(keypoints, centres, found.sides.max(axis=1), strict=True):
            guesses = centre + side * rest[: 2 * count, int(centre[1]), int(centre[0])].reshape(count, 2)
            points[:] = _peaks_near(rest[2 * count :], guesses, max(_SEARCH * float(side), 1))
        return replace(found, keypoints=keypoints)


def _peaks_near(logits: Floats, guesses: Floats, search: float) -> Floats:
    """(K, 3) x, y and confidence, from (K, h, w) maps. A peak counts for less the further from its guess."""
    count, rows, columns = logits.shape
    each, reach = np.arange(count), math.ceil(min(rows + columns, _FURTHEST * search))
    width, height = min(2 * reach + 1, columns), min(2 * reach + 1, rows)
    # fmin and fmax pass over a NaN.
    corners = np.fmax(np.fmin(guesses - reach, (columns - width, rows - height)), 0).astype(np.intp)
    heat = sigmoid(
        np.array(
            [
                layer[y : y + height, x : x + width]
                for layer, (x, y) in zip(logits, corners.tolist(), strict=True)
            ]
        )
    )
    starts = (corners + 0.5 - guesses).astype(np.float32)[..., None]
    nearness = np.exp(-0.5 * ((starts + np.arange(max(width, height), dtype=np.float32)) / search) ** 2)
    belief = (heat + _FLOOR) * nearness[:, 1, :height, None] * nearness[:, 0, None, :width]
    row, column = np.divmod(belief.reshape(count, -1).argmax(axis=1), width)
    # (K, 2, 3): the columns and the rows about each peak.
    about = (corners + np.array([column, row]).T)[..., None] + _NEIGHBOURS
    about = np.minimum(np.maximum(about, 0), [[columns - 1], [rows - 1]])
    # Squared, a peak one cell wide fits these nine cells, so their centroid is unbiased.
    weights = sigmoid(logits[each[:, None, None], about[:, 1, :, None], about[:, 0, None]]) ** 2 + 1e-12
    x, y = (weights.sum(axis=1) * about[:, 0]).sum(axis=1), (weights.sum(axis=2) * about[:, 1]).sum(axis=1)
    total = weights.sum(axis=(1, 2))
    return np.array([x / total + 0.5, y / total + 0.5, heat[each, row, column]], np.float32).T


def _is_correct(distances: Floats, sides: Floats) -> NDArray[np.bool_]:
    return np.asarray(distances <= PCK_RADIUS * sides.max(axis=1, keepdims=True))


def _similarity(distances: Floats, sides: Floats) -> Floats:
    """COCO's keypoint similarity, for (..., n, K) distances on animals with (n, 2) sides."""
    return np.asarray(
        np.exp(-(distances**2) / (2 * (2 * OKS_SIGMA) ** 2 * sides.prod(axis=1, keepdims=True) + 1e-9))
    )


def _errors(frames: Frames) -> tuple[Floats, Floats]:
    """For every labelled animal, its (K,) keypoints' distances from their predictions, and its box's sides.

    A point that is not labelled has NaN. Those of an animal that was not found have infinity.
    """
    distances, sides = [], []
    for predicted, label in frames:
        sure = predicted[predicted.scores >= MIN_SCORE]
        truth = label[(label.scores > 0) & label.keypoints[..., 2].any(axis=1)]
        errors, overlap = np.full(truth.keypoints.shape[:2], np.inf), overlaps(sure, truth)
        while overlap.max(initial=0) >= _MATCH_IOU:
            ours, theirs = np.unravel_index(overlap.argmax(), overlap.shape)
            errors[theirs] = np.linalg.norm(
                sure.keypoints[ours, :, :2] - truth.keypoints[theirs, :, :2], axis=1
            )
            overlap[ours], overlap[:, theirs] = 0, 0
        distances.append(np.where(truth.keypoints[..., 2] > 0, errors, np.nan))
        sides.append(truth.sides)
    return np.concatenate(distances), np.concatenate(sides)
