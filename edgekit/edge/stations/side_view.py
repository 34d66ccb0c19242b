"""Following animals along a lane that crosses the picture, for the lane and gait stations."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from edgekit.edge.cameras.feed import Frame
from edgekit.edge.stations.base import Measures, Observation, Presence, Settings
from edgekit.gait.travel import MIN_FRAMES, MIN_TRAVEL, RUNNING_LENGTHS_S, Series, median

# What is seen, or touches another animal, for less than this is a flicker.
_FLICKER_S = 0.35
# An animal in view when frames stop for this long is lost.
_STALL_S = 3
_LONGEST_S = 600
# Animals touch if they overlap by this share of their height.
_TOUCHING = 0.2
# A sighting with less than this share of the usual width is a piece of the animal.
_FRAGMENT = 0.6
# An animal this near to an edge, as a share of the frame's height, may go on beyond it.
EDGE = 0.02
_MAX_ANIMALS = 8


class PassageSettings(Settings):
    # Along the line that the animals walk on.
    px_per_m: float | None = Field(None, gt=0)
    # The share of the frame's height that an animal in the lane fills at least.
    min_height: float = Field(0.15, gt=0, lt=1)
    running_lengths_s: float = Field(RUNNING_LENGTHS_S, gt=0)
    # An animal that is not seen for this long has left.
    leave_s: float = Field(1, gt=0)
    # Where the tag reader reaches, as shares of the frame's width from the left.
    antenna: tuple[float, float] = (0, 1)

    @field_validator("antenna")
    @classmethod
    def _in_view(cls, antenna: tuple[float, float]) -> tuple[float, float]:
        if not 0 <= antenna[0] < antenna[1] <= 1:
            raise ValueError("give its left and right ends from 0 to 1, such as [0.3, 0.6]")
        return antenna


@dataclass(frozen=True, slots=True)
class Sighting:
    """An animal in one frame, in the camera's pixels."""

    left: float
    right: float
    height: float
    # Whether all of it is in view.
    whole: bool
    # What the station measures it by.
    shape: Any
    # Whether it looks like more than one animal.
    merged: bool = False

    @property
    def width(self) -> float:
        return self.right - self.left

    def overlap(self, other: "Sighting") -> float:
        return min(self.right, other.right) - max(self.left, other.left)


@dataclass(eq=False)
class _Track:
    wall: float
    first: float
    last: float
    latest: Sighting
    # By time, the frames that show all of it, apart from others.
    wholes: dict[float, Sighting] = field(default_factory=dict)
    seen_s: float = 0
    merged_s: float = 0
    # Whether the latest frame lacked it.
    away: bool = False
    # Whether an edge of the frame ever cut it.
    cut: bool = False
    # Its first and last time at the antenna, and who was there with it.
    at_antenna: tuple[float, float] | None = None
    company: set["_Track"] = field(default_factory=set)

    @property
    def real(self) -> bool:
        return self.seen_s >= _FLICKER_S


