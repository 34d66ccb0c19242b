"""The end of every pipeline: decoded video in, model inputs out."""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from edgekit.arrays import Bytes, Picture, Size
from edgekit.gst import Gst, GstVideo, has_element
from edgekit.tasks.prepare import Fit, pad, prepare, to_channels
from edgekit.tasks.spec import ModelSpec

# Left, top, right and bottom: a region's as shares of the upright picture, and a box's in pixels.
Region: TypeAlias = tuple[float, float, float, float]
Box: TypeAlias = tuple[int, int, int, int]
WHOLE: Region = (0, 0, 1, 1)

_NVIDIA = "nvvidconv interpolation-method=Bilinear"
# What cameras and software decoders give that NVIDIA's scaler can take from ordinary memory.
_UPLOADABLE = {"I420", "NV12", "UYVY", "YUY2", "YVYU"}
# The element type and channel count of each format that is asked for.
_LAYOUTS = {"GRAY8": ("u1", 1), "RGBA": ("u1", 4), "GRAY16_LE": ("<u2", 1), "GRAY16_BE": (">u2", 1)}
# A Lepton with its telemetry on ends each frame with rows that are not pixels.
_LEPTON_ROWS = {(122, 160): 120, (63, 80): 60}


def scaling_elements(caps: Any, box: Box | None = None, has: Callable[[str], bool] = has_element) -> str:
    """NVIDIA's scaler wherever it can do the job, else the fastest in software. They keep only `box`."""
    given = GstVideo.VideoInfo.new_from_caps(caps)
    # Its setters need left before right, and top before bottom.
    nvidia = _NVIDIA + (" left={} top={} right={} bottom={}".format(*box) if box else "")
    if caps.get_features(0).contains("memory:NVMM"):
        return nvidia
    if has("nvvidconv") and given.finfo.name in _UPLOADABLE and not (given.width | given.height) % 2:
        # It needs its own memory on at least one side.
        return f"nvvidconv ! video/x-raw(memory:NVMM),format=NV12 ! {nvidia}"
    # Scaling before converting takes a sixth of the time of videoconvertscale.
    software = "videoscale add-borders=false ! videoconvert dither=none"
    if box:
        right, bottom = given.width - box[2], given.height - box[3]
        return f"videocrop left={box[0]} top={box[1]} right={right} bottom={bottom} ! {software}"
    return software


def box_of(region: Region, stored: Size, turns: int = 0, mirrored: bool = False) -> Box:
    """Where a region lies in a picture that is stored before its mirroring and clockwise quarter turns."""
    left, top, right, bottom = region
    for _ in range(turns):
        left, top, right, bottom = top, 1 - right, bottom, 1 - left
    if mirrored:
        left, right = 1 - right, 1 - left

    def span(start: float, stop: float, side: int) -> tuple[int, int]:
        """Even, as 4:2:0 colour needs, and never empty."""
        first = max(0, min(2 * round(start * side / 2), side - side % 2 - 2))
        return first, side if stop == 1 else min(side, max(first + 2, 2 * round(stop * side / 2)))

    (left, right), (top, bottom) = span(left, right, stored[0]), span(top, bottom, stored[1])
    return left, top, right, bottom


