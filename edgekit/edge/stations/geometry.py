"""Ground positions, zones and lines. Points are (n, 2) arrays of x and y."""

from collections.abc import Sequence
from itertools import combinations
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Point: TypeAlias = tuple[float, float]
Points: TypeAlias = NDArray[np.float64]

# Towards the horizon a pixel is many metres. Ground this much further off than any marked point is unknown.
_FURTHEST = 3
# As shares of the marked area: how far a point may miss the fit, and must stand off a line through others.
_MAX_MISS, _MIN_SPREAD = 0.05, 0.01


class Ground:
    """Flat ground through an undistorted lens: a homography from pixels to metres."""

    def __init__(self, pixels: Sequence[Point], metres: Sequence[Point]) -> None:
        """Raises ValueError, with the cure."""
        seen, surveyed = np.array(pixels, float), np.array(metres, float)
        # OpenCV fits in single precision, which map coordinates exceed.
        self._origin = surveyed.mean(axis=0)
        fours = map(list, combinations(range(len(seen)), 4))
        spread = any(_spread(seen[rows]) and _spread(surveyed[rows]) for rows in fours)
        matrix = cv2.findHomography(seen, surveyed - self._origin)[0] if spread else None
        if matrix is None:
            raise ValueError(
                "the points lie in a line; mark four of which no three do, such as a pen's corners"
            )
        nearness = seen @ matrix[2, :2] + matrix[2, 2]
        if nearness.min() * nearness.max() <= 0:
            raise ValueError("no camera sees the points so; check that each pixel has its own metres")
        self._matrix = matrix / nearness[np.argmin(abs(nearness))]
        miss = np.linalg.norm(self.metres(seen) - surveyed, axis=1)
        if miss.max() > _MAX_MISS * np.ptp(surveyed, axis=0).max():
            raise ValueError(f"the points miss flat ground by up to {miss.max():.1f} m; measure them again")

    def metres(self, pixels: Points) -> Points:
        """NaN near the horizon and above it."""
        mapped = pixels @ self._matrix[:, :2].T + self._matrix[:, 2]
        nearness = np.where(mapped[:, 2:] * _FURTHEST > 1, mapped[:, 2:], np.nan)
        return np.asarray(mapped[:, :2] / nearness + self._origin)


def inside(points: Points, polygon: Points) -> NDArray[np.bool_]:
    """(n,) for a polygon of (k, 2) corners in order."""
    contour = polygon.astype(np.float32)
    return np.array([cv2.pointPolygonTest(contour, point, False) >= 0 for point in points.tolist()], bool)


def crossings(starts: Points, ends: Points, line: Points) -> NDArray[np.int64]:
    """(n,) 1 for a step rightwards over a (2, 2) line that is drawn up the picture, -1 back, else 0."""
    along, step = line[1] - line[0], ends - starts
    before, after = (_cross(along, points - line[0]) > 0 for points in (starts, ends))
    within = _cross(step, line[0] - starts) * _cross(step, line[1] - starts) <= 0
    return np.asarray((after.astype(np.int64) - before) * within)


def _cross(first: Points, second: Points) -> Points:
    return np.asarray(first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0])


def _spread(four: Points) -> bool:
    least = _MIN_SPREAD * np.ptp(four, axis=0).prod()
    return all(abs(_cross(b - a, c - a)) > least for a, b, c in combinations(four, 3))
