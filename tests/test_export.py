import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

import edgekit as api
from edgekit.bundle import Bundle
from edgekit.datasets import open_dataset
from edgekit.demo import MODELS
from edgekit.ready import READY
from tests.helpers import edgekit, refusal, save


def test_an_onnx_file_exports_without_torch_and_repeatably(dataset, bundle, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from edgekit.cli import main; main()"
    arguments = ["export", MODELS["udder"], "--int8", "--data", dataset, "-o", tmp_path / "a.ekb", "--json"]
    summary = json.loads(subprocess.check_output([sys.executable, "-c", script, *arguments]))
    assert summary["calibration"]["int8_share"] > 0.9
    assert summary["val"]["metrics"]["int8"]["iou"] > 0.9
    assert (tmp_path / "a.ekb").read_bytes() == bundle.read_bytes()


def test_test_labels_change_no_choice(dataset, bundle, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "data")
    for sample in open_dataset(copy).split("test"):
        save(copy / "masks" / sample.image.name, np.zeros((480, 640), np.uint8))
    changed = Bundle(api.export_bundle(MODELS["udder"], tmp_path / "a.ekb", data=copy))
    assert changed.manifest.test.metrics["int8"]["iou"] < 0.5
    assert changed.graph("int8", "fp32") == Bundle(bundle).graph("int8", "fp32")


@pytest.mark.parametrize("precision", ["int8", "float"])
def test_eval_agrees_with_the_export(bundle, dataset, precision):
    report = json.loads(edgekit("eval", bundle, "--data", dataset, "--precision", precision, "--json").stdout)
    scores = Bundle(bundle).manifest.test
    assert (report["frames"], report["model"]["precision"]) == (scores.frames, precision)
    assert report["metrics"] == pytest.approx(scores.metrics[precision], abs=0.003)


def test_a_float_bundle_is_never_called_int8(dataset, tmp_path):
    edgekit("export", MODELS["udder"], "--data", dataset, cwd=tmp_path)
    (path,) = tmp_path.glob("*.ekb")
    assert api.load(path).describe()["precision"] == "float"
    assert "holds no int8 model" in refusal("eval", path, "--precision", "int8")


def test_predict_takes_arrays_and_files(bundle, footage, tmp_path):
    frame, truth = footage[0]
    model = api.load(bundle)
    mask = model.predict(frame).mask
    assert (mask & truth).sum() / (mask | truth).sum() > 0.85
    for same in (np.dstack([frame] * 3), save(tmp_path / "a.png", frame), frame.astype(np.uint16) * 9):
        np.testing.assert_array_equal(model.predict(same).mask, mask)


def test_mistakes_get_one_message_and_leave_no_file(dataset, tmp_path):
    (tmp_path / "text.onnx").write_text("not a graph")
    bare = onnx.load(MODELS["udder"])
    bare.ClearField("metadata_props")
    onnx.save(bare, tmp_path / "bare.onnx")
    damaged = shutil.copytree(dataset, tmp_path / "data")
    open_dataset(damaged).split("train")[3].image.write_bytes(b"\x89PNG")
    before = set(tmp_path.iterdir())
    for arguments, cause in [
        ([], "runs/: no run here"),
        (
            ["cow", "--data", dataset],
            "cow: no such file or folder. Give a run, an ONNX file, hf:NAME or a ready model (",
        ),
        (["text.onnx", "--data", dataset], "not an ONNX file"),
        (["bare.onnx", "--data", dataset], "describe it with --describe"),
        ([MODELS["udder"]], "give --data"),
        ([MODELS["udder"], "--data", "nowhere"], "nowhere: no such folder"),
        ([MODELS["udder"], "--data", damaged], ".png: cannot read it"),
        ([MODELS["udder"], "--data", dataset, "-o", "text.onnx"], "ends in .ekb"),
    ]:
        assert cause in refusal("export", "--int8", *arguments, cwd=tmp_path)
    assert "gone.ekb: no such file" in refusal("eval", "gone.ekb", cwd=tmp_path)
    assert "not a bundle" in refusal("eval", "text.onnx", cwd=tmp_path)
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("path", [MODELS["udder"], *READY.values()], ids=lambda path: path.name)
def test_committed_models_are_small_and_hold_no_paths(path):
    assert path.stat().st_size <= 5_000_000
    assert b"site-packages" not in path.read_bytes()
