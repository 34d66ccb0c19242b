"""The bounded queue from a camera's thread to the thread that owns the engines."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import cv2

from edgekit.arrays import Bytes
from edgekit.tasks.prepare import Fit, pad, to_channels
from edgekit.tasks.spec import ModelSpec
from edgekit.thermal import Thermogram

# The step for frames whose stamps are missing, repeat or run back.
UNTIMED_FRAME_S = 0.04
_DEPTH = 4
# A full feed turns new frames away unconverted, until its oldest is this old.
_STALE_S = 0.5
# A scene with no animal for this long is empty.
_QUIET_S = 2
# The longest that a live camera is held up so that no frame of a burst is lost.
_BURST_S = 1

# Is told whether its frame shows an animal, and says whether it stands. If not, it comes again in its turn.
Glance: TypeAlias = Callable[[bool], bool]


@dataclass(frozen=True, slots=True)
class Frame:
    # (H, W, C) uint8: the model's input.
    pixels: Bytes
    fit: Fit
    # When it was captured, in seconds: time.monotonic() if live, else from the start of the clip.
    time: float
    # The same moment in Unix time.
    wall: float
    # time.monotonic() when it reached the service.
    arrived: float
    # The file's name, if this is a still.
    image: str | None = None
    # The full-size counts of a thermal camera.
    thermal: Thermogram | None = None
    # Set on the few frames of an idle camera.
    glance: Glance | None = None


def refit(frame: Frame, spec: ModelSpec) -> Frame:
    """A frame that was scaled for the model before this one, as `spec` takes it."""
    if frame.pixels.shape == spec.input_shape:
        return frame
    fit, (width, height) = Fit.of(frame.fit.camera, spec.size), frame.fit.scaled
    scaled = cv2.resize(frame.pixels[:height, :width], fit.scaled)
    return replace(frame, pixels=pad(to_channels(scaled, spec.channels), spec), fit=fit)


@dataclass(frozen=True)
class Gap:
    """A live camera has stopped giving frames, or has failed to start."""

    # It holds no secret.
    cause: str = ""


@dataclass(frozen=True)
class End:
    """A source has ended; `error` says so if any of it was lost."""

    error: str | None = None


class Feed:
    # The input that frames are scaled to. A change applies within a few frames.
    spec: ModelSpec

    def __init__(self, ready: threading.Event, max_fps: float | None = None) -> None:
        """`ready` is set whenever there is something to take. All feeds share one."""
        self.live = False
        self.offered = self.skipped = self.dropped = 0
        self._period, self._due = 1 / max_fps if max_fps else 0, -math.inf
        # time.monotonic() when a live camera's thread last showed that it is not stuck.
        self.tended_at = time.monotonic()
        # And when it last gave a frame.
        self.fed_at = self._burst_until = -math.inf
        # Whether the scene is empty, and the time of the last frame that was not.
        self.quiet = False
        self._stirred: float | None = None
        self.closed = threading.Event()
        self._items: deque[Frame | Gap | End] = deque()
        self._ready, self._room = ready, threading.Condition()

    def admits(self, moment: float) -> bool:
        """Whether a frame of this time is wanted, and has a chance. Ask before converting it."""
        # A little early is on time, since capture times jitter.
        if self._period and moment < self._due - self._period / 10:
            self.skip(1)
            return False
        self._due = max(self._due, moment - self._period / 2) + self._period
        with self._room:
            queued = [item.time for item in self._items if isinstance(item, Frame)]
        full = self.live and len(queued) >= _DEPTH and time.monotonic() > self._burst_until
        if full and moment - queued[0] < _STALE_S:
            self.lose()
            return False
        return True

    def skip(self, frames: int) -> None:
        self.offered += frames
        self.skipped += frames

    def lose(self) -> None:
        self.offered += 1
        self.dropped += 1

    def expect_burst(self) -> None:
        """For a moment, frames wait for room."""
        self._burst_until = time.monotonic() + _BURST_S

    def saw(self, moment: float, animal: bool) -> None:
        """What the model made of a frame."""
        if animal or self._stirred is None:
            self._stirred = max(moment, self._stirred or moment)
        self.quiet = moment - self._stirred >= _QUIET_S

    def put(self, item: Frame | Gap | End) -> None:
        """When full, a live feed drops its oldest frame, and a file waits."""
        with self._room:
            if isinstance(item, Frame):
                patience = max(0, self._burst_until - time.monotonic()) if self.live else None
                self._room.wait_for(lambda: len(self._items) < _DEPTH or self.closed.is_set(), patience)
                if self.closed.is_set():
                    return
                self.offered, self.fed_at = self.offered + 1, item.arrived
                frames = [at for at, queued in enumerate(self._items) if isinstance(queued, Frame)]
                if len(frames) >= _DEPTH:
                    del self._items[frames[0]]
                    self.dropped += 1
            elif isinstance(item, Gap) and self._items and isinstance(self._items[-1], Gap):
                return
            self._items.append(item)
        self._ready.set()

    def take(self) -> Frame | Gap | End | None:
        with self._room:
            self._room.notify()
            return self._items.popleft() if self._items else None

    def close(self) -> None:
        """Tell the camera to stop."""
        with self._room:
            self.closed.set()
            self._room.notify()