class Scaler:
    """A bin that calls `deliver` with each (H, W, C) uint8 input, its fit and its counts.

    The counts are (H, W) uint16 for 16-bit grey video, and otherwise None. The bin holds no queue, so one
    thread sees a frame's caps and then the frame.
    """

    def __init__(
        self, spec: ModelSpec, deliver: Callable[[Bytes, Fit, Picture | None], None], region: Region = WHOLE
    ) -> None:
        self._spec, self._deliver, self._region = spec, deliver, region
        self._caps: Any = None
        self._turns, self._mirrored = 0, False
        # The elements between the two below, and their description.
        self._middle: Any = None
        self._built = ""
        self.bin = Gst.parse_bin_from_description(
            "identity name=head "
            "appsink name=sink emit-signals=true sync=false async=false enable-last-sample=false",
            False,
        )
        self._head, self._sink = self.bin.get_by_name("head"), self.bin.get_by_name("sink")
        self.pad = Gst.GhostPad.new("sink", self._head.get_static_pad("sink"))
        self.bin.add_pad(self.pad)
        self._probe = self.pad.add_probe(Gst.PadProbeType.EVENT_DOWNSTREAM, self._on_event)
        self._handler = self._sink.connect("new-sample", self._on_sample)
        self._build("identity")

    def aim(self, spec: ModelSpec) -> None:
        """Scale the next frames for another model. Call it from the streaming thread, ahead of the bin."""
        if spec is not self._spec:
            self._spec = spec
            self._ask()

    def release(self) -> None:
        """Drop the callbacks, which would keep the bin alive for ever."""
        self.pad.remove_probe(self._probe)
        self._sink.disconnect(self._handler)

    def _on_event(self, _: Any, probe: Any) -> Any:
        event = probe.get_event()
        if event.type == Gst.EventType.CAPS:
            self._caps = event.parse_caps().copy()
            self._ask()
        elif event.type == Gst.EventType.TAG:
            tag = event.parse_tag().get_string(Gst.TAG_IMAGE_ORIENTATION)[1] or ""
            if orientation := re.fullmatch(r"(flip-)?rotate-(0|90|180|270)", tag):
                self._mirrored, self._turns = bool(orientation[1]), int(orientation[2]) // 90
                self._ask()
        return Gst.PadProbeReturn.OK

    def _ask(self) -> None:
        """Scalers cannot letterbox, so ask for the camera's own shape whenever it changes."""
        if self._caps is None:
            return
        given = GstVideo.VideoInfo.new_from_caps(self._caps)
        name, size = given.finfo.name, (given.width, given.height)
        if name.startswith("GRAY16"):
            # Thermal counts pass untouched: even a change of byte order can rescale them.
            elements = "identity"
        else:
            left, top, right, bottom = box = box_of(self._region, size, self._turns, self._mirrored)
            elements = scaling_elements(self._caps, None if box == (0, 0, *size) else box)
            cropped, sideways = (right - left, bottom - top), self._turns % 2
            self._fit = Fit.of(cropped[::-1] if sideways else cropped, self._spec.size)
            name = "RGBA" if self._spec.channels == 4 or _NVIDIA in elements else "GRAY8"
            size = self._fit.scaled[::-1] if sideways else self._fit.scaled
        wanted = "video/x-raw,format={},width={},height={}".format(name, *size)
        self._asked = name, size
        self._stride = GstVideo.VideoInfo.new_from_caps(Gst.Caps.from_string(wanted)).stride[0]
        self._build(f"{elements} ! capsfilter caps={wanted} name=from-{given.width}x{given.height}")

    def _build(self, elements: str) -> None:
        """NVIDIA's scaler sizes its buffers once, so any change gets new elements."""
        if elements == self._built:
            return
        if self._middle:
            self.bin.remove(self._middle)
            self._middle.set_state(Gst.State.NULL)
        self._built, self._middle = elements, Gst.parse_bin_from_description(elements, True)
        self.bin.add(self._middle)
        self._middle.link(self._sink)
        self._head.link_pads_full("src", self._middle, "sink", Gst.PadLinkCheck.NOTHING)
        self._middle.sync_state_with_parent()

    def _on_sample(self, sink: Any) -> Any:
        sample = sink.emit("pull-sample")
        if sample is None:  # the pipeline is stopping
            return Gst.FlowReturn.OK
        picture = self._upright(self._read(sample.get_buffer()))
        if picture.dtype == np.uint8:
            self._deliver(pad(to_channels(picture, self._spec.channels), self._spec), self._fit, None)
        else:
            counts = picture[: _LEPTON_ROWS.get(picture.shape[:2]), :, 0]
            left, top, right, bottom = box_of(self._region, (counts.shape[1], counts.shape[0]))
            counts = counts[top:bottom, left:right].astype(np.uint16, copy=False)
            self._deliver(*prepare(counts, self._spec), counts)
        return Gst.FlowReturn.OK

    def _upright(self, picture: Picture) -> Picture:
        """Turning the scaled frame costs less than turning the camera's, and works behind any scaler."""
        if self._mirrored:
            picture = picture[:, ::-1]
        return np.rot90(picture, -self._turns) if self._turns else picture

    def _read(self, buffer: Any) -> Picture:
        """(h, w, C) pixels without the padding of their rows."""
        name, (width, height) = self._asked
        dtype, channels = _LAYOUTS[name]
        # NVIDIA's scaler passes on its input's layout, which is not that of its output.
        meta = None if _NVIDIA in self._built else GstVideo.buffer_get_video_meta(buffer)
        offset, stride = (meta.offset[0], meta.stride[0]) if meta else (0, self._stride)
        item = np.dtype(dtype).itemsize
        content = buffer.extract_dup(0, buffer.get_size())
        return np.ndarray((height, width, channels), dtype, content, offset, (stride, channels * item, item))
