"""The pasture station: for each interval, one record of the herd and one of each anonymous track."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, model_validator

from edgekit.datasets import Instances
from edgekit.edge.cameras.feed import Frame
from edgekit.edge.settings import Name, Section
from edgekit.edge.stations.base import Measures, Observation, Settings
from edgekit.edge.stations.geometry import Ground, Point, inside
from edgekit.edge.stations.pedometer import SAMPLE_S, Pedometer, feet_of
from edgekit.edge.stations.tally import Marks, Tally
from edgekit.edge.stations.tracker import Tracker
from edgekit.errors import EdgekitError
from edgekit.tasks import ModelSpec
from edgekit.tasks.base import MIN_SCORE

# A longer wait for a frame is an outage, in which nothing was observed.
_LONGEST_FRAME_S = 5.0
# Frame times are rounded to nanoseconds.
_SLACK_S = 1e-6


def _drawn(points: list[Point]) -> list[Point]:
    corners = np.array(points)
    if np.linalg.matrix_rank(corners - corners[0]) < min(2, len(points) - 1):
        raise ValueError("a line needs two different points, and a zone three that are not in a line")
    if np.ptp(corners, axis=0).max() <= 1:
        raise ValueError("give the points in pixels, not as shares of the picture")
    return points


Zone = Annotated[list[Point], Field(min_length=3, max_length=100), AfterValidator(_drawn)]
Line = Annotated[list[Point], Field(min_length=2, max_length=2), AfterValidator(_drawn)]


class GroundPoint(Section):
    pixel: Point
    metres: Point


class PastureSettings(Settings):
    task: ClassVar[str] = "detect"
    # Doubtful boxes keep tracks alive.
    decode_from: ClassVar[float] = 0.1

    kind: Literal["pasture"]
    # The width and height of the picture on which pixels were marked.
    picture: tuple[Annotated[int, Field(gt=0)], Annotated[int, Field(gt=0)]] | None = None
    ground: Annotated[list[GroundPoint], Field(min_length=4, max_length=16)] | None = None
    zones: dict[Name, Zone] = Field({}, max_length=16)
    lines: dict[Name, Line] = Field({}, max_length=16)
    classes: Annotated[list[str], Field(min_length=1)] | None = None
    every_s: float = Field(300, ge=1, le=3600)
    min_score: float = Field(MIN_SCORE, ge=0.1, lt=1)
    lost_s: float = Field(60, gt=0)
    min_track_s: float = Field(2, ge=0)
    max_tracks: int = Field(100, ge=0, le=1000)

    def marks(self) -> Marks:
        pixels, metres = (
            [mark.pixel for mark in self.ground or ()],
            [mark.metres for mark in self.ground or ()],
        )
        return Marks(
            Ground(pixels, metres) if self.ground else None,
            {name: np.array(corners) for name, corners in self.zones.items()},
            {name: np.array(ends) for name, ends in self.lines.items()},
        )

    @model_validator(mode="after")
    def _marks_make_sense(self) -> "PastureSettings":
        if (self.ground or self.zones or self.lines) and not self.picture:
            raise ValueError("add picture: [WIDTH, HEIGHT], the size of the picture that you marked")
        try:
            self.marks()
        except ValueError as error:
            raise ValueError(f"ground: {error}") from None
        return self

    def start(self, spec: ModelSpec) -> "PastureStation":
        if unknown := set(self.classes or ()) - set(spec.classes[1:]):
            raise EdgekitError(
                f"station.classes: the model has no {min(unknown)}. Use {', '.join(spec.classes[1:])}."
            )
        return PastureStation(self, np.isin(spec.classes, self.classes or spec.classes))


@dataclass
class _Interval:
    wall: float
    first: float
    tally: Tally
    # Whether a frame had another shape than the marked picture.
    reshaped: bool = False


class PastureStation:
    def __init__(self, settings: PastureSettings, counted: NDArray[np.bool_]) -> None:
        """`counted` says of each of the model's classes whether it is of the herd."""
        self._settings, self._counted, self._marks = settings, counted, settings.marks()
        self._tracker, self._pedometer = Tracker(settings.min_score, settings.lost_s), Pedometer()
        self._interval: _Interval | None = None
        self._picture = settings.picture
        self._last = self._sampled = -math.inf
        self._lost = True

    def frame(self, frame: Frame, result: Instances) -> list[Observation]:
        if self._settings.classes:
            result = result[self._counted[result.classes]]
        # All pixels are the marked picture's, so that the stream's size may change.
        self._picture = self._picture or frame.fit.camera
        if frame.fit.camera != self._picture:
            result = result.scaled(*np.divide(self._picture, frame.fit.camera))
        if frame.image is not None:
            return [self._still(frame, result)]

        # A frame stands for the time since the one before, which may reach back into the last interval.
        watching = self._watching(frame.time) and frame.time > self._last
        closed, since = ([], self._last) if watching else (self._close_if_due(frame.time), frame.time)
        self._last, self._lost = frame.time, False
        ids = self._tracker.update(result, frame.time)
        tracked = ids.nonzero()[0]
        while True:
            if self._interval is None:
                self._interval = _Interval(frame.wall - (frame.time - since), since, Tally(self._marks))
                self._sampled = since
            interval = self._interval
            interval.reshaped |= self._reshaped(frame)
            if frame.time - self._sampled >= SAMPLE_S - _SLACK_S:
                self._sample(interval)
                self._sampled = frame.time
            until = min(frame.time, interval.first + self._settings.every_s)
            self._pedometer.add(ids[tracked], result.boxes[tracked], until - since)
            interval.tally.count(len(tracked), until - since)
            closed += self._close_if_due(until)
            if (since := until) == frame.time:
                return closed

    def tick(self, now: float) -> list[Observation]:
        """While frames may yet come, late or seldom, they end the interval themselves."""
        return [] if self._watching(now) else self._close_if_due(now)

    def gap(self) -> list[Observation]:
        """The interval stays open, so that a flapping camera makes no more records than a sound one."""
        self._lost = True
        return []

    def end(self) -> list[Observation]:
        return self._close(self._interval, self._last - self._interval.first) if self._interval else []

    def _watching(self, now: float) -> bool:
        return not self._lost and now - self._last <= _LONGEST_FRAME_S

    def _close_if_due(self, now: float) -> list[Observation]:
        interval, every_s = self._interval, self._settings.every_s
        due = interval and now - interval.first >= every_s - _SLACK_S
        return self._close(interval, every_s) if interval and due else []

    def _reshaped(self, frame: Frame) -> bool:
        marked, (width, height) = self._settings.picture, frame.fit.camera
        return marked is not None and not math.isclose(marked[0] / marked[1], width / height, rel_tol=0.02)

    def _still(self, frame: Frame, result: Instances) -> Observation:
        feet = feet_of(result.boxes[result.scores >= self._settings.min_score])
        measures: Measures = {"visible_mean": len(feet), "visible_max": len(feet)}
        for name, corners in self._marks.zones.items():
            measures[f"zone_{name}_mean"] = int(inside(feet, corners).sum())
        fault = "picture_changed" if self._reshaped(frame) else None
        return Observation(frame.wall, measures, fault, frame.image, kind="herd")

    def _sample(self, interval: _Interval) -> None:
        if sample := self._pedometer.sample(self._tracker.ids):
            interval.tally.add(sample)

    def _close(self, interval: _Interval, duration_s: float) -> list[Observation]:
        self._sample(interval)
        self._interval, tally = None, interval.tally
        # Tracks take a moment to start, so a glimpse would count none.
        if tally.observed_s < SAMPLE_S:
            return []
        fault = "camera_lost" if tally.observed_s < duration_s / 2 else None
        fault = "picture_changed" if interval.reshaped else fault
        tracks = tally.longest(min(self._settings.min_track_s, tally.observed_s / 2))
        herd = {"duration_s": round(duration_s, 2), "tracks": len(tracks), **tally.herd()}
        return [Observation(interval.wall, herd, fault, kind="herd")] + [
            Observation(interval.wall, tally.track(track), fault)
            for track in sorted(tracks[: self._settings.max_tracks])
        ]
