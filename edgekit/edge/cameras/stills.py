"""Still pictures, through the same GStreamer scaler as video."""

import queue
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from edgekit.arrays import Bytes, Picture
from edgekit.datasets.stills import read_still
from edgekit.edge import clock
from edgekit.edge.cameras.feed import Feed, Frame
from edgekit.edge.cameras.scaler import Scaler
from edgekit.errors import EdgekitError
from edgekit.gst import Gst, parse_pipeline, wrap_picture
from edgekit.tasks.prepare import Fit, prepare, to_channels, to_eight_bits
from edgekit.tasks.spec import ModelSpec
from edgekit.thermal import Thermogram

_TIMEOUT_S = 30


@contextmanager
def still_scaler(spec: ModelSpec) -> Iterator[Callable[[Picture], tuple[Bytes, Fit]]]:
    """Yield `prepare` as GStreamer does it, for pictures of any size."""
    results: queue.SimpleQueue[tuple[Bytes, Fit]] = queue.SimpleQueue()
    pipeline = parse_pipeline("pipeline.( appsrc name=source format=time )")
    source = pipeline.get_by_name("source")
    scaler = Scaler(spec, lambda pixels, fit, _: results.put((pixels, fit)))
    pipeline.add(scaler.bin)
    source.get_static_pad("src").link(scaler.pad)

    def scale(picture: Picture) -> tuple[Bytes, Fit]:
        caps, buffer = wrap_picture(to_channels(to_eight_bits(picture), spec.channels))
        source.set_property("caps", caps)
        source.emit("push-buffer", buffer)
        try:
            return results.get(timeout=_TIMEOUT_S)
        except queue.Empty:
            raise EdgekitError(
                f"GStreamer cannot scale a picture of shape {picture.shape}. Scale it down."
            ) from None

    pipeline.set_state(Gst.State.PLAYING)
    try:
        yield scale
    finally:
        pipeline.set_state(Gst.State.NULL)
        scaler.release()


def play_stills(stills: Mapping[str, Path], feed: Feed) -> None:
    """Feed each picture. An unreadable one does not hold up the rest, and is an error at the end."""
    faults = []
    for spec, names in groupby(stills, lambda _: feed.spec):
        with still_scaler(spec) as scale:
            for name in names:
                if feed.closed.is_set():
                    break
                try:
                    still = read_still(stills[name])
                    pixels, fit = (
                        prepare(still.counts, spec) if isinstance(still, Thermogram) else scale(still)
                    )
                except EdgekitError as error:
                    faults.append(str(error))
                    continue
                now, thermal = time.monotonic(), still if isinstance(still, Thermogram) else None
                feed.put(Frame(pixels, fit, now, clock.now(), now, name, thermal))
    if faults:
        raise EdgekitError("\n".join(faults))
