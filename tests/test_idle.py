"""Live H.264 and H.265 through real decoders. A bright patch stands for what a model would find."""

import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edgekit.clips import write_clip
from edgekit.demo.broker import free_port
from edgekit.edge.cameras import feed as feeds
from edgekit.edge.cameras.capture import capture_thread
from edgekit.edge.cameras.feed import Feed, Frame
from edgekit.edge.cameras.idle import Idler
from edgekit.edge.cameras.sources import parse_source
from edgekit.gst import Gst
from edgekit.tasks.spec import ModelSpec
from tests.helpers import background, rtsp_server, stored, wait_for, write_site

FPS, FRAMES = 25, 125
SPEC = ModelSpec(classes=("background", "cow"), width=128, height=64, channels=1)
X264 = "x264enc key-int-max=20 option-string=scenecut=0 pass=quant quantizer=20 bframes={} ! h264parse"
X265 = "x265enc key-int-max=20 qp=20 option-string=scenecut=0:bframes=0:open-gop={} ! h265parse"


def picture(index, animal):
    """Its number is in the top row of bars. Grain keeps the packets of one size."""
    pixels = np.random.default_rng(index).integers(40, 70, (64, 128), np.uint8)
    pixels[:16] += np.repeat(np.unpackbits(np.uint8(index)), 16) * 40
    pixels[32:, :32] += 150 * animal
    return pixels


def watch(tmp_path, monkeypatch, encoder, draw, parser="identity", idle_s=0.4):
    """Each frame that a station would get, by its number; and the feed."""
    monkeypatch.setattr(feeds, "_QUIET_S", 0.3)
    clip = tmp_path / "a.mp4"
    write_clip(
        clip, map(draw, range(FRAMES)), FPS, f"videoconvert ! video/x-raw,format=I420 ! {encoder} ! mp4mux"
    )
    source = parse_source(f"gst:filesrc location={clip} ! qtdemux ! {parser} ! clocksync", Path)
    ready, seen = threading.Event(), []
    feed = Feed(ready)
    thread = capture_thread("a", replace(source, live=True, idle_s=idle_s), SPEC, feed)
    thread.start()
    while isinstance(frame := feed.take(), Frame | None):
        if frame is None:
            ready.wait(0.01)
            ready.clear()
            continue
        animal = frame.pixels[32:, :32].mean() > 110
        feed.saw(frame.time, animal)
        if frame.glance is None or frame.glance(animal):
            bars = frame.pixels[:16].reshape(16, 8, 16).mean(axis=(0, 2)) > 75
            seen.append((int(np.packbits(bars)[0]), frame.time))
    feed.close()
    thread.join()
    numbers, times = np.array(seen).T
    assert (np.diff(numbers) > 0).all()
    return set(numbers.astype(int).tolist()), times - numbers / FPS, feed


@pytest.mark.parametrize(
    ("encoder", "parser"),
    [
        (X264.format(0), "identity"),
        (X264.format(0), "h264parse ! video/x-h264,stream-format=byte-stream"),
        (X265.format(0), "identity"),
    ],
    ids=["h264", "h264-byte-stream", "h265"],
)
def test_an_empty_scene_is_glanced_at_and_a_passage_is_whole(tmp_path, monkeypatch, encoder, parser):
    passage = range(73, 95)
    seen, starts, feed = watch(tmp_path, monkeypatch, encoder, lambda at: picture(at, at in passage), parser)
    assert seen >= set(passage)
    assert len(seen & set(range(40, 70))) <= 3
    assert feed.skipped > 25 and feed.dropped == 0
    # Late frames keep their capture times.
    assert np.ptp(starts[1:]) < 0.05


def test_an_empty_glance_does_not_settle_an_earlier_one_with_an_animal():
    """After a stall, several glances can come back before the next packet wakes the camera."""
    feed = Feed(threading.Event())
    feed.quiet = True
    idler = Idler(Gst.Pad.new("sink", Gst.PadDirection.SINK), feed, 1, print)
    verdicts = [idler._settle(second * Gst.SECOND, second == 2) for second in range(1, 6)]
    assert verdicts == [True, False, False, False, False]


def test_a_dash_between_two_glances_wakes_the_camera(tmp_path, monkeypatch):
    dash = range(83, 87)

    def draw(index):
        pixels = picture(0, index in dash)
        pixels[32:, :32] += np.random.default_rng(index).integers(0, 30, (32, 32), np.uint8) * (index in dash)
        pixels[:16] = 55 + np.repeat(np.unpackbits(np.uint8(index)), 16) * 40
        return pixels

    seen, _, feed = watch(tmp_path, monkeypatch, X264.format(0), draw, idle_s=0.8)
    assert seen >= set(dash)
    assert feed.skipped > 0


@pytest.mark.parametrize(
    ("encoder", "animal", "idle_s"),
    [(X264.format(0), 1, 0.4), (X264.format(0), 0, 0), (X264.format(2), 0, 0.4), (X265.format(1), 0, 0.4)],
    ids=["a-resting-animal", "switched-off", "b-frames", "open-gop"],
)
def test_every_frame_is_inferred(tmp_path, monkeypatch, encoder, animal, idle_s):
    seen, _, feed = watch(tmp_path, monkeypatch, encoder, lambda at: picture(at, animal), idle_s=idle_s)
    assert feed.skipped == 0
    assert len(seen) + feed.dropped == FRAMES


def test_the_service_idles_on_rtsp_and_measures_the_same_visit(tmp_path, bundle, footage):
    empty, udder = (next(frame for frame, mask in footage if mask.any() == seen) for seen in (False, True))
    frames = [empty] * 160 + [udder] * 40 + [empty] * 100
    encoder = f"videoconvert ! video/x-raw,format=I420 ! {X264.format(0)} ! mp4mux"
    write_clip(tmp_path / "a.mp4", frames, FPS, encoder)
    source = {"a": f"rtsp://127.0.0.1:{(port := free_port())}/stream"}
    site = write_site(tmp_path, bundle, source, monitor={"metrics_every_s": 1})
    with rtsp_server(tmp_path / "a.mp4", port), background("run", site, log=tmp_path / "log"):
        wait_for(lambda: "a: receiving" in (tmp_path / "log").read_text() and stored(tmp_path, "udder"))
    (visit,), metrics = stored(tmp_path, "udder"), stored(tmp_path, "metrics")[-1]
    assert visit["measures"]["duration_s"] == pytest.approx(39 / FPS, abs=0.1)
    assert metrics["frames_skipped"] > 30