class PassageStation(ABC):
    """One record for each animal that comes into view."""

    def __init__(self, settings: PassageSettings) -> None:
        self._settings = settings
        self._tracks: list[_Track] = []

    @abstractmethod
    def _sight(self, frame: Frame, result: Any) -> list[Sighting]: ...

    @abstractmethod
    def _measure(self, times: Series, shapes: list[Any], fault: str | None) -> tuple[Measures, str | None]:
        """From the whole sightings, which may be none. Returns `fault`, or else any that it finds."""

    def frame(self, frame: Frame, result: Any) -> list[Observation]:
        width, height = frame.fit.camera
        sightings = [
            one for one in self._sight(frame, result) if one.height >= self._settings.min_height * height
        ]
        if frame.image is not None:
            return [self._still(frame, sightings)]
        closed = self.tick(frame.time)
        present = self._assign(frame, sightings[:_MAX_ANIMALS])
        touching = {
            track
            for pair in combinations(present, 2)
            if pair[0].real and pair[1].real
            if present[pair[0]].overlap(present[pair[1]]) > _TOUCHING * present[pair[0]].height
            for track in pair
        }
        start, stop = (width * share for share in self._settings.antenna)
        at_antenna = {track for track, one in present.items() if one.right > start and one.left < stop}
        for track in self._tracks:
            if sighting := present.get(track):
                self._extend(track, frame.time, sighting, sighting.merged or track in touching)
            if track in at_antenna:
                track.at_antenna = (track.at_antenna or (frame.time,))[0], frame.time
                track.company |= at_antenna - {track}
            track.away = sighting is None
        return closed

    def tick(self, now: float) -> list[Observation]:
        closed = []
        for track in list(self._tracks):
            if track.away and now - track.last >= self._settings.leave_s:
                closed += self._close(track, None)
            elif not track.away and now - track.last >= _STALL_S:
                closed += self._close(track, "camera_lost")
            elif now - track.first > _LONGEST_S:
                closed += self._close(track, "too_long")
        return closed

    def gap(self) -> list[Observation]:
        return self._close_all("camera_lost")

    def end(self) -> list[Observation]:
        return self._close_all(None)

    def _still(self, frame: Frame, sightings: list[Sighting]) -> Observation:
        """A picture shows no walk. It may show the area of one animal."""
        shapes = [one.shape for one in sightings if len(sightings) == 1 and one.whole and not one.merged]
        measures = self._measure(np.zeros(len(shapes)), shapes, "still")[0]
        return Observation(frame.wall, measures | {"duration_s": None}, "still", frame.image)

    def _assign(self, frame: Frame, sightings: list[Sighting]) -> dict[_Track, Sighting]:
        """By overlap along the lane. Animals that run into one shape share it until they part."""

        def preference(pair: tuple[_Track, Sighting]) -> tuple[bool, bool, float]:
            """One that has just left must not take the animal behind it."""
            track, one = pair
            return track.away, not track.real, -track.latest.overlap(one) / max(track.latest.width, one.width)

        pairs = [pair for pair in product(self._tracks, sightings) if pair[0].latest.overlap(pair[1]) > 0]
        present: dict[_Track, Sighting] = {}
        taken = set()
        for track, one in sorted(pairs, key=preference):
            if track not in present and id(one) not in taken:
                present[track] = one
                taken.add(id(one))
        for track, one in pairs:
            if track.real and not track.away and track.latest.overlap(one) > track.latest.width / 2:
                present.setdefault(track, one)
        for one in sightings:
            if id(one) not in taken:
                self._tracks.append(track := _Track(frame.wall, frame.time, frame.time, one))
                present[track] = one
        return present

    @staticmethod
    def _extend(track: _Track, time: float, sighting: Sighting, merged: bool) -> None:
        step = 0 if track.away else time - track.last
        track.seen_s += step
        track.merged_s += step if merged else 0
        track.cut |= not sighting.whole
        if sighting.whole and not merged:
            track.wholes[time] = sighting
        track.last, track.latest = time, sighting

    def _close_all(self, fault: str | None) -> list[Observation]:
        tracks = list(self._tracks)
        return [seen for track in tracks for seen in self._close(track, None if track.away else fault)]

    def _close(self, track: _Track, fault: str | None) -> list[Observation]:
        self._tracks.remove(track)
        # Those who met it keep it, so it must not keep them: a long queue would stay in memory.
        company, track.company = track.company, set()
        if not track.real:
            return []
        usual = median([one.width for one in track.wholes.values()])
        wholes = {time: one for time, one in track.wholes.items() if one.width > _FRAGMENT * usual}
        merged = track.merged_s >= _FLICKER_S
        if merged:
            fault = "merged"
        elif not fault and track.cut and _too_little([one.left / usual for one in wholes.values()]):
            fault = "clipped"
        measures, fault = self._measure(np.array(list(wholes)), [one.shape for one in wholes.values()], fault)
        measures |= {"duration_s": round(track.last - track.first, 3)}
        alone = not merged and not any(other.real for other in company)
        presence = Presence(*track.at_antenna, alone) if track.at_antenna else None
        wall = track.wall + (presence.first - track.first if presence else 0)
        return [Observation(wall, measures, fault, presence=presence)]


def _too_little(places: list[float]) -> bool:
    """Whether an animal that was whole at these places, in its own lengths, cannot be measured."""
    return len(places) < MIN_FRAMES or max(places) - min(places) < MIN_TRAVEL
