"""The parlour station: one record for each visit of an udder."""

import statistics
from dataclasses import dataclass, field
from itertools import pairwise
from typing import ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field

from edgekit.edge.cameras.feed import Frame
from edgekit.edge.stations.base import Measures, Observation, Presence, Settings, Weather
from edgekit.edge.stations.thermometer import ThermalSettings, Thermometer
from edgekit.tasks import ModelSpec
from edgekit.tasks.segment import Segmentation
from edgekit.thermal.skin import Skin, measure_skin, temperature_humidity_index

# No milking lasts this long, so the camera is looking at something else.
_LONGEST_VISIT_S = 3600
# A living udder's maximum. Outside it the scale is wrong, or the mask is on something else.
_PLAUSIBLE_C = (20, 45)


class UdderSettings(Settings, ThermalSettings):
    task: ClassVar[str] = "segment"

    kind: Literal["udder"]
    # The share of the frame that an udder covers at least.
    min_area: float = Field(0.003, gt=0, lt=1)
    # A shorter sighting is a flicker.
    min_visit_s: float = Field(0.5, ge=0)
    # A stall that is seen empty for this long ends the visit.
    leave_s: float = Field(2, gt=0)

    def start(self, spec: ModelSpec) -> "UdderStation":
        return UdderStation(self)


@dataclass
class _Visit:
    wall: float
    first: float
    last: float
    areas: list[int] = field(default_factory=list)
    skins: list[Skin] = field(default_factory=list)
    air_c: float | None = None
    humidity_percent: float | None = None
    # The time with an udder in view, which two flickers far apart do not have; and with two.
    seen_s: float = 0
    shared_s: float = 0
    # Whether the latest frame was empty.
    away: bool = False

    def measures(self, duration_s: float | None) -> Measures:
        medians = [round(statistics.median(values), 2) for values in zip(*self.skins, strict=True)]
        air, humidity = self.air_c, self.humidity_percent
        return {
            **dict(zip(("temp_max_c", "temp_p95_c", "temp_mean_c"), medians or [None] * 3, strict=True)),
            "air_c": air,
            "humidity_percent": humidity,
            "thi": None
            if air is None or humidity is None
            else round(temperature_humidity_index(air, humidity), 2),
            "area_px": statistics.median_low(self.areas) if self.areas else 0,
            "duration_s": duration_s,
            "frames": len(self.areas),
        }


class UdderStation:
    def __init__(self, settings: UdderSettings) -> None:
        self._settings, self._thermometer = settings, Thermometer(settings)
        self._visit: _Visit | None = None

    def weather(self, reading: Weather | None) -> None:
        self._thermometer.weather(reading)

    def frame(self, frame: Frame, result: Segmentation) -> list[Observation]:
        least_px = self._settings.min_area * frame.fit.camera[0] * frame.fit.camera[1]
        present = result.area_px >= least_px
        if frame.image is not None:
            still, fault = _Visit(frame.wall, frame.time, frame.time), None
            if present:
                self._measure(still, frame, result)
                fault = "merged" if _shows_two(result, least_px) else None
            measures = still.measures(None)
            fault = (fault or _implausible(measures)) if present else "no_udder"
            return [Observation(frame.wall, measures, fault, frame.image)]

        if self._visit and not present:
            self._visit.away = True
        closed = self.tick(frame.time)
        if present:
            visit = self._visit = self._visit or _Visit(frame.wall, frame.time, frame.time)
            self._measure(visit, frame, result)
            step = 0 if visit.away else frame.time - visit.last
            visit.seen_s += step
            visit.shared_s += step if _shows_two(result, least_px) else 0
            visit.last, visit.away = frame.time, False
        return closed

    def tick(self, now: float) -> list[Observation]:
        visit = self._visit
        if visit and visit.away and now - visit.last >= self._settings.leave_s:
            return self._close(None)
        if visit and now - visit.first > _LONGEST_VISIT_S:
            return self._close("too_long")
        return []

    def gap(self) -> list[Observation]:
        return self._close("camera_lost")

    def end(self) -> list[Observation]:
        return self._close(None)

    def _measure(self, visit: _Visit, frame: Frame, result: Segmentation) -> None:
        thermometer = self._thermometer
        visit.areas.append(result.area_px)
        visit.air_c, visit.humidity_percent = thermometer.air_c, thermometer.humidity_percent
        if frame.thermal and (calibration := thermometer.calibration(frame.thermal.calibration)):
            skin = measure_skin(frame.thermal.counts, calibration, result.mask)
            visit.skins += [skin] if skin else []

    def _close(self, fault: str | None) -> list[Observation]:
        visit, self._visit = self._visit, None
        if visit is None or visit.seen_s < self._settings.min_visit_s:
            return []
        measures = visit.measures(round(visit.last - visit.first, 3))
        alone = visit.shared_s <= self._settings.min_visit_s
        fault = fault or (_implausible(measures) if alone else "merged")
        return [Observation(visit.wall, measures, fault, presence=Presence(visit.first, visit.last, alone))]


def _implausible(measures: Measures) -> str | None:
    hottest = measures["temp_max_c"]
    if isinstance(hottest, float) and not _PLAUSIBLE_C[0] <= hottest <= _PLAUSIBLE_C[1]:
        return "implausible_temperature"
    return None


def _shows_two(result: Segmentation, least_px: float) -> bool:
    """Whether two udders are in view. A leg or a pipe also splits one, but by less than its width."""
    across, down = result.fit.pixels_per_cell(result.logits.shape)
    stats = cv2.connectedComponentsWithStats((result.logits.max(axis=0) > 0).view(np.uint8))[2]
    spans = sorted(
        (x, x + width) for x, _, width, _, area in stats[1:].tolist() if area * across * down >= least_px
    )
    widest = max((right - left for left, right in spans), default=0)
    return any(later[0] - earlier[1] > widest for earlier, later in pairwise(spans))
