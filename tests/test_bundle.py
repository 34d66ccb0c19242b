import hashlib
import io
import json
import shutil
import zipfile

import numpy as np
import pytest

import edgekit
from edgekit import EdgekitError
from edgekit.bundle import Bundle
from edgekit.datasets import open_dataset
from edgekit.files import replacing


def rewrite(source, target, members=None, honest=False, **manifest):
    """Copy a bundle with some members replaced; `honest` updates their checksums."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        contents = {name: old.read(name) for name in old.namelist()} | (members or {})
        fields = json.loads(contents["manifest.json"]) | manifest
        if honest:
            fields["files"] |= {
                name: hashlib.sha256(content).hexdigest() for name, content in members.items()
            }
        for name, content in (contents | {"manifest.json": json.dumps(fields)}).items():
            if content is not None:
                new.writestr(name, content)
    return target


def as_npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def test_each_set_comes_from_its_own_split(bundle, dataset):
    opened, data = Bundle(bundle), open_dataset(dataset)
    manifest = opened.manifest
    assert set(manifest.calibration.frames) <= {sample.name for sample in data.split("train")}
    for frames, split in ((manifest.select, "val"), (manifest.report, "test")):
        for ours, theirs in zip(opened.samples(frames), data.split(split), strict=True):
            np.testing.assert_array_equal(ours.load(), theirs.load())


def test_the_stored_score_is_of_the_stored_frames(dataset, tmp_path, monkeypatch):
    from edgekit.demo import MODELS

    monkeypatch.setattr("edgekit.bundle.writer.MAX_FRAMES", 3)
    model = edgekit.load(
        edgekit.export_bundle(MODELS["udder"], tmp_path / "a.ekb", data=dataset, int8=False), backend="cpu"
    )
    report = model.bundle.manifest.report
    assert len(report.frames) == 3 < model.bundle.manifest.test.frames
    assert model.evaluate(model.held_out())["metrics"] == pytest.approx(report.metrics["float"], abs=1e-4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"members": {"graphs/float-fp16.onnx": b"x"}}, "does not match its checksum"),
        ({"members": {"check/int8.npy": None}}, "it has no check/int8.npy"),
        ({"format": 2}, "Upgrade edgekit"),
        ({"spec": None}, "in manifest.json, spec"),
        ({"members": {"check/int8.npy": as_npy(np.array([{}]))}, "honest": True}, "not a plain array"),
        ({"members": {"graphs/int8-fp32.onnx": b"x"}, "honest": True}, "OpenVINO cannot load it"),
    ],
)
def test_a_changed_bundle_is_refused(bundle, tmp_path, change, cause):
    with pytest.raises(EdgekitError, match=cause):
        edgekit.load(rewrite(bundle, tmp_path / "bad.ekb", **change), backend="cpu")


def test_an_engine_that_misses_the_stored_outputs_is_refused(bundle, tmp_path):
    shifted = as_npy(np.roll(Bundle(bundle).checks("int8")[1], 4, axis=-1))
    with pytest.raises(EdgekitError, match="gives wrong results"):
        edgekit.load(rewrite(bundle, tmp_path / "bad.ekb", {"check/int8.npy": shifted}, honest=True), "int8")


def test_an_open_bundle_outlives_its_replacement(bundle, tmp_path):
    opened = Bundle(shutil.copy(bundle, tmp_path / "a.ekb"))
    with replacing(opened.path) as file:
        file.write(b"new")
    assert opened.graph("int8", "fp32") == Bundle(bundle).graph("int8", "fp32")


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a.ekb").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a.ekb") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a.ekb", b"old")]


def test_a_graph_may_not_read_another_file(bundle, tmp_path):
    import onnx

    model = onnx.load_from_string(Bundle(bundle).graph("int8", "fp32"))
    onnx.external_data_helper.set_external_data(model.graph.initializer[-1], "notes.txt")
    path = rewrite(
        bundle, tmp_path / "a.ekb", {"graphs/int8-fp32.onnx": model.SerializeToString()}, honest=True
    )
    with pytest.raises(EdgekitError, match="refers to a file outside it"):
        edgekit.load(path, backend="cpu")
