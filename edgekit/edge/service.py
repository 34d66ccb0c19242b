"""The loop that owns the engines."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import cv2

from edgekit.edge.channel import Channel
from edgekit.edge.group import Group
from edgekit.edge.monitor.hardware import Sensors
from edgekit.edge.monitor.keeper import Keeper
from edgekit.edge.outbox import Outbox
from edgekit.edge.site import Site
from edgekit.edge.supervisor import Watchdog, notify, starting, supervised
from edgekit.edge.updates.slots import Follower, slots_of
from edgekit.edge.web.server import serving
from edgekit.errors import EdgekitError
from edgekit.files import holding

log = logging.getLogger(__name__)

_TEARDOWN_S, _CHORES_EVERY_S = 5, 0.1


class Service:
    @classmethod
    @contextmanager
    def open(cls, site: Site) -> Iterator["Service"]:
        """Check everything and build the engines. No camera starts until `run`."""
        sources = {name: camera.source for name, camera in site.cameras.items()}
        # One unplugged camera must not keep the others from starting. With nobody to read an error,
        # the service starts even if all are, and publishes their outage.
        if all(source.unplugged for source in sources.values()) and not supervised():
            name, source = next(iter(sources.items()))
            raise EdgekitError(f"cameras.{name}.source: {source.label} does not exist. Plug the camera in.")
        with ExitStack() as stack:
            with starting():
                slots = slots_of(site)
                stack.enter_context(holding(site.state_dir))
                followers = [stack.enter_context(closing(Follower(slot))) for slot in slots]
                ready = threading.Event()
                groups = [stack.enter_context(closing(Group(follower, ready))) for follower in followers]
                outbox = stack.enter_context(closing(Outbox(site)))
                views = {channel.name: channel.view for group in groups for channel in group.channels}
                stack.enter_context(serving(site, views, outbox.state, outbox.registry))
            yield cls(site, groups, ready, outbox)

    def __init__(self, site: Site, groups: list[Group], ready: threading.Event, outbox: Outbox) -> None:
        self._site, self._groups, self._ready, self._outbox = site, groups, ready, outbox
        self._channels = [channel for group in groups for channel in group.channels]
        self._active = list(self._channels)
        self._sensors = Sensors()
        self._errors: list[str] = []
        self._stopping = False

    def stop(self) -> None:
        """Safe in a signal handler or another thread."""
        self._stopping = True
        self._outbox.hurry()

    def run(self) -> None:
        """Return once stopped, or once every source has ended. Raises then if part of a source was lost."""
        # OpenCV's threads spin between jobs, which doubles the cost of work this small.
        cv2.setNumThreads(0)
        with closing(Keeper()) as keeper:
            for channel in self._channels:
                channel.start(self._outbox, keeper)
            try:
                notify("READY=1\nSTATUS=Running")
                self._loop()
            finally:
                notify("STOPPING=1")
                self._shut_down()
        if self._errors:
            raise EdgekitError("\n".join(self._errors))

    def _loop(self) -> None:
        groups, every_s = self._groups, self._site.monitor.metrics_every_s
        next_report, next_chores, watchdog = time.monotonic() + every_s, 0.0, Watchdog(self._outbox)
        # Files that end early still get their accuracy figure, unless one of them was faulty.
        while not self._stopping and (self._active or (self._scoring() and not self._errors)):
            self._ready.clear()
            for group in groups:
                for channel, end in group.serve():
                    self._end(channel, end.error)
            if (now := time.monotonic()) >= next_chores:
                next_chores = now + _CHORES_EVERY_S
                watchdog.watch(self._active)
                for channel in self._active:
                    channel.tick()
                for group in groups:
                    group.follow()
            if now >= next_report:
                next_report, hardware = now + every_s, self._sensors.read()
                for channel in self._active:
                    channel.report_speed(hardware)
            # A file has no idle moments, only waits for its decoder.
            idle = all(channel.feed.live for channel in self._active)
            idle &= not any(group.runner.busy for group in groups)
            if not any(group.score(idle) for group in groups) and self._active:
                self._ready.wait(min(group.runner.patience(_CHORES_EVERY_S) for group in groups))

    def _end(self, channel: Channel, error: str | None) -> None:
        self._active.remove(channel)
        channel.end(self._sensors.read())
        if error:
            self._errors.append(f"cameras.{channel.name}.source: {error}")
            if self._active:  # the service may run for months yet
                log.error("%s", self._errors[-1])

    def _scoring(self) -> bool:
        return any(group.scorer.pending for group in self._groups)

    def _shut_down(self) -> None:
        for channel in self._channels:
            channel.feed.close()
        try:
            for group in self._groups:
                group.deliver(leave=0)
            for channel in self._active:
                channel.end(self._sensors.read())
        finally:
            deadline = time.monotonic() + _TEARDOWN_S
            for channel in self._channels:
                if channel.thread.is_alive():
                    channel.thread.join(max(0, deadline - time.monotonic()))
