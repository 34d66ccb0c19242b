"""The end of every pipeline: decoded video in, model inputs out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edgekit.arrays import Bytes, Picture
from edgekit.gst import Gst, GstVideo, has_element
from edgekit.tasks.prepare import Fit, pad, prepare, to_channels
from edgekit.tasks.spec import ModelSpec

_NVIDIA = "nvvidconv interpolation-method=Bilinear"
# What cameras and software decoders give that NVIDIA's scaler can take from ordinary memory.
_UPLOADABLE = {"I420", "NV12", "UYVY", "YUY2", "YVYU"}
# The element type and channel count of each format that is asked for.
_LAYOUTS = {"GRAY8": ("u1", 1), "RGBA": ("u1", 4), "GRAY16_LE": ("<u2", 1)}


def scaling_elements(caps: Any, has: Callable[[str], bool] = has_element) -> str:
    """NVIDIA's scaler wherever it can do the job, else the fastest in software."""
    if caps.get_features(0).contains("memory:NVMM"):
        return _NVIDIA
    if has("nvvidconv") and caps.get_structure(0).get_string("format") in _UPLOADABLE:
        # It needs its own memory on at least one side.
        return f"nvvidconv ! video/x-raw(memory:NVMM),format=NV12 ! {_NVIDIA}"
    if has("videoconvertscale"):
        return "videoconvertscale add-borders=false dither=none"
    return "videoscale add-borders=false ! videoconvert dither=none"


class Scaler:
    """A bin that calls `deliver` with each (H, W, C) uint8 input, its fit and its Gst.Sample.

    It holds no queue, so one thread sees a frame's caps and then the frame.
    """

    def __init__(self, caps: Any, spec: ModelSpec, deliver: Callable[[Bytes, Fit, Any], None]) -> None:
        self._spec, self._deliver = spec, deliver
        elements = scaling_elements(caps)
        self._format = "RGBA" if spec.channels == 4 or _NVIDIA in elements else "GRAY8"
        self.bin = Gst.parse_bin_from_description(
            f"{elements} ! capsfilter name=size "
            "! appsink name=sink emit-signals=true sync=false async=false enable-last-sample=false",
            True,
        )
        self.pad = self.bin.get_static_pad("sink")
        self._probe = self.pad.add_probe(Gst.PadProbeType.EVENT_DOWNSTREAM, self._on_event)
        self._handler = self.bin.get_by_name("sink").connect("new-sample", self._on_sample)

    def release(self) -> None:
        """Drop the callbacks, which would keep the bin alive for ever."""
        self.pad.remove_probe(self._probe)
        self.bin.get_by_name("sink").disconnect(self._handler)

    def _on_event(self, _: Any, probe: Any) -> Any:
        """Scalers cannot letterbox, so ask for the camera's own shape whenever it changes."""
        event = probe.get_event()
        if event.type == Gst.EventType.CAPS:
            given = GstVideo.VideoInfo.new_from_caps(event.parse_caps())
            self._fit = Fit.of((given.width, given.height), self._spec.size)
            # Thermal counts keep their depth and size until they are stretched.
            raw = given.finfo.name.startswith("GRAY16")
            self._asked = ("GRAY16_LE", self._fit.camera) if raw else (self._format, self._fit.scaled)
            name, (width, height) = self._asked
            wanted = Gst.Caps.from_string(f"video/x-raw,format={name},width={width},height={height}")
            self._stride = GstVideo.VideoInfo.new_from_caps(wanted).stride[0]
            self.bin.get_by_name("size").set_property("caps", wanted)
        return Gst.PadProbeReturn.OK

    def _on_sample(self, sink: Any) -> Any:
        sample = sink.emit("pull-sample")
        if sample is not None:  # None while the pipeline stops
            picture = self._read(sample.get_buffer())
            if picture.dtype == np.uint8:
                pixels = pad(to_channels(picture, self._spec.channels), self._spec)
            else:
                pixels, _ = prepare(picture, self._spec)
            self._deliver(pixels, self._fit, sample)
        return Gst.FlowReturn.OK

    def _read(self, buffer: Any) -> Picture:
        """(h, w, C) pixels without the padding of their rows."""
        name, (width, height) = self._asked
        dtype, channels = _LAYOUTS[name]
        meta = GstVideo.buffer_get_video_meta(buffer)
        offset, stride = (meta.offset[0], meta.stride[0]) if meta else (0, self._stride)
        item = np.dtype(dtype).itemsize
        content = buffer.extract_dup(0, buffer.get_size())
        return np.ndarray((height, width, channels), dtype, content, offset, (stride, channels * item, item))
