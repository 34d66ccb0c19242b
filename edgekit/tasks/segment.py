"""Semantic segmentation.

A model gives (K - 1, h, w) float32 logits over its whole input, one map for each class after the
background, whose logit is 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edgekit.arrays import Bytes, Floats
from edgekit.datasets import Label
from edgekit.tasks.base import Overlap, Task
from edgekit.tasks.prepare import Fit

# (K, K) int64 pixel counts; rows are the labels, columns the predictions.
Confusion = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Segmentation:
    """One frame's result, in the camera's own pixels."""

    logits: Floats
    fit: Fit

    def __bool__(self) -> bool:
        """Whether it shows an animal, as for Instances. It needs no mask."""
        return bool(self.logits.max() > 0)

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

    def outlines(self, index: int) -> Sequence[NDArray[Any]]:
        """The (n, 1, 2) corners of each region of one class."""
        left, top, patch = self._patch
        mask = patch if len(self.logits) == 1 else (patch == index).view(np.uint8)
        return cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))[0]

    @cached_property
    def _patch(self) -> tuple[int, int, Bytes]:
        """The left, top and class indices of the box around the foreground. Only that box is upsampled."""
        x, y, width, height = cv2.boundingRect((self.logits.max(axis=0) > 0).view(np.uint8))
        across, down = self.fit.pixels_per_cell(self.logits.shape)
        (column, left), (row, top) = _aligned(x - 1, across), _aligned(y - 1, down)
        cells = self.logits[:, row : y + height + 1, column : x + width + 1]
        right, bottom = self.fit.camera
        if (
            not width
            or left >= right
            or top >= bottom
            or min(cells.shape[1] * down, cells.shape[2] * across) < 1
        ):
            return 0, 0, np.zeros((0, 0), np.uint8)
        maps = [cv2.resize(each, None, fx=across, fy=down)[: bottom - top, : right - left] for each in cells]
        if len(maps) == 1:
            return left, top, (maps[0] > 0).view(np.uint8)
        return left, top, np.argmax([np.zeros_like(maps[0]), *maps], axis=0).astype(np.uint8)


def _aligned(cell: int, pixels_per_cell: float) -> tuple[int, int]:
    """Where resizing can start: the last cell up to this one that begins with a pixel, and that pixel."""
    while cell > 0 and abs(cell * pixels_per_cell - round(cell * pixels_per_cell)) > 0.03:
        cell -= 1
    return max(cell, 0), round(max(cell, 0) * pixels_per_cell)


class Segment(Task):
    headline = "iou"
    min_agreement, close_agreement = 0.9, 0.97

    @property
    def maps(self) -> int:
        return len(self.spec.classes) - 1

    def decode(self, output: Floats, fit: Fit, min_score: float = 0) -> Segmentation:
        return Segmentation(self._logits(output), fit)

    def compare(self, output: Floats, fit: Fit, label: Label) -> Confusion:
        """Ignored pixels lie outside the counted range."""
        assert isinstance(label, np.ndarray)
        mask, classes = self.decode(output, fit).mask, len(self.spec.classes)
        # calcHist counts in float32, which is exact up to 2**24 pixels.
        rows = max(1, 2**24 // label.shape[1])
        bands = ([label[top : top + rows], mask[top : top + rows]] for top in range(0, len(label), rows))
        counts = [cv2.calcHist(band, [0, 1], None, [classes] * 2, [0, classes] * 2) for band in bands]
        return np.asarray(np.sum(counts, axis=0, dtype=np.int64))

    def score(self, frames: Sequence[Confusion]) -> dict[str, float]:
        """`iou` and `dice` are of the foreground, per image. The rest are per class, over all pixels."""
        counts = np.asarray(frames)
        hits = np.diagonal(counts, axis1=1, axis2=2)
        predicted, labelled = counts.sum(axis=1), counts.sum(axis=2)
        unions = predicted + labelled - hits

        def per_class(totals: NDArray[Any]) -> float:
            """The mean over the classes for which it is defined."""
            total = totals.sum(axis=0)
            return float((hits.sum(axis=0)[total > 0] / total[total > 0]).mean()) if total.any() else 1.0

        iou, dice = _per_image(counts)
        return {
            "iou": float(iou.mean()),
            "iou_std": float(iou.std()),
            "dice": float(dice.mean()),
            "dice_std": float(dice.std()),
            "miou": per_class(unions),
            "aacc": float(hits.sum() / max(counts.sum(), 1)),
            "mprecision": per_class(predicted),
            # Papers report each of these under both names.
            **dict.fromkeys(("mdice", "mfscore"), per_class((predicted + labelled) / 2)),
            **dict.fromkeys(("macc", "mrecall"), per_class(labelled)),
        }

    def resampler(self, frames: Sequence[Confusion]) -> Callable[[Sequence[int]], float]:
        iou = _per_image(np.asarray(frames))[0]
        return lambda draw: float(iou.take(draw).mean())

    def as_label(self, output: Floats, fit: Fit) -> Bytes:
        return self.decode(output, fit).mask

    def found(self, output: Floats) -> float:
        return float(self._contents(output).sum())

    def _contents(self, output: Floats) -> Floats:
        """The foreground probabilities, which hide differences where the class is not in doubt."""
        odds = np.exp(np.minimum(self._logits(output), 60))
        return np.asarray(odds / (1 + odds.sum(axis=0)))

    def _overlap(self, ours: Floats, theirs: Floats) -> Overlap:
        unit = 0.1 * ours[0].size
        return float(np.minimum(ours, theirs).sum() / unit), float(np.maximum(ours, theirs).sum() / unit)

    def _logits(self, output: Floats) -> Floats:
        return output


def _per_image(counts: Confusion) -> NDArray[np.float64]:
    """(2, n) foreground IoU and Dice, from (n, K, K) counts. A frame that is rightly empty scores 1."""
    hits = np.diagonal(counts, axis1=1, axis2=2)[:, 1:]
    unions = (counts.sum(axis=1) + counts.sum(axis=2))[:, 1:] - hits
    iou, present = hits / np.maximum(unions, 1), np.count_nonzero(unions, axis=1)
    return np.where(present, np.sum([iou, 2 * iou / (1 + iou)], axis=2) / np.maximum(present, 1), 1.0)
