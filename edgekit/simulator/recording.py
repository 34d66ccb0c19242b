"""Simulated frames as files: a labelled dataset, or a clip."""

from collections.abc import Iterable
from pathlib import Path

from edgekit.arrays import Bytes, Picture
from edgekit.datasets.pictures import encode_png
from edgekit.errors import EdgekitError
from edgekit.gst import Gst, parse_pipeline, wrap_picture

H264 = (
    "videoconvert ! video/x-raw,format=I420 ! x264enc speed-preset=veryfast bitrate=2000 ! h264parse ! mp4mux"
)


def write_dataset(folder: Path, frames: Iterable[tuple[Bytes, Bytes]]) -> None:
    """`frames` are pictures with 0/1 masks."""
    for index, (picture, mask) in enumerate(frames):
        for role, pixels in (("images", picture), ("masks", mask * 255)):
            (folder / role).mkdir(parents=True, exist_ok=True)
            (folder / role / f"{index:05}.png").write_bytes(encode_png(pixels))


def write_clip(path: Path, pictures: Iterable[Picture], fps: int, encoder: str = H264) -> None:
    """`pictures` are all of one size and type."""
    pipeline = parse_pipeline(f"appsrc name=source format=time block=true ! {encoder} ! filesink name=sink")
    source, bus = pipeline.get_by_name("source"), pipeline.get_bus()
    pipeline.get_by_name("sink").set_property("location", str(path))
    pipeline.set_state(Gst.State.PLAYING)
    try:
        for index, picture in enumerate(pictures):
            caps, buffer = wrap_picture(picture, fps)
            buffer.pts, buffer.duration = index * Gst.SECOND // fps, Gst.SECOND // fps
            source.set_property("caps", caps)
            source.emit("push-buffer", buffer)
        source.emit("end-of-stream")
        message = bus.timed_pop_filtered(Gst.CLOCK_TIME_NONE, Gst.MessageType.EOS | Gst.MessageType.ERROR)
        if message.type == Gst.MessageType.ERROR:
            raise EdgekitError(f"{path}: GStreamer cannot write it ({message.parse_error()[0].message})")
    finally:
        pipeline.set_state(Gst.State.NULL)
