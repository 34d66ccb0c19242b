"""A FLIR .seq recording, which GStreamer cannot play."""

import time
from pathlib import Path

from edgekit.edge import clock
from edgekit.edge.cameras.feed import UNTIMED_FRAME_S, Feed, Frame
from edgekit.tasks.prepare import prepare
from edgekit.thermal.flir import read_frames


def play_sequence(path: Path, feed: Feed) -> None:
    """The camera's clock gives the time between frames, but is not trusted for the date."""
    began, moment, previous = clock.now(), 0.0, None
    for thermogram, stamp in read_frames(path):
        if feed.closed.is_set():
            return
        if previous is not None:
            moment += stamp - previous if stamp > previous else UNTIMED_FRAME_S
        previous = stamp
        if feed.admits(moment):
            pixels, fit = prepare(thermogram.counts, feed.spec)
            feed.put(Frame(pixels, fit, moment, began + moment, time.monotonic(), thermal=thermogram))
