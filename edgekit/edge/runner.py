"""Keeping an engine busy while its caller does other work."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from edgekit.arrays import Bytes, Floats
from edgekit.engines import Engine

# The longest that a frame waits for others to fill its batch.
_DEADLINE_S = 0.01
# A run that takes longer is waited for, so that a hung engine stops the watchdog's pings.
_HUNG_S = 10

_Tag = TypeVar("_Tag")


class Runner(Generic[_Tag]):
    """Frames go in with a tag, and come out in the same order."""

    def __init__(self, engine: Engine, ready: threading.Event | None = None) -> None:
        """`ready` is set whenever a run ends."""
        self._engine, self._ready = engine, ready or threading.Event()
        self._waiting: list[tuple[_Tag, Bytes]] = []
        self._due = 0.0
        self._runs: deque[tuple[list[_Tag], float, Future[tuple[Floats, float]]]] = deque()
        self._waiter = ThreadPoolExecutor(1, "engine")

    @property
    def has_room(self) -> bool:
        return len(self._runs) < self._engine.depth

    @property
    def busy(self) -> bool:
        return bool(self._runs or self._waiting)

    def patience(self, longest_s: float) -> float:
        """How long the caller may sleep before `results` is due."""
        return max(0, self._due - time.monotonic()) if self._waiting else longest_s

    def add(self, tag: _Tag, pixels: Bytes) -> None:
        """Only while it has room."""
        if not self._waiting:
            self._due = time.monotonic() + _DEADLINE_S
        self._waiting.append((tag, pixels))
        if len(self._waiting) == self._engine.batch:
            self._start()

    def results(self, leave: int | None = None) -> Iterator[tuple[_Tag, Floats, float, float]]:
        """Yield each finished frame's tag and output, and the time.monotonic() of its run's start and end.

        With `leave`, wait until no more than that many runs are left.
        """
        if self._waiting and (leave == 0 or time.monotonic() >= self._due):
            self._start()
        while self._runs:
            tags, began, run = self._runs[0]
            needed = leave is not None and len(self._runs) > leave
            if not (needed or run.done() or time.monotonic() - began > _HUNG_S):
                return
            self._runs.popleft()
            outputs, ended = run.result()
            for tag, output in zip(tags, outputs, strict=True):
                yield tag, output, began, ended

    def close(self) -> None:
        """The engine is then idle."""
        self._waiter.shutdown()

    def _start(self) -> None:
        (tags, frames), self._waiting = zip(*self._waiting, strict=True), []
        began = time.monotonic()
        run = self._waiter.submit(_timed, self._engine.start(frames))
        run.add_done_callback(lambda _: self._ready.set())
        self._runs.append((list(tags), began, run))


def _timed(collect: Callable[[], Floats]) -> tuple[Floats, float]:
    return collect(), time.monotonic()
