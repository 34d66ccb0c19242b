"""Side-view masks to measures. Edges lie where the logits cross zero, which is finer than their cells."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from edgekit.arrays import Floats
from edgekit.gait.travel import STRIDES, Series, Travel, amplitude, median, reported

# Pieces nearer than this share of the frame's height are one animal behind a post or a rail.
_GAP = 0.06
# The body ends where its top falls below this share of its height, whatever legs and tail do.
_BODY = 0.7
# From the rear, as shares of the length: hip to withers, and the top of the head.
_BACK, _HEAD = np.linspace(0.1, 0.6, 24), np.linspace(0.8, 0.92, 8)
# Least squares for the rise of a parabola over its chord.
_RISE = -np.linalg.pinv(np.vander(np.linspace(-1, 1, len(_BACK)), 3))[0]
_BLANK = -1e3
_KEYS = (
    "speed_m_s",
    "speed_lengths_s",
    "back_arch_ratio",
    "head_bob_ratio",
    "length_m",
    "height_m",
    "area_m2",
)
_UNMEASURED = dict.fromkeys((*_KEYS, "length_px", "height_px", "area_px"), np.nan)


@dataclass(frozen=True, slots=True)
class Silhouette:
    """In the camera's pixels."""

    left: float
    top: float
    right: float
    bottom: float
    area: float
    # The x of its centre of area.
    middle: float
    # (n,): its upper edge, from left to right.
    xs: Series
    ys: Series

    def profile(self, heading: int) -> tuple[float, float, float, float]:
        """Its length from rump to nose, its back's height and arch, and the y of its head."""
        body = self.xs[self.ys <= self.bottom - _BODY * (self.bottom - self.top)]
        # An edge lies half a column beyond the last one's centre.
        half = heading * (self.xs[1] - self.xs[0]) / 2 if len(self.xs) > 1 else 0
        rump, nose = (body[0] - half, self.right) if heading > 0 else (body[-1] - half, self.left)
        back, head = (np.interp(rump + part * (nose - rump), self.xs, self.ys) for part in (_BACK, _HEAD))
        length = abs(nose - rump)
        return length, self.bottom - back.min(), -_RISE @ back / (np.ptp(_BACK) * length), head.mean()


def find_silhouettes(logits: Floats, cell: tuple[float, float], min_height: float) -> list[Silhouette]:
    """`logits` is (h, w) and positive on animals. `cell` is the width and height of one in pixels."""
    mask = (logits > 0).view(np.uint8)
    reach, found = 1 + round(_GAP * len(mask)), []
    joined = cv2.dilate(mask, np.ones((reach, reach), np.uint8))
    for outline in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        if height * cell[1] < min_height:
            continue
        # Other animals are blanked, and a border gives every edge two sides.
        filled = cv2.fillPoly(np.zeros((height, width), np.uint8), [outline], (1,), offset=(-x, -y))
        own: Any = np.full((height, width), _BLANK, np.float32)
        cv2.copyTo(logits[y : y + height, x : x + width], filled, own)
        own = cv2.copyMakeBorder(own, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(_BLANK,))
        inside = own > 0
        weights = inside.sum(axis=0)
        columns = weights.nonzero()[0]
        rows, xs = inside.argmax(axis=0)[columns], (columns + x - 0.5) * cell[0]
        ys = (y + rows - 1.5 + _crossing(own[rows - 1, columns], own[rows, columns])) * cell[1]
        across, down = own.max(axis=0), own.max(axis=1)
        first, last, lowest = columns[0], columns[-1], (down > 0).nonzero()[0][-1]
        outer = np.array([across[first - 1], across[last + 1], down[lowest + 1]])
        before, after, below = _crossing(
            outer, np.array([across[first], across[last], down[lowest]])
        ).tolist()
        left, right = (x + first - 1.5 + before) * cell[0], (x + last + 0.5 - after) * cell[0]
        bottom = (y + lowest + 0.5 - below) * cell[1]
        area, middle = weights.sum() * cell[0] * cell[1], xs @ weights[columns] / weights.sum()
        found.append(Silhouette(left, ys.min(), right, bottom, area, middle, xs, ys))
    return found


def _crossing(outside: Any, inside: Any) -> Any:
    """Where the logits cross zero between neighbouring cells, as a share of the way from the outer one."""
    # Beside a blank there is no slope to go by, and the edge is the cell's own.
    return np.where(outside > _BLANK, outside / (outside - inside), 0.5)


def measure(
    times: Series, shapes: list[Silhouette], px_per_m: float | None, running: float
) -> tuple[dict[str, Any], str | None]:
    """Medians over the passage, and why it is not a steady walk."""
    if not shapes:
        return {"direction": None, "frames": 0, **reported(_UNMEASURED)}, "too_few_frames"
    middles = np.array([shape.middle for shape in shapes])
    travel = Travel.of(times, middles, median([shape.right - shape.left for shape in shapes]), running)
    # Only its travel says which end is the head.
    profiles = np.array(
        [shape.profile(travel.heading) if travel.heading else [np.nan] * 4 for shape in shapes]
    )
    length, height, arch, _ = np.median(profiles, axis=0)
    area, scale = median([shape.area for shape in shapes]), px_per_m or np.nan
    values = {
        "speed_m_s": travel.speed / scale,
        "speed_lengths_s": travel.speed / length,
        "back_arch_ratio": arch,
        "head_bob_ratio": amplitude(middles / length, profiles[:, 3] / length, STRIDES),
        "length_m": length / scale,
        "height_m": height / scale,
        "area_m2": area / scale**2,
        "length_px": length,
        "height_px": height,
        "area_px": area,
    }
    direction = {1: "right", -1: "left"}.get(travel.heading)
    return {"direction": direction, "frames": len(times), **reported(values)}, travel.fault
