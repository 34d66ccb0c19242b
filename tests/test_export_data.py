"""What `--data` may be, and the report that an export leaves."""

import re
import shutil

import numpy as np
import pytest

import edgekit as api
from edgekit import EdgekitError
from edgekit.bundle import Bundle
from edgekit.clips import write_clip
from edgekit.datasets import open_dataset
from edgekit.datasets.pictures import read_picture
from edgekit.demo import MODELS
from edgekit.export.clip_frames import clip_frames
from edgekit.export.data import first_frames
from edgekit.export.report import report_path
from tests.helpers import edgekit, refusal, save, stored, write_site


def test_a_set_and_a_clip_calibrate_together_and_only_the_set_scores(dataset, clip, bundle, tmp_path):
    edgekit("export", MODELS["udder"], "--int8", "--data", dataset, "--data", clip, "-o", tmp_path / "a.ekb")
    manifest = Bundle(tmp_path / "a.ekb").manifest
    sources, _, names = zip(*(name.partition("/") for name in manifest.calibration.frames), strict=True)
    assert set(sources) == {dataset.name, clip.name}
    training = {sample.name for sample in open_dataset(dataset).split("train")}
    assert all(name in training or re.search(r"@\d+\.\d\ds", name) for name in names)
    assert manifest.test.metrics["float"] == Bundle(bundle).manifest.test.metrics["float"]


def test_with_no_labels_no_accuracy_is_claimed(clip, tmp_path):
    assert (
        "There were no labels"
        in edgekit("export", MODELS["udder"], "--int8", "--data", clip, "-o", tmp_path / "a.ekb").stdout
    )
    assert "accuracy is unknown" in report_path(tmp_path / "a.ekb").read_text()
    assert "made without labels" in refusal("eval", tmp_path / "a.ekb")
    edgekit("run", write_site(tmp_path, tmp_path / "a.ekb", {"parlour": clip}))
    assert "int8 scores" in stored(tmp_path, "udder")[0]["model"]["reason"]
    assert not stored(tmp_path, "accuracy")


def test_a_flir_recording_gives_frames_as_a_clip_does(real_data):
    path = max((real_data / "radiometric").rglob("*.seq"), key=lambda path: path.stat().st_size)
    frames = first_frames(path)
    assert 1 <= len(frames) <= 4
    assert all(max(read_picture(frame.image).shape) == 256 for frame in frames)


def test_empty_frames_cannot_pass_the_gate(footage, tmp_path):
    for index, (frame, _) in enumerate([pair for pair in footage if not pair[1].any()][:6]):
        save(tmp_path / f"empty/{index}.png", frame)
    with pytest.raises(EdgekitError, match=r"finds no \w+ in 6 frames"):
        api.export_bundle(MODELS["udder"], tmp_path / "a.ekb", data=tmp_path / "empty")


def test_clip_frames_are_spread_and_keep_their_depth(clip, footage, tmp_path):
    times = [time for time, _ in clip_frames(clip, 10)]
    assert len(times) == 10
    assert times[-1] - times[0] > 0.8 * len(footage) / 25
    counts = np.random.default_rng(0).integers(29000, 31000, (3, 30, 41), np.uint16)
    write_clip(tmp_path / "raw.mkv", counts, 5, "avenc_ffv1 ! matroskamux")
    np.testing.assert_array_equal([picture for _, picture in clip_frames(tmp_path / "raw.mkv", 9)], counts)
    (tmp_path / "text.mp4").write_text("no video")
    with pytest.raises(EdgekitError, match=r"text\.mp4: cannot play it"):
        list(clip_frames(tmp_path / "text.mp4", 9))


def test_the_report_stands_alone_and_keeps_names_as_text(dataset, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "data")
    for file in list(copy.glob("*/*.png")):
        file.rename(file.with_name(f'"><script>{file.name}'))
    model = shutil.copy(MODELS["udder"], tmp_path / "<b>.onnx")
    path = api.export_bundle(model, tmp_path / "a.ekb", data=copy)
    page, manifest = report_path(path).read_text(), Bundle(path).manifest
    assert not re.search(r'<script|<b>|href=|src="(?!data:)', page)
    assert page.count("<img") == len(manifest.calibration.frames) + 2 * 6
    assert f"{100 * manifest.test.drop_interval[1]:.2f}" in page
    assert f"{manifest.test.metrics['int8']['iou']:.4f}" in page
