"""What every station is."""

from dataclasses import dataclass
from typing import Protocol

from edgekit.edge.cameras.feed import Frame
from edgekit.tasks.segment import Segmentation


@dataclass(frozen=True)
class Observation:
    """One animal's visit or passage."""

    # Unix time of its first frame.
    wall: float
    # Each key names its unit. What was not measured is None.
    measures: dict[str, int | float | None]
    # Why it should not be used; None if it is sound.
    fault: str | None = None
    # The still that it came from.
    image: str | None = None


class Station(Protocol):
    """Pure: it holds no thread, socket, database or clock, so a clip gives the same records at any speed."""

    def frame(self, frame: Frame, result: Segmentation) -> list[Observation]: ...

    def tick(self, now: float) -> list[Observation]:
        """Time has passed with no frame. `now` is on the clock of `Frame.time`."""

    def gap(self) -> list[Observation]:
        """The camera was lost."""

    def end(self) -> list[Observation]:
        """The source ended, or the service is stopping."""
