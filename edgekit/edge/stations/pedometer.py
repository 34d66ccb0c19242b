"""From tracked boxes to the steps that the animals really took."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgekit.arrays import Floats
from edgekit.edge.stations.geometry import Points

# Boxes are averaged over this long, so that the frame rate does not matter.
SAMPLE_S = 0.4
# A box has moved once it has shifted by this share of its size. Less is the detector's jitter.
_JITTER = 0.25
# An animal that is already walking is believed sooner, so that its turns are not cut.
_JITTER_WALKING = 0.05
# Steps that follow each other within this are one walk.
_WALK_S = 1.1


@dataclass(frozen=True)
class Sample:
    """The n tracks that were seen during one SAMPLE_S."""

    ids: list[int]
    # (n,) seconds in view, and seconds of walking that ended here.
    seen_s: NDArray[np.float64]
    moving_s: NDArray[np.float64]
    # (n, 2) pixels: where each stands, and where its step began. They are equal if it took none.
    feet: Points
    starts: Points


def feet_of(boxes: NDArray[np.floating]) -> Points:
    """The middle of each box's bottom edge."""
    return np.column_stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]]).astype(float)


class Pedometer:
    def __init__(self) -> None:
        self._frames: list[tuple[NDArray[np.int64], Floats, float]] = []
        # Each track's box at its last step, and the seconds for which it has been seen since.
        self._anchors: dict[int, list[float]] = {}

    def add(self, ids: NDArray[np.int64], boxes: Floats, seconds: float) -> None:
        """One frame's tracks, and the time that the frame stands for."""
        self._frames.append((ids, boxes, seconds))

    def sample(self, alive: set[int]) -> Sample | None:
        """Sum up the frames since the last call, and forget the tracks that are not `alive`."""
        if not self._frames:
            return None
        frame_ids, frame_boxes, seconds = zip(*self._frames, strict=True)
        self._frames = []
        tracks, rows, counts = np.unique(np.concatenate(frame_ids), return_inverse=True, return_counts=True)
        ids: list[int] = tracks.tolist()
        seen_s = np.bincount(rows, np.repeat(seconds, list(map(len, frame_ids)))).astype(float)
        boxes = np.column_stack([np.bincount(rows, edge) / counts for edge in np.concatenate(frame_boxes).T])

        here = np.column_stack([boxes, np.full(len(ids), _WALK_S)])
        anchors = np.reshape([self._anchors.get(*pair) for pair in zip(ids, here, strict=True)], (-1, 5))
        anchors[:, 4] += seen_s
        walking = anchors[:, 4] <= _WALK_S
        moved = _shift(anchors[:, :4], boxes) > np.where(walking, _JITTER_WALKING, _JITTER)
        moving_s = np.where(walking, anchors[:, 4], seen_s) * moved
        starts = feet_of(np.where(moved[:, None], anchors[:, :4], boxes))
        anchors[moved, :4], anchors[moved, 4] = boxes[moved], 0
        self._anchors.update(zip(ids, anchors.tolist(), strict=True))
        self._anchors = {track: anchor for track, anchor in self._anchors.items() if track in alive}
        return Sample(ids, seen_s, moving_s, feet_of(boxes), starts)


def _shift(before: NDArray[np.float64], after: NDArray[np.float64]) -> NDArray[np.float64]:
    """In box sizes. Opposite edges must both shift: a raised head, or an animal in front, moves only one."""
    shifts = after - before
    near, far = shifts[:, :2], shifts[:, 2:]
    shared = np.minimum(abs(near), abs(far)) * (near * far > 0)
    size = np.sqrt((before[:, 2:] - before[:, :2]).prod(axis=1))
    return np.asarray(np.hypot(*shared.T) / size)
