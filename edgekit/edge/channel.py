"""One camera's way through the service: its thread, feed, station and messages."""

import threading
import time
from dataclasses import replace
from typing import Any

from edgekit.arrays import Floats
from edgekit.edge import clock
from edgekit.edge.cameras.capture import capture_thread
from edgekit.edge.cameras.feed import Feed, Frame
from edgekit.edge.identity.passages import Clip, Passage
from edgekit.edge.messages import CameraState, Event, Hardware, Quality
from edgekit.edge.monitor.camera import CameraMonitor
from edgekit.edge.monitor.keeper import Keeper
from edgekit.edge.monitor.sight import suspended
from edgekit.edge.outbox import Outbox
from edgekit.edge.site import Site
from edgekit.edge.stations import Observation, Station
from edgekit.edge.stations.base import UsesWeather
from edgekit.edge.web.view import View
from edgekit.errors import EdgekitError
from edgekit.model import Model

# A frame is this much later than the one before, at most, unless the camera has stalled.
_IN_TRANSIT_S = 1.0


class Channel:
    def __init__(self, site: Site, name: str, model: Model, ready: threading.Event) -> None:
        camera = site.cameras[name]
        self.name, self.feed, self.view = name, Feed(ready, camera.max_fps), View()
        self._site, self._kind, self._recorded_at = site, camera.station.kind, camera.recorded_at
        self._station: Station = camera.station.start(model.spec)
        self._tell_weather = self._station.weather if isinstance(self._station, UsesWeather) else None
        self._decode_from = camera.station.decode_from
        self._envelope: dict[str, Any] = {"site": site.site, "device": site.device, "camera": name}
        self.swap(model)
        self._up, self._idle_s = False, camera.idle_s
        # The time of the station's last frame.
        self._latest: float | None = None
        self._down_since: float | None = None
        # What `recorded_at` adds to the times of a clip.
        self._redating: float | None = None
        try:
            source = replace(camera.configured_source(), cameras=len(site.cameras))
            self.thread = capture_thread(name, source, model.spec, self.feed)
        except EdgekitError as error:
            raise EdgekitError(f"cameras.{name}.source: {error}") from error

    def start(self, outbox: Outbox, keeper: Keeper) -> None:
        self._outbox = outbox
        self.monitor = CameraMonitor(self._site, self.name, self.feed, keeper, self._stamp, outbox.put)
        self.thread.start()

    def swap(self, model: Model) -> None:
        """The station carries on, so the model must have the same task, classes and keypoints."""
        self.model, self.feed.spec, self._envelope["model"] = model, model.spec, model.describe()

    def frame(self, frame: Frame, output: Floats, taken: float, inferred: float) -> None:
        """The engine began at `taken` and gave `output` at `inferred`, by time.monotonic()."""
        if not self._up:
            self._come_up(frame)
        if self._tell_weather:
            # Today's weather is not that of a clip from another day.
            self._tell_weather(None if self._recorded_at else self._outbox.weather())
        result = self.model.task.decode(output, frame.fit, self._decode_from)
        decoded = time.monotonic()
        animal = bool(result)
        self.feed.saw(frame.time, animal)
        if frame.glance is None or frame.glance(animal):
            self._latest = frame.time
            self.view.show(frame, result)
            self._record(self._station.frame(frame, result))
            self.monitor.see(frame, result, self.model)
        self.monitor.speed.count(frame, taken, inferred, decoded)

    def tick(self) -> None:
        """Tell the station how long a live camera has been silent."""
        silence = time.monotonic() - self.feed.fed_at - _IN_TRANSIT_S - self._idle_s * self.feed.quiet
        if self.feed.live and self._latest is not None and silence > 0:
            self._record(self._station.tick(self._latest + silence))

    def gap(self, cause: str) -> None:
        self._record(self._station.gap())
        if self._down_since is None:
            self._up, self._down_since = False, time.monotonic()
            self._outbox.put(CameraState(**self._stamp(), state="down", cause=cause))

    def end(self, hardware: Hardware) -> None:
        self._record(self._station.end())
        if self.feed.offered:
            self.report_speed(hardware, last=True)

    def report_speed(self, hardware: Hardware, last: bool = False) -> None:
        self.monitor.report_speed(self._up, hardware, last)

    def _come_up(self, frame: Frame) -> None:
        if self.feed.live:
            outage_s = self._down_since and round(time.monotonic() - self._down_since, 1)
            self._outbox.put(CameraState(**self._stamp(), state="up", outage_s=outage_s))
        else:
            began = frame.wall - frame.time
            if self._recorded_at:
                self._redating = self._recorded_at.timestamp() - began
            self._outbox.put(Clip(self.name, began + (self._redating or 0)))
        self._up, self._down_since = True, None

    def _record(self, observations: list[Observation]) -> None:
        for seen in observations:
            faults = self.monitor.faults_since(seen.wall)
            event = Event(
                **self._envelope,
                time=clock.iso(seen.wall + (self._redating or 0)),
                clock_synced=self._redating is not None or clock.is_synced(since=seen.wall),
                kind=seen.kind or self._kind,
                measures=suspended(seen.measures) if "moved" in faults else seen.measures,
                quality=Quality(usable=seen.fault is None, reason=seen.fault),
                image=seen.image,
                camera_faults=faults,
            )
            self.view.keep(event.id, seen)
            self._outbox.put(Passage(event, seen.presence) if seen.presence else event)

    def _stamp(self) -> dict[str, Any]:
        return {**self._envelope, "time": clock.iso(clock.now())}
