"""Writing pictures as a video file."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from edgekit.arrays import Picture
from edgekit.errors import EdgekitError
from edgekit.files import replacing
from edgekit.gst import Gst, parse_pipeline, wrap_picture


def h264(settings: str = "") -> str:
    """An encoder for `write_clip`. `settings` are x264enc's, and override the defaults."""
    encoder = f"x264enc speed-preset=veryfast bitrate=2000 {settings}"
    return f"videoconvert ! video/x-raw,format=I420 ! {encoder} ! h264parse ! mp4mux"


H264 = h264()
# Lossless, so it suits 16-bit thermal counts.
FFV1 = "avenc_ffv1 ! matroskamux"
_QUEUED_BYTES = 32 * 2**20


def write_clip(path: Path, pictures: Iterable[Picture], fps: int, encoder: str | None = None) -> None:
    """`pictures` are all of one size and type. The default is H264 for uint8, and FFV1 for uint16."""
    pictures = iter(pictures)
    if (first := next(pictures, None)) is None:
        raise EdgekitError(f"{path}: there are no frames to write.")
    encoder = encoder or (H264 if first.itemsize == 1 else FFV1)
    pipeline = parse_pipeline(f"appsrc name=source format=time ! {encoder} ! filesink name=sink")
    source, bus = pipeline.get_by_name("source"), pipeline.get_bus()

    def wait(nanoseconds: int) -> None:
        message = bus.timed_pop_filtered(nanoseconds, Gst.MessageType.EOS | Gst.MessageType.ERROR)
        if message and message.type == Gst.MessageType.ERROR:
            raise EdgekitError(f"{path}: GStreamer cannot write it ({message.parse_error()[0].message})")

    with replacing(path) as file:
        pipeline.get_by_name("sink").set_property("location", file.name)
        pipeline.set_state(Gst.State.PLAYING)
        try:
            for index, picture in enumerate(chain([first], pictures)):
                caps, buffer = wrap_picture(picture, fps)
                buffer.pts, buffer.duration = index * Gst.SECOND // fps, Gst.SECOND // fps
                source.set_property("caps", caps)
                source.emit("push-buffer", buffer)
                # appsrc's own blocking would wait for ever on an encoder that has failed.
                while source.get_property("current-level-bytes") > _QUEUED_BYTES:
                    wait(5 * Gst.MSECOND)
            source.emit("end-of-stream")
            wait(Gst.CLOCK_TIME_NONE)
        finally:
            pipeline.set_state(Gst.State.NULL)
