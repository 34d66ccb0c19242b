"""Idling on an empty scene, ahead of the decoder.

While the model sees no animal, a live stream's packets are held and only a glance is decoded now and then.
An empty glance settles the frames before it. Anything else wakes the camera, and all the unsettled frames
are decoded after all, so the station sees an animal from its first frame.
"""

import re
import threading
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from edgekit.edge.cameras.feed import Feed, Glance
from edgekit.gst import Gst

# For each codec, the bits of a unit's first byte that mark a picture which depends on none before it.
_RESTARTS = {"video/x-h264": (0x1F, {5}), "video/x-h265": (0x7E, {19 << 1, 20 << 1})}
# A packet this much larger than any recent one shows movement. A camera's rate control makes smaller swings.
_STIR, _RECENT = 2.0, 100
# A keyframe that is this late still serves as the glance that was due.
_SLACK_NS = Gst.SECOND // 10
# The camera wakes if a glance is this late in coming back, or if this many packets are held.
_PATIENCE_NS, _MAX_HELD = 2 * Gst.SECOND, 500
# It idles only after this many packets whose timestamps rise.
_IN_ORDER = 16


class _Packet(NamedTuple):
    pts: int
    buffer: Any
    restarts: bool


class Idler:
    def __init__(self, pad: Any, feed: Feed, idle_s: float, heard: Callable[[], None]) -> None:
        """`pad` is a decoder's sink. `heard` is called for each packet that is held."""
        self._pad, self._feed, self._every, self._heard = pad, feed, round(idle_s * Gst.SECOND), heard
        self._caps: Any = None
        # From the last restart before the first unsettled frame. It is empty while awake.
        self._held: list[_Packet] = []
        self._sizes: deque[int] = deque(maxlen=_RECENT)
        # Timestamps: of the latest packet, glance, settled frame and counted frame, and when it last woke.
        self._latest = self._glanced = self._settled = self._counted = self._woke = -1
        # A decoder refuses to go back in time, so what it gets while idle is stamped just after `_dozed`.
        self._dozed = self._stamp = -1
        # The true timestamp of each glance in the decoder, by its stamp.
        self._glances: dict[int, int] = {}
        # Once a glance has shown an animal, no later one may settle the frames about it.
        self._sighted = False
        self._pushing, self._in_order, self._lock = False, 0, threading.Lock()
        self._probe = pad.add_probe(
            Gst.PadProbeType.BUFFER | Gst.PadProbeType.EVENT_DOWNSTREAM, self._on_item
        )

    def identify(self, pts: int) -> tuple[int | None, Glance | None]:
        """A decoded frame's true timestamp, or None if it only led up to another; and its glance, if any."""
        if not self._dozed < pts <= self._stamp:
            return pts, None
        true = self._glances.pop(pts, None)
        return (None, None) if true is None else (true, partial(self._settle, true))

    def was_held(self, pts: int) -> bool:
        return pts <= self._woke

    def release(self) -> None:
        self._pad.remove_probe(self._probe)

    def _on_item(self, _: Any, probe: Any) -> Any:
        if self._pushing:
            return Gst.PadProbeReturn.OK
        if probe.type & Gst.PadProbeType.BUFFER:
            return Gst.PadProbeReturn.DROP if self._takes(probe.get_buffer()) else Gst.PadProbeReturn.OK
        if (event := probe.get_event()).type == Gst.EventType.CAPS:
            self._wake()
            self._caps = event.parse_caps().copy()
        return Gst.PadProbeReturn.OK

    def _takes(self, buffer: Any) -> bool:
        pts, before = buffer.pts, self._latest
        # B-frames never keep their order for long, and a stream's first timestamps may not.
        self._in_order = self._in_order + 1 if before < pts != Gst.CLOCK_TIME_NONE else 0
        key = not buffer.has_flags(Gst.BufferFlags.DELTA_UNIT)
        may_idle = self._in_order >= _IN_ORDER and self._feed.quiet
        # NVIDIA's decoder gives up a picture only when later ones follow, so a glance may be one behind.
        overdue = pts - self._settled > 2 * self._every + _PATIENCE_NS or len(self._held) >= _MAX_HELD
        if self._sighted or not may_idle or (not key and self._stirs(buffer.get_size())) or overdue:
            self._wake()
        self._latest = pts
        restarts = may_idle and key and _restarts(buffer, self._caps)
        if not self._held:
            if not restarts:
                return False
            self._dozed = self._stamp = self._glanced = self._settled = self._counted = before
        self._held.append(_Packet(pts, buffer.copy_deep(), restarts))
        self._heard()
        if restarts:
            self._glance(len(self._held) - 1)
        elif pts > (due := self._glanced + self._every) + _SLACK_NS:
            later = [at for at, packet in enumerate(self._held) if packet.pts > self._glanced]
            self._glance(min(later, key=lambda at: abs(self._held[at].pts - due)))
        return True

    def _stirs(self, size: int) -> bool:
        stirs = bool(self._held and self._sizes) and size > _STIR * max(self._sizes)
        self._sizes.append(size)
        return stirs

    def _glance(self, at: int) -> None:
        start = max(index for index in range(at + 1) if self._held[index].restarts)
        *lead, glance = (packet for packet in self._held[start : at + 1] if packet.pts > self._glanced)
        self._feed.expect_burst()
        for packet in lead:
            self._push(packet, self._next_stamp())
        self._glanced = self._glances[self._next_stamp()] = glance.pts
        self._push(glance, self._stamp)
        self._forget()

    def _settle(self, pts: int, animal: bool) -> bool:
        """The service's thread calls it."""
        with self._lock:
            self._sighted |= animal and pts > self._woke
            if stands := not self._sighted and self._feed.quiet and pts > self._woke:
                self._settled = pts
        return stands

    def _forget(self) -> None:
        settled, held = self._settled, self._held
        self._feed.skip(sum(self._counted < packet.pts < settled for packet in held))
        self._counted = settled
        starts = (at for at, packet in enumerate(held) if packet.restarts and packet.pts <= settled)
        del held[: max(starts, default=0)]

    def _wake(self) -> None:
        if not self._held:
            return
        with self._lock:
            self._woke, self._sighted = self._latest, False
        self._glances.clear()
        self._forget()
        held, self._held = self._held, []
        self._feed.expect_burst()
        for packet in held:
            self._push(packet, packet.pts if packet.pts > self._settled else self._next_stamp())

    def _next_stamp(self) -> int:
        self._stamp += Gst.USECOND
        return self._stamp

    def _push(self, packet: _Packet, pts: int) -> None:
        buffer = packet.buffer.copy_deep()
        buffer.pts = buffer.dts = pts
        self._pushing = True
        try:
            self._pad.chain(buffer)
        finally:
            self._pushing = False


def _restarts(buffer: Any, caps: Any) -> bool:
    """Whether a keyframe is an IDR picture, from which any decoder can begin again."""
    stream = caps.get_structure(0)
    if stream.get_name() not in _RESTARTS or stream.get_string("alignment") != "au":
        return False
    content, (mask, kinds) = buffer.extract_dup(0, buffer.get_size()), _RESTARTS[stream.get_name()]
    return any(byte & mask in kinds for byte in _first_bytes(content, stream.get_string("stream-format")))


def _first_bytes(content: bytes, framing: str) -> Iterator[int]:
    if framing == "byte-stream":
        yield from (match[1][0] for match in re.finditer(rb"\0\0\x01(.)", content, re.DOTALL))
        return
    at = 0
    while at + 4 < len(content):
        yield content[at + 4]
        at += 4 + int.from_bytes(content[at : at + 4], "big")
