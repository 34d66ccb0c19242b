"""A clip or a live camera, through one GStreamer pipeline after another."""

import ctypes
import logging
import math
import os
import time
from contextlib import ExitStack
from typing import Any

from edgekit.arrays import Bytes, Picture
from edgekit.edge import clock
from edgekit.edge.cameras.feed import UNTIMED_FRAME_S, Feed, Frame, Gap, Glance
from edgekit.edge.cameras.idle import Idler
from edgekit.edge.cameras.scaler import Scaler
from edgekit.edge.cameras.sources import Source
from edgekit.errors import EdgekitError
from edgekit.gst import Gst, GstBase, GstVideo, parse_pipeline
from edgekit.tasks.prepare import Fit
from edgekit.thermal import Thermogram

log = logging.getLogger(__name__)

# It picks NVIDIA's decoder by its rank, passes raw video through, and leaves sound alone.
_DECODER = 'decodebin name=edgekit-decoder caps="video/x-raw(ANY)" expose-all-streams=false'
# decodebin's answers, which have no names in Python.
_TRY, _SKIP = 0, 2
_FIRST_RETRY_S, _LAST_RETRY_S = 0.5, 3.0
# Once a stream has begun, its first keyframe may be this long in coming.
_KEYFRAME_S = 30.0
# A live decoder that has lost this much time skips to the next keyframe.
_SHED_S = 2.0
# A pipeline that has lost this much, or that skipping has not helped for this long, is queueing without
# limit or has false timestamps.
_BEHIND_S = 10.0
# A clip that ends this far before its stated length was cut short.
_MISSING_S = 2.0
_LEAST_STEP_S = 0.001
_MAX_THREADS = 8


class Video:
    def __init__(self, name: str, source: Source, feed: Feed) -> None:
        """A pipeline that can never work is refused here, before the service starts."""
        self._name, self._source, self._feed = name, source, feed
        self._attempt = _Attempt(name, source, feed)
        feed.live = self._attempt.has_live_source() if source.live is None else source.live

    def play(self) -> None:
        """Feed frames until a clip ends or the feed closes. A live camera is rebuilt whenever it fails."""
        label, feed = self._source.label, self._feed
        delay, reported = _FIRST_RETRY_S, None
        while True:
            started = time.monotonic()
            fault = self._attempt.run()
            if feed.closed.is_set() or fault is None:
                return
            if not feed.live:
                raise EdgekitError(
                    f"{label}: {fault}. Check that it is whole, and that GStreamer can play it."
                )
            if self._attempt.frames:
                delay, reported = _FIRST_RETRY_S, None
                # Each pipeline's new threads take other heaps, and glibc would keep what the old ones freed.
                ctypes.CDLL(None).malloc_trim(0)
            if fault != reported:
                log.warning("%s: %s: %s. Reconnecting until it answers.", self._name, label, fault)
                reported = fault
            if feed.closed.wait(max(_FIRST_RETRY_S, started + delay - time.monotonic())):
                return
            delay = min(2 * delay, _LAST_RETRY_S)
            # A pipeline with dynamic pads cannot be restarted.
            self._attempt = _Attempt(self._name, self._source, feed)


def _choose(_bin: Any, _pad: Any, caps: Any, factory: Any) -> int:
    """NVIDIA's decoders need a setting for a camera's MJPEG, and not every Jetson has it."""
    unfit = factory.get_name().startswith("nv") and caps.get_structure(0).get_name() == "image/jpeg"
    return _SKIP if unfit else _TRY


