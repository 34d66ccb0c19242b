import json

import cv2
import numpy as np
import pytest

from tests.helpers import edgekit, refusal, save


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_a_clip_gives_a_line_a_frame_and_a_video(bundle, clip, footage, tmp_path):
    edgekit("predict", bundle, clip, "-o", tmp_path / "a.jsonl", "--video", tmp_path / "a.mp4")
    results = lines((tmp_path / "a.jsonl").read_text())
    assert [line["time_s"] for line in results] == pytest.approx(np.arange(len(footage)) / 25)
    assert [bool(line["regions"]) for line in results] == [truth.any() for _, truth in footage]
    mask, truth = np.zeros((480, 640), np.uint8), footage[0][1]
    cv2.fillPoly(mask, [np.array(region["outline"]) for region in results[0]["regions"]], 1)
    assert (mask & truth).sum() / (mask | truth).sum() > 0.85

    video = cv2.VideoCapture(str(tmp_path / "a.mp4"))
    assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)) == (len(footage), 25)
    assert np.ptp(video.read()[1], axis=2).max() > 100  # a coloured outline on a grey frame


def test_stills_are_named_and_mistakes_leave_no_file(bundle, footage, tmp_path):
    still = save(tmp_path / "stills/a.png", footage[0][0])
    assert [line["image"] for line in lines(edgekit("predict", bundle, still.parent).stdout)] == ["a.png"]
    (tmp_path / "text.mp4").write_text("not a clip")
    before = set(tmp_path.iterdir())
    for arguments, cause in [
        (["gone.mp4"], "gone.mp4 does not exist"),
        (["text.mp4", "-o", "a.jsonl", "--video", "a.mp4"], "text.mp4: "),
        (["stills", "--video", "text.mp4"], "a new .mp4 file"),
        (["gst:videotestsrc is-live=true"], "Use edgekit run"),
    ]:
        assert cause in refusal("predict", bundle, *arguments, cwd=tmp_path)
    assert set(tmp_path.iterdir()) == before


def test_bench_gives_both_precisions_and_a_plot(bundle, tmp_path):
    rows = json.loads(edgekit("bench", bundle, "--plot", tmp_path / "a.png", "--json").stdout)
    assert [row["model"]["precision"] for row in rows] == ["int8", "float"]
    assert rows[0]["metrics"] == json.loads(edgekit("eval", bundle, "--json").stdout)["metrics"]
    assert all(row["fps"] > 0 for row in rows)
    assert cv2.imread(str(tmp_path / "a.png")).shape == (450, 700, 3)
