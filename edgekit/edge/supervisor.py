"""Telling systemd how the service fares, and starting the process afresh."""

import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from edgekit.edge.channel import Channel
from edgekit.edge.outbox import Outbox
from edgekit.errors import EdgekitError

_EXTEND_EVERY_S, _EXTEND_BY_S = 1, 60
# A start that takes longer than this has hung, however many engines it builds.
_LONGEST_START_S = 2 * 3600
_WATCH_EVERY_S = 0.5
# No pipeline takes this long to start or stop.
_HUNG_S = 20


class Wedged(EdgekitError):
    """A fault that only a new process can clear."""


def supervised() -> bool:
    return "NOTIFY_SOCKET" in os.environ


def notify(message: str) -> None:
    """Does nothing outside systemd, and never waits."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            name = "\0" + address[1:] if address.startswith("@") else address
            line.sendto(message.encode(), socket.MSG_DONTWAIT, name)


@contextmanager
def starting() -> Iterator[None]:
    """Keep asking for more time while the block runs, since an engine takes minutes to build."""
    done, deadline = threading.Event(), time.monotonic() + _LONGEST_START_S

    def extend() -> None:
        while not done.is_set() and time.monotonic() < deadline:
            notify(f"STATUS=Opening or building engines\nEXTEND_TIMEOUT_USEC={_EXTEND_BY_S * 10**6}")
            done.wait(_EXTEND_EVERY_S)

    thread = threading.Thread(target=extend, name="starting", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class Watchdog:
    """Vouches for the service only while its threads make progress."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox, self._pinged = outbox, 0.0
        self._watched = self._awake_since = time.monotonic()

    def watch(self, channels: list[Channel]) -> None:
        """Call it on each round of the main loop. Raises Wedged if a camera's thread is stuck."""
        now = time.monotonic()
        if now - self._watched < _WATCH_EVERY_S:
            return
        if now - self._watched > _HUNG_S / 2:  # the whole process stood still, which is no camera's fault
            self._awake_since = now
        self._watched = now
        if self._outbox.progressed_at > self._pinged:
            self._pinged = now
            notify("WATCHDOG=1")
        for channel in channels:
            if channel.feed.live and now - max(channel.feed.tended_at, self._awake_since) > _HUNG_S:
                self._outbox.hurry()
                raise Wedged(f"cameras.{channel.name}: its pipeline has hung for {_HUNG_S} s.")


def restart(cause: Wedged) -> NoReturn:
    """Leave it to systemd if it is there. Neither way waits for a stuck thread."""
    logging.getLogger(__name__).error("%s Restarting the process.", cause)
    sys.stdout.flush()
    if supervised():
        os._exit(os.EX_TEMPFAIL)
    os.dup2(sys.stdout.fileno(), 1)  # gst.py may have moved it
    # Drivers open their devices without O_CLOEXEC, and a camera that stays open stays busy.
    for descriptor in map(int, os.listdir("/proc/self/fd")):  # noqa: PTH208
        with suppress(OSError):
            os.set_inheritable(descriptor, descriptor <= 2)
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
