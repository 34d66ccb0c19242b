import json
import os
import struct
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgekit import EdgekitError
from edgekit.clips import write_clip
from edgekit.edge.cameras.feed import Feed, Frame, Gap
from edgekit.edge.cameras.scaler import scaling_elements
from edgekit.edge.cameras.sources import parse_source
from edgekit.edge.cameras.stills import still_scaler
from edgekit.edge.cameras.video import Video
from edgekit.gst import Gst, GstVideo, has_element
from edgekit.tasks.prepare import prepare
from edgekit.tasks.spec import ModelSpec
from edgekit.thermal import Linear

GREY = ModelSpec(classes=("background", "udder"), width=320, height=256, channels=1)
COLOUR = GREY.model_copy(update={"channels": 4})


class Recorder(Feed):
    def __init__(self):
        super().__init__(threading.Event())
        self.frames = []
        self.put = self.frames.append


def video(source, spec=GREY, **settings):
    feed = Recorder()
    feed.spec = spec
    return Video("a", replace(parse_source(str(source), Path), **settings), feed), feed


def play(source, spec=GREY, **settings):
    camera, feed = video(source, spec, **settings)
    camera.play()
    return feed.frames


def pattern(width, height, channels):
    coarse = np.random.default_rng(0).integers(0, 256, (6, 8, 4), np.uint8)
    coarse[..., 3] = 255
    picture = cv2.resize(coarse, (width, height))
    return picture if channels == 4 else np.ascontiguousarray(picture[..., 0])


def difference(pixels, picture, spec):
    return np.abs(pixels[..., :3].astype(int) - prepare(picture, spec)[0][..., :3]).mean()


