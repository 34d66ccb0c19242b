"""The service's pipelines, against plain software decoding and training's own scaling."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gi.repository import GObject

from edgekit.arrays import Bytes
from edgekit.doctor.findings import Result
from edgekit.doctor.self_test.samples import CLIPS, FRAMES, SIZE
from edgekit.edge.cameras.scaler import Region
from edgekit.edge.cameras.sources import parse_source
from edgekit.edge.predict import frames_of
from edgekit.engines.nvidia import jetson_release
from edgekit.errors import EdgekitError
from edgekit.gst import Gst, parse_pipeline
from edgekit.tasks import ModelSpec
from edgekit.tasks.prepare import prepare

_SOFTWARE = {"H.264": "qtdemux ! h264parse ! avdec_h264", "H.265": "qtdemux ! h265parse ! avdec_h265"}
# Each case's clip, and the elements that a Jetson should use. A USB camera's frames come raw.
CASES = {
    "H.264": ("H.264", {"nvv4l2decoder", "nvvidconv"}),
    "H.265": ("H.265", {"nvv4l2decoder", "nvvidconv"}),
    "raw": ("H.264", {"nvvidconv"}),
    "cropped": ("H.264", {"nvv4l2decoder", "nvvidconv"}),
}
_REGION = 0.25, 0.5, 0.75, 1
_SPEC = ModelSpec(classes=("background", "animal"), width=640, height=384, channels=4)
# Mean differences, in levels of 255: as other filters give, and as a wrong colour matrix does.
_ALIKE, _TINTED = 3, 12


def pixels(case: str) -> Iterator[Result]:
    codec, nvidias = CASES[case]
    source = parse_source(str(CLIPS[codec]), Path)
    if case == "raw":
        source = replace(source, pipeline=f"{source.pipeline} ! {_SOFTWARE[codec]}")
    if case == "cropped":
        source = replace(source, region=_REGION)
    used: list[str] = []

    def note_elements(sink: Any) -> bool:
        while sink.get_parent():
            sink = sink.get_parent()
        sink.iterate_recurse().foreach(lambda element: used.extend(_name_if_it_makes_pixels(element)))
        return False  # once

    GObject.add_emission_hook(Gst.ElementFactory.make("appsink"), "new-sample", note_elements)
    given = [frame.pixels for frame in frames_of(source, _SPEC)]
    used.sort()
    through = f"through {', '.join(used)}"
    if len(given) != FRAMES:
        yield "fail", f"{len(given)} of {FRAMES} frames came {through}", "Report this."
        return
    pairs = zip(given, _in_software(codec, source.region), strict=True)
    error = max(float(np.abs(ours[..., :3].astype(int) - plain[..., :3]).mean()) for ours, plain in pairs)
    detail = f"{FRAMES} frames {through} are within {error:.1f} levels of software's"
    figures = {"elements": used, "mean_error": round(error, 2)}
    if error > _ALIKE:
        cure = "Report this: models will be less accurate."
        yield "fail" if error > _TINTED else "warn", detail, cure, figures
    elif jetson_release() and (unused := nvidias - set(used)):
        cure = "Run: sudo apt install nvidia-l4t-gstreamer && rm -rf ~/.cache/gstreamer-1.0"
        yield "warn", f"{detail}, but without {' and '.join(sorted(unused))}", cure, figures
    else:
        yield "ok", detail, None, figures


def repeated(path: Path, times: int) -> Path:
    """Write the H.264 sample so many times over, without encoding it again."""
    # Without `identity`, the demuxers would race for the pads of `concat`.
    copies = " ".join(f"filesrc name=copy{index} ! qtdemux ! identity ! joined." for index in range(times))
    pipeline = parse_pipeline(f"concat name=joined ! h264parse ! mp4mux ! filesink name=sink {copies}")
    pipeline.get_by_name("sink").set_property("location", str(path))
    for index in range(times):
        pipeline.get_by_name(f"copy{index}").set_property("location", str(CLIPS["H.264"]))
    pipeline.set_state(Gst.State.PLAYING)
    end = pipeline.get_bus().timed_pop_filtered(
        Gst.CLOCK_TIME_NONE, Gst.MessageType.EOS | Gst.MessageType.ERROR
    )
    pipeline.set_state(Gst.State.NULL)
    if end.type == Gst.MessageType.ERROR:
        raise EdgekitError(f"{path}: {end.parse_error()[0].message.rstrip('.')}. Free some space there.")
    return path


def _name_if_it_makes_pixels(element: Any) -> list[str]:
    kinds = factory.get_metadata("klass").split("/") if (factory := element.get_factory()) else []
    return [factory.get_name()] if "Video" in kinds and "Parser" not in kinds else []


def _in_software(codec: str, region: Region) -> Iterator[Bytes]:
    """Each frame's (H, W, 4) input."""
    left, top, right, bottom = (round(share * side) for share, side in zip(region, SIZE * 2, strict=True))
    pipeline = parse_pipeline(
        f"filesrc name=source ! {_SOFTWARE[codec]} ! videoconvert ! video/x-raw,format=RGBA "
        "! appsink name=sink sync=false max-buffers=2"
    )
    pipeline.get_by_name("source").set_property("location", str(CLIPS[codec]))
    pipeline.set_state(Gst.State.PLAYING)
    try:
        while sample := pipeline.get_by_name("sink").emit("pull-sample"):
            content = sample.get_buffer().extract_dup(0, sample.get_buffer().get_size())
            picture = np.frombuffer(content, np.uint8).reshape(*SIZE[::-1], 4)
            yield prepare(picture[top:bottom, left:right], _SPEC)[0]
    finally:
        pipeline.set_state(Gst.State.NULL)