class _Attempt:
    """One pipeline, from start to teardown."""

    def __init__(self, name: str, source: Source, feed: Feed) -> None:
        self._name, self._source, self._feed = name, source, feed
        self._pipeline = parse_pipeline(f"{source.pipeline} ! {_DECODER}")
        # The system clock is time.monotonic().
        self._pipeline.use_clock(Gst.SystemClock.obtain())
        for key, value in source.properties.items():
            self._pipeline.get_by_name("source").set_property(key, value)
        self._scaler: Scaler | None = None
        self._idler: Idler | None = None
        # What `run` undoes, since a callback keeps its pipeline alive.
        self._hooks = ExitStack()
        self.frames, self._position, self._step = 0, 0.0, 0.0
        self._flowing = self._announced = self._hung_up = self._failed = False
        # From capture to arrival, of the latest frame and of the quickest.
        self._lag, self._least_lag = 0.0, math.inf
        # The time of the last frame that was not behind.
        self._kept_up, self._shedding = math.inf, False

    def has_live_source(self) -> bool:
        # In Python, the field is_live hides the method.
        return any(isinstance(part, GstBase.BaseSrc) and part.is_live for part in self._pipeline.children)

    def run(self) -> str | None:
        """Return what went wrong, or None at the proper end of a clip."""
        self._began, self._heard = clock.now(), time.monotonic()
        self._feed.tended_at = self._heard
        decoder = self._pipeline.get_by_name("edgekit-decoder")
        for element, signal, handler in (
            (decoder, "pad-added", self._on_pad),
            (decoder, "autoplug-select", _choose),
            (self._pipeline, "deep-element-added", self._on_element),
        ):
            self._hooks.callback(element.disconnect, element.connect(signal, handler))
        inlet = decoder.get_static_pad("sink")
        probe = inlet.add_probe(Gst.PadProbeType.BUFFER | Gst.PadProbeType.BUFFER_LIST, self._on_data)
        try:
            paused = self._pipeline.set_state(Gst.State.PAUSED)
            self._feed.live |= paused == Gst.StateChangeReturn.NO_PREROLL
            self._pipeline.set_state(Gst.State.PLAYING)
            fault = self._watch()
            if fault and self._feed.live:  # said now, since the teardown may hang
                self._failed = True
                self._feed.put(Gap(fault))
            return fault
        finally:
            self._pipeline.set_state(Gst.State.NULL)
            if not self._flowing:
                inlet.remove_probe(probe)
            self._hooks.close()
            self._scaler = self._idler = None

    def _watch(self) -> str | None:
        bus = self._pipeline.get_bus()
        while not self._feed.closed.is_set():
            message = bus.timed_pop_filtered(100 * Gst.MSECOND, Gst.MessageType.ERROR | Gst.MessageType.EOS)
            now = self._feed.tended_at = time.monotonic()
            if self._hung_up:
                return "the stream ended"
            if max(self._lag - self._least_lag, self._position - self._kept_up) > _BEHIND_S:
                return "decoding has fallen behind; lower the camera's rate or size"
            if message is None:
                patience = max(
                    self._source.timeout_s, _KEYFRAME_S if self._flowing and not self.frames else 0
                )
                if self._feed.live and now - self._heard > patience:
                    return f"no frame for {patience:g} s"
            elif message.type == Gst.MessageType.ERROR:
                return str(message.parse_error()[0].message).rstrip(".")
            else:
                return "the stream ended" if self._feed.live else self._shortfall()
        return None

    def _shortfall(self) -> str | None:
        """Demuxers end a truncated file as they do a whole one."""
        if not self.frames:
            return "it holds no video"
        stated, length = self._pipeline.query_duration(Gst.Format.TIME)
        if stated and self._position + self._step + _MISSING_S < 0.95 * length / Gst.SECOND:
            return f"the video ends at {self._position:.1f} s of its {length / Gst.SECOND:.1f} s"
        return None

    def _on_element(self, _pipeline: Any, _parent: Any, element: Any) -> None:
        if not self._feed.live:
            if element.find_property("max-threads"):
                cores, cameras = len(os.sched_getaffinity(0)), self._source.cameras
                # A clip that is alone must fill every core, and one thread is always waiting.
                element.set_property("max-threads", min(_MAX_THREADS, cores // cameras + (cameras == 1)) or 1)
        elif element.__gtype__.name == "GstRtpJitterBuffer":
            # An end of stream can deadlock it in GStreamer 1.22, and its teardown, so it gets none.
            element.get_static_pad("sink").add_probe(Gst.PadProbeType.EVENT_DOWNSTREAM, self._on_rtp_event)
        elif isinstance(element, GstVideo.VideoDecoder):
            pad = element.get_static_pad("sink")
            self._hooks.callback(pad.remove_probe, pad.add_probe(Gst.PadProbeType.BUFFER, self._on_packet))
            if self._source.idle_s:  # decodebin tries decoders until one works, so the last is the one
                self._idler = Idler(pad, self._feed, self._source.idle_s, self._hear)
                self._hooks.callback(self._idler.release)

    def _on_packet(self, _: Any, probe: Any) -> Any:
        self._shedding = self._shedding and probe.get_buffer().has_flags(Gst.BufferFlags.DELTA_UNIT)
        if not self._shedding:
            return Gst.PadProbeReturn.OK
        self._hear()
        self._feed.lose()
        return Gst.PadProbeReturn.DROP

    def _hear(self) -> None:
        self._heard = time.monotonic()

    def _on_rtp_event(self, _: Any, probe: Any) -> Any:
        if probe.get_event().type != Gst.EventType.EOS:
            return Gst.PadProbeReturn.OK
        self._hung_up = True
        return Gst.PadProbeReturn.DROP

    def _on_data(self, *_: Any) -> Any:
        self._flowing = True
        return Gst.PadProbeReturn.REMOVE

    def _on_pad(self, _: Any, pad: Any) -> None:
        if self._scaler is None:
            if not self._feed.live and self._source.cameras == 1:
                # The decoder then works on while a frame is scaled.
                queue = Gst.parse_launch("queue max-size-buffers=6 max-size-bytes=0")
                self._pipeline.add(queue)
                queue.sync_state_with_parent()
                pad.link(queue.get_static_pad("sink"))
                pad = queue.get_static_pad("src")
            self._scaler = Scaler(self._feed.spec, self._on_frame, self._source.region)
            self._hooks.callback(self._scaler.release)
            self._hooks.callback(pad.remove_probe, pad.add_probe(Gst.PadProbeType.BUFFER, self._on_decoded))
            self._pipeline.add(self._scaler.bin)
            self._scaler.bin.sync_state_with_parent()
            pad.link(self._scaler.pad)

    def _on_decoded(self, pad: Any, probe: Any) -> Any:
        """Time a frame, and drop it here if it is not wanted, before it costs a conversion."""
        self._hear()
        pts = probe.get_buffer().pts
        pts, glance = self._idler.identify(pts) if self._idler else (pts, None)
        if pts is None or self._failed or self._scaler is None:
            return Gst.PadProbeReturn.DROP
        segment = pad.get_sticky_event(Gst.EventType.SEGMENT, 0).parse_segment()
        moment = self._moment(segment.to_running_time(Gst.Format.TIME, pts))
        held = bool(self._idler and self._idler.was_held(pts))
        if held or glance or self._lag - self._least_lag < _SHED_S:
            self._kept_up = moment
        else:
            self._shedding = True
        if not glance:
            self._step = moment - self._position if self.frames else 0.0
            self.frames, self._position = self.frames + 1, moment
            if not self._feed.admits(moment):
                return Gst.PadProbeReturn.DROP
        self._passing: tuple[float, Glance | None] = moment, glance
        self._scaler.aim(self._feed.spec)
        return Gst.PadProbeReturn.OK

    def _moment(self, running: int) -> float:
        now, timed = self._heard, running != Gst.CLOCK_TIME_NONE
        if not self._feed.live:
            return float(running / Gst.SECOND if timed else self._position + (self._step or UNTIMED_FRAME_S))
        moment: float = min(now, (self._pipeline.get_base_time() + running) / Gst.SECOND) if timed else now
        if self.frames and moment <= self._position:  # a camera's timestamps can repeat or run back
            moment = min(now, self._position + _LEAST_STEP_S)
        self._lag, self._least_lag = now - moment, min(now - moment, self._least_lag)
        return moment

    def _on_frame(self, pixels: Bytes, fit: Fit, counts: Picture | None) -> None:
        if not self._announced:
            self._announced = True
            log.info("%s: receiving %dx%d from %s", self._name, *fit.camera, self._source.label)
        moment, glance = self._passing
        wall = moment + (clock.offset() if self._feed.live else self._began)
        thermal = None if counts is None else Thermogram(counts, self._source.calibration)
        self._feed.put(Frame(pixels, fit, moment, wall, time.monotonic(), None, thermal, glance))
