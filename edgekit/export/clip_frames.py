"""Frames spread over a video file, decoded by GStreamer as the service would."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgekit.arrays import Picture
from edgekit.errors import EdgekitError
from edgekit.gst import Gst, GstVideo, parse_pipeline

# Of a longer clip, only the key frames are decoded.
_LONG_S = 1200
_STALLED = 60 * Gst.SECOND


def clip_frames(path: Path, count: int) -> Iterator[tuple[float, Picture]]:
    """Up to `count` times in seconds, each with an (H, W, 3) uint8 or (H, W) uint16 picture."""
    pipeline = parse_pipeline(
        "filesrc name=source ! parsebin ! identity name=thin ! decodebin ! video/x-raw ! identity name=pick "
        "! videoconvert dither=none ! videoflip video-direction=auto ! video/x-raw,format={RGBA,GRAY16_LE} "
        "! appsink name=sink sync=false max-buffers=2"
    )
    pipeline.get_by_name("source").set_uri(path.absolute().as_uri())
    sink, due, gap = pipeline.get_by_name("sink"), 0, 0

    def pick(_: object, probe: Gst.PadProbeInfo) -> object:
        nonlocal due
        if (time := probe.get_buffer().pts) < due:
            return Gst.PadProbeReturn.DROP
        due = time + gap
        return Gst.PadProbeReturn.OK

    def check() -> None:
        if message := pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR):
            raise EdgekitError(
                f"{path}: cannot play it ({message.parse_error()[0].message}) Give a clip, or a folder."
            )

    try:
        pipeline.set_state(Gst.State.PAUSED)
        pipeline.get_state(_STALLED)
        check()
        duration = max(pipeline.query_duration(Gst.Format.TIME)[1], 0)
        gap = duration // count
        if duration > _LONG_S * Gst.SECOND:
            pipeline.get_by_name("thin").set_property("drop-buffer-flags", Gst.BufferFlags.DELTA_UNIT)
        pipeline.get_by_name("pick").get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, pick)
        pipeline.set_state(Gst.State.PLAYING)
        for _ in range(count):
            while (sample := sink.emit("try-pull-sample", Gst.SECOND // 10)) is None:
                check()
                if sink.get_property("eos"):
                    return
            buffer, info = sample.get_buffer(), GstVideo.VideoInfo.new_from_caps(sample.get_caps())
            rows = np.frombuffer(buffer.extract_dup(0, info.stride[0] * info.height), np.uint8).reshape(
                info.height, -1
            )
            colour = info.finfo.name == "RGBA"
            yield (
                buffer.pts / Gst.SECOND,
                rows.reshape(info.height, -1, 4)[..., :3] if colour else rows.view("<u2")[:, : info.width],
            )
    finally:
        pipeline.set_state(Gst.State.NULL)
