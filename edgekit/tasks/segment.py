"""Semantic segmentation.

A model gives (K - 1, h, w) float32 logits over its whole input, one map for each class after the
background, whose logit is 0.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from edgekit.arrays import Bytes, Floats
from edgekit.tasks.prepare import Fit

# The metric that chooses checkpoints and gates an export.
HEADLINE = "iou"

# (K, K) int64 pixel counts; rows are the labels, columns the predictions.
Confusion = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Segmentation:
    """One frame's result, in the camera's own pixels."""

    logits: Floats
    fit: Fit

    @cached_property
    def mask(self) -> Bytes:
        """(H, W) uint8 class indices; 0 is the background."""
        mask = np.zeros(self.fit.camera[::-1], np.uint8)
        left, top, patch = self._patch
        mask[top : top + patch.shape[0], left : left + patch.shape[1]] = patch
        return mask

    @property
    def area_px(self) -> int:
        """How many pixels are not background."""
        return int(np.count_nonzero(self._patch[2]))

    @cached_property
    def _patch(self) -> tuple[int, int, Bytes]:
        """The left, top and class indices of the box around the foreground. Only that box is upsampled."""
        _, rows, columns = self.logits.shape
        x, y, width, height = cv2.boundingRect((self.logits.max(axis=0) > 0).view(np.uint8))
        camera, scaled, canvas = self.fit.camera, self.fit.scaled, self.fit.canvas
        # Logit cells per camera pixel.
        step_x = columns / canvas[0] * scaled[0] / camera[0]
        step_y = rows / canvas[1] * scaled[1] / camera[1]
        left, right = max(0, int((x - 1) / step_x)), min(camera[0], math.ceil((x + width + 1) / step_x))
        top, bottom = max(0, int((y - 1) / step_y)), min(camera[1], math.ceil((y + height + 1) / step_y))
        if not width or left >= right or top >= bottom:
            return 0, 0, np.zeros((0, 0), np.uint8)

        to_cells = np.array(
            [[step_x, 0, (left + 0.5) * step_x - 0.5], [0, step_y, (top + 0.5) * step_y - 0.5]]
        )
        size, flags = (right - left, bottom - top), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        maps = [
            cv2.warpAffine(logits, to_cells, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
            for logits in self.logits
        ]
        if len(maps) == 1:
            return left, top, (maps[0] > 0).view(np.uint8)
        return left, top, np.argmax([np.zeros_like(maps[0]), *maps], axis=0).astype(np.uint8)


def compare(result: Segmentation, label: Bytes) -> Confusion:
    """Count one frame's pixels against its (H, W) label. Ignored pixels lie outside the counted range."""
    classes = len(result.logits) + 1
    # calcHist counts in float32, which is exact up to 2**24 pixels.
    rows = max(1, 2**24 // label.shape[1])
    bands = ([label[top : top + rows], result.mask[top : top + rows]] for top in range(0, len(label), rows))
    counts = [cv2.calcHist(band, [0, 1], None, [classes] * 2, [0, classes] * 2) for band in bands]
    return np.asarray(np.sum(counts, axis=0, dtype=np.int64))


def score(frames: Sequence[Confusion] | Confusion) -> dict[str, float]:
    """Metrics from 0 to 1 over the frames' confusion matrices.

    `iou` and `dice` are of the foreground classes, per image, then averaged; a frame that is rightly
    empty scores 1. `miou` is per class over all pixels, the background included, then averaged.
    """
    counts = np.asarray(frames)
    hits = np.diagonal(counts, axis1=1, axis2=2)
    unions = counts.sum(axis=1) + counts.sum(axis=2) - hits
    present = unions[:, 1:] > 0
    class_iou = hits[:, 1:] / np.maximum(unions[:, 1:], 1)

    def per_image(values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.where(present.any(axis=1), values.sum(axis=1) / np.maximum(present.sum(axis=1), 1), 1.0)

    iou, dice = per_image(class_iou), per_image(2 * class_iou / (1 + class_iou))
    seen = unions.sum(axis=0) > 0
    return {
        "iou": float(iou.mean()),
        "iou_std": float(iou.std()),
        "dice": float(dice.mean()),
        "dice_std": float(dice.std()),
        "miou": float((hits.sum(axis=0)[seen] / unions.sum(axis=0)[seen]).mean()) if seen.any() else 1.0,
    }


def agreement(logits: Floats, reference: Floats) -> float:
    """The IoU of two outputs' foreground probabilities: 1 when equal, and 0 for a broken output.

    Correct back ends differ in their logits where the class is not in doubt; probabilities hide that.
    """
    if logits.shape != reference.shape or not np.isfinite(logits).all():
        return 0.0
    ours, theirs = _probabilities(logits), _probabilities(reference)
    slack = 0.001 * ours[0].size  # two empty masks agree
    return float((np.minimum(ours, theirs).sum() + slack) / (np.maximum(ours, theirs).sum() + slack))


def _probabilities(logits: Floats) -> Floats:
    odds = np.exp(np.minimum(logits, 60))
    return np.asarray(odds / (1 + odds.sum(axis=0)))