@pytest.mark.parametrize("spec", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("size", [(640, 480), (1280, 720), (426, 520)])
def test_a_clip_gives_what_prepare_gives(tmp_path, spec, size):
    """426x520 scales to 210 pixels, whose grey rows are padded."""
    picture = pattern(*size, spec.channels)
    write_clip(tmp_path / "a.mp4", [picture] * 6, 10)
    frames = play(tmp_path / "a.mp4", spec)
    assert np.diff([frame.time for frame in frames]) == pytest.approx([0.1] * 5)
    assert frames[-1].fit == prepare(picture, spec)[1]
    # Colour also loses to 4:2:0 chroma; a swap of channels or a wrong range would give 8 or more.
    assert difference(frames[-1].pixels, picture, spec) < (2.5 if spec is GREY else 4)


def test_thermal_counts_are_stretched_not_truncated(tmp_path):
    counts = pattern(161, 121, 1).astype(np.uint16) + 30000
    write_clip(tmp_path / "a.mkv", [counts] * 2, 9)
    frame = play(tmp_path / "a.mkv")[0]
    assert difference(frame.pixels, counts, GREY) == 0
    assert np.array_equal(frame.thermal.counts, counts)


def test_a_leptons_telemetry_rows_are_not_pixels(tmp_path):
    counts = pattern(160, 122, 1).astype(np.uint16) + 30000
    counts[120:] = 0
    write_clip(tmp_path / "a.mkv", [counts] * 2, 9)
    frame = play(tmp_path / "a.mkv")[0]
    assert frame.fit.camera == (160, 120)
    assert difference(frame.pixels, counts[:120], GREY) == 0


def test_swapped_bytes_can_be_declared(tmp_path):
    counts = pattern(160, 120, 1).astype(np.uint16) + 30000
    write_clip(tmp_path / "a.mkv", [counts.byteswap()], 9)
    decode = f"filesrc location={tmp_path}/a.mkv ! matroskademux ! avdec_ffv1"
    (frame,) = play(f"gst:{decode} ! capssetter caps=video/x-raw,format=GRAY16_BE")
    assert np.array_equal(frame.thermal.counts, counts)


def test_thermal_cameras_state_their_scale():
    gige = parse_source("gige://FLIR%20A700?ObjectDistance=1.2", Path)
    assert gige.properties == {
        "camera-name": "FLIR A700",
        "features": "IRFormat=TemperatureLinear10mK ObjectEmissivity=0.98 ObjectDistance=1.2",
    }
    sources = [
        "gige://",
        "gige://?IRFormat=TemperatureLinear100mK",
        "gige://?IRFormat=Radiometric",
        "lepton://2",
    ]
    scales = [parse_source(text, Path).calibration for text in sources]
    assert scales == [Linear(0.01), Linear(0.1), None, Linear(0.01)]
    assert parse_source("lepton://2", Path).properties == {"device": "/dev/video2"}
    with pytest.raises(ValueError, match="Feature=value"):
        parse_source("gige://?Gain=1%20UserSetSave", Path)


@pytest.mark.parametrize("tag", ["rotate-90", "rotate-180", "rotate-270", "flip-rotate-0", "flip-rotate-90"])
def test_a_rotation_tag_turns_frames_as_gstreamer_does(tmp_path, tag):
    write_clip(tmp_path / "a.mp4", [pattern(640, 360, 1)] * 3, 10)
    decode = f"gst:filesrc location={tmp_path}/a.mp4 ! qtdemux ! avdec_h264"
    _, method = GstVideo.video_orientation_from_tag(
        Gst.TagList.new_from_string(f"taglist,image-orientation={tag}")
    )
    ours = play(f'{decode} ! taginject tags="image-orientation={tag}"')[0]
    theirs = play(f"{decode} ! videoflip video-direction={int(method)}")[0]
    assert ours.fit == theirs.fit
    assert np.abs(ours.pixels.astype(int) - theirs.pixels).mean() < 1.5


def test_a_phones_upright_clip_comes_out_upright(tmp_path):
    path, picture = tmp_path / "a.mp4", pattern(640, 360, 1)
    write_clip(path, [picture] * 3, 10)
    content = bytearray(path.read_bytes())
    # The track header's matrix for a quarter turn clockwise.
    struct.pack_into(">6i", content, content.rindex(b"tkhd") + 44, 0, 2**16, 0, -(2**16), 0, 0)
    path.write_bytes(content)
    for frame in play(path):
        assert frame.fit.camera == (360, 640)
        assert difference(frame.pixels, np.ascontiguousarray(np.rot90(picture, -1)), GREY) < 2.5


def test_a_running_pipeline_takes_another_models_shape(tmp_path):
    picture, small = pattern(640, 480, 4), COLOUR.model_copy(update={"width": 160, "height": 128})
    write_clip(tmp_path / "a.mp4", [picture] * 6, 10)
    camera, feed = video(tmp_path / "a.mp4")
    feed.put = lambda frame: (feed.frames.append(frame), setattr(feed, "spec", small))
    camera.play()
    assert [frame.pixels.shape for frame in feed.frames] == [GREY.input_shape] + [small.input_shape] * 5
    assert difference(feed.frames[2].pixels, picture, small) < 4


@pytest.mark.parametrize("spec", [GREY, COLOUR], ids=["grey", "colour"])
def test_stills_of_changing_size_give_what_prepare_gives(spec):
    with still_scaler(spec) as scale:
        for shape in [
            (640, 480, 1),
            (161, 333, 1),
            (161, 333, 4),
            (320, 240, 1),
            (1921, 1080, 4),
            (640, 480, 1),
        ]:
            pixels, fit = scale(pattern(*shape))
            assert fit.camera == shape[:2]
            assert difference(pixels, pattern(*shape), spec) < 1.5


def test_a_live_pipeline_is_known_as_live_before_it_has_answered():
    assert video("gst:v4l2src device=/dev/null")[1].live
    assert not video("gst:videotestsrc")[1].live


def test_a_stream_may_change_its_size():
    part = "videotestsrc num-buffers=3 ! video/x-raw,width={},height={} ! joined. "
    frames = play("gst:" + part.format(640, 480) + part.format(1280, 720) + "concat name=joined")
    assert [frame.fit.scaled for frame in frames] == [(320, 240)] * 3 + [(320, 180)] * 3


def test_a_truncated_clip_is_an_error_after_its_frames(tmp_path):
    write_clip(tmp_path / "a.mkv", [pattern(64, 48, 1)] * 100, 10, "jpegenc ! matroskamux")
    assert len(play(tmp_path / "a.mkv")) == 100
    (tmp_path / "a.mkv").write_bytes((tmp_path / "a.mkv").read_bytes()[:40_000])
    camera, feed = video(tmp_path / "a.mkv")
    with pytest.raises(EdgekitError, match=r"of its 10\.0 s"):
        camera.play()
    assert 0 < len(feed.frames) < 100


@pytest.mark.parametrize(
    ("source", "cause"),
    [("gst:cowsrc", 'no element "cowsrc"'), ("gst:videotestsrc ! fakesink", "leave out the sink")],
)
def test_a_pipeline_that_cannot_work_is_refused_at_once(source, cause):
    with pytest.raises(EdgekitError, match=cause):
        video(source)


@pytest.mark.parametrize(
    ("caps", "present", "first"),
    [
        ("video/x-raw(memory:NVMM),format=NV12", {"nvvidconv"}, "nvvidconv interpolation-method=Bilinear"),
        ("video/x-raw,format=YUY2", {"nvvidconv"}, "nvvidconv ! video/x-raw(memory:NVMM)"),
        ("video/x-raw,format=RGB", {"nvvidconv"}, "videoscale"),
        ("video/x-raw,format=I420", set(), "videoscale"),
    ],
)
def test_nvidias_scaler_is_asked_for_where_it_exists(caps, present, first):
    caps = Gst.Caps.from_string(f"{caps},width=640,height=480")
    assert scaling_elements(caps, None, present.__contains__).startswith(first)


def test_a_live_feed_drops_its_oldest_frames_but_never_a_gap():
    feed = Feed(threading.Event())
    feed.live = True
    feed.put(Gap())
    for time in range(10):
        feed.put(Frame(None, None, time, 0, 0))
    gap, *frames = iter(feed.take, None)
    assert (gap, [frame.time for frame in frames]) == (Gap(), [6, 7, 8, 9])
    assert (feed.offered, feed.dropped) == (10, 6)


@pytest.mark.skipif(os.geteuid() != 0 or not has_element("aravissrc"), reason="needs root and Aravis")
def test_a_gige_camera_is_put_in_its_linear_mode(tmp_path):
    command = [sys.executable, Path(__file__).with_name("gige_camera.py"), tmp_path, "gige://127.0.0.1"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if "no private network" in done.stderr:
        pytest.skip("needs a private network")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "format": 2,
        "emissivity": 0.98,
        "counts": "uint16",
        "kelvin_per_count": 0.01,
    }


@pytest.mark.parametrize("tag", ["rotate-0", "rotate-90", "rotate-180", "rotate-270", "flip-rotate-90"])
def test_a_region_is_cut_from_the_upright_picture(tmp_path, tag):
    write_clip(tmp_path / "a.mp4", [pattern(640, 480, 1)] * 3, 10)
    decode = f"gst:filesrc location={tmp_path}/a.mp4 ! qtdemux ! avdec_h264"
    source = f'{decode} ! taginject tags="image-orientation={tag}"'
    whole = play(source, GREY.model_copy(update={"width": 640, "height": 640}))[0]
    width, height = whole.fit.camera
    expected = whole.pixels[height // 2 : height, width // 10 : width * 7 // 10]
    frame = play(source, region=(0.1, 0.5, 0.7, 1))[0]
    assert frame.fit.camera == expected.shape[1::-1]
    assert difference(frame.pixels, expected, GREY) < 1


def test_a_region_keeps_its_thermal_counts(tmp_path):
    counts = pattern(160, 120, 1).astype(np.uint16) + 30000
    write_clip(tmp_path / "a.mkv", [counts], 9)
    (frame,) = play(tmp_path / "a.mkv", region=(0.25, 0, 1, 0.5))
    assert np.array_equal(frame.thermal.counts, counts[:60, 40:])


@pytest.mark.parametrize("colour", ["red", "green", "blue"])
def test_a_1080p_clip_keeps_its_colours_when_scaled_small(tmp_path, colour):
    picture = np.full((1080, 1920, 3), 60, np.uint8)
    picture[..., ["red", "green", "blue"].index(colour)] = 200
    write_clip(tmp_path / "a.mp4", [picture], 10)
    # GStreamer rounds down each way. The colour matrix of small pictures would give 6 or more.
    assert difference(play(tmp_path / "a.mp4", COLOUR)[0].pixels, picture, COLOUR) < 3
