"""What every station is."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeAlias, runtime_checkable

from edgekit.choices import MIN_SCORE
from edgekit.edge.cameras.feed import Frame
from edgekit.edge.settings import Section

# Each key names its unit. What was not measured is None.
Measures: TypeAlias = dict[str, int | float | str | None]


class Settings(Section):
    """A camera's `station` section. Each kind adds its `kind`, and a `start(spec)` that makes the station."""

    # What its model must be trained to do.
    task: ClassVar[str]
    # Boxes that score less do not reach the station.
    decode_from: ClassVar[float] = MIN_SCORE


@dataclass(frozen=True)
class Presence:
    """When an animal was at the station, on the clock of `Frame.time`."""

    first: float
    last: float
    # False if another animal was there during any of that time.
    alone: bool = True


@dataclass(frozen=True)
class Observation:
    """One animal's visit, passage or track, or a summary of the herd."""

    # Unix time of its first frame.
    wall: float
    measures: Measures
    # Why it should not be used; None if it is sound.
    fault: str | None = None
    # The still that it came from.
    image: str | None = None
    # None for a record that never takes an identity.
    presence: Presence | None = None
    # The record's kind, if that is not the station's.
    kind: str | None = None


@dataclass(frozen=True)
class Weather:
    air_c: float
    humidity_percent: float


@runtime_checkable
class UsesWeather(Protocol):
    def weather(self, reading: Weather | None) -> None:
        """Called before each frame, with None if there is no fresh reading."""


class Station(Protocol):
    """Pure: it holds no thread, socket, database or clock, so a clip gives the same records at any speed."""

    def frame(self, frame: Frame, result: Any) -> list[Observation]:
        """`result` is what the station's task decodes: a Segmentation or Instances."""

    def tick(self, now: float) -> list[Observation]:
        """Time has passed with no frame. `now` is on the clock of `Frame.time`."""

    def gap(self) -> list[Observation]:
        """The camera was lost."""

    def end(self) -> list[Observation]:
        """The source ended, or the service is stopping."""
