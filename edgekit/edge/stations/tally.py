"""One interval at pasture: sums for each track, and the measures that follow from them."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgekit.edge.stations.base import Measures
from edgekit.edge.stations.geometry import Ground, Points, crossings, inside
from edgekit.edge.stations.pedometer import Sample


@dataclass(frozen=True)
class Marks:
    """What the site file marks on the picture."""

    ground: Ground | None
    zones: dict[str, Points]
    lines: dict[str, Points]

    def metres(self, pixels: Points) -> Points:
        return self.ground.metres(pixels) if self.ground else np.full_like(pixels, np.nan)


class Tally:
    def __init__(self, marks: Marks) -> None:
        self._marks = marks
        self.observed_s, self._visible_max = 0.0, 0
        self._ways = [f"line_{name}_{way}" for name in marks.lines for way in ("in", "out")]
        # Seconds seen, seconds moving, metres, seconds in each zone, and crossings each way of each line.
        self._nothing = np.zeros(3 + len(marks.zones) + len(self._ways))
        self._sums: dict[int, NDArray[np.float64]] = defaultdict(self._nothing.copy)
        self._feet: dict[int, Points] = {}

    def count(self, visible: int, seconds: float) -> None:
        self.observed_s += seconds
        self._visible_max = max(self._visible_max, visible)

    def add(self, sample: Sample) -> None:
        marks = self._marks
        metres = np.hypot(*(marks.metres(sample.feet) - marks.metres(sample.starts)).T)
        columns = [sample.seen_s, sample.moving_s, metres]
        columns += [sample.seen_s * inside(sample.feet, corners) for corners in marks.zones.values()]
        for ends in marks.lines.values():
            crossed = crossings(sample.starts, sample.feet, ends)
            columns += [1.0 * (crossed > 0), 1.0 * (crossed < 0)]
        for track, sums, feet in zip(sample.ids, np.column_stack(columns), sample.feet, strict=True):
            self._sums[track] += sums
            self._feet[track] = feet

    def longest(self, least_s: float) -> list[int]:
        """The tracks that were seen for `least_s`, the longest first."""
        seen_s = {track: sums[0] for track, sums in self._sums.items() if sums[0] >= least_s}
        return sorted(seen_s, key=lambda track: -seen_s[track])

    def herd(self) -> Measures:
        sums = np.nansum([self._nothing, *self._sums.values()], axis=0)
        if not self._marks.ground:
            sums[2] = np.nan
        return {
            "observed_s": _rounded(self.observed_s),
            "visible_mean": _rounded(sums[0] / self.observed_s),
            "visible_max": self._visible_max,
            **self._movement(sums, "mean", self.observed_s),
        }

    def track(self, track: int) -> Measures:
        sums, feet = self._sums[track], self._feet[track]
        x_m, y_m = self._marks.metres(feet[None])[0]
        return {
            "track": track,
            "seen_s": _rounded(sums[0]),
            "x_px": round(feet[0]),
            "y_px": round(feet[1]),
            "x_m": _rounded(x_m),
            "y_m": _rounded(y_m),
            **self._movement(sums, "s", 1),
        }

    def _movement(self, sums: NDArray[np.float64], zone_unit: str, per_s: float) -> Measures:
        zones = self._marks.zones
        (seen_s, moving_s, metres), zone_s, crossed = np.split(sums, [3, 3 + len(zones)])
        return {
            "distance_m": _rounded(metres),
            # A step may have begun in the interval before.
            "activity": _rounded(min(1, moving_s / seen_s)) if seen_s else None,
            **{
                f"zone_{name}_{zone_unit}": _rounded(s / per_s) for name, s in zip(zones, zone_s, strict=True)
            },
            **dict(zip(self._ways, map(int, crossed), strict=True)),
        }


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 2)
