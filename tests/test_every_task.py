"""Each task learns real frames, exports, quantises, builds with NVIDIA's builder and predicts."""

import json

import pytest

import edgekit as api
from edgekit.engines.plans import Plan
from tests.helpers import edgekit, needs_tensorrt, refusal, write_site


@pytest.mark.slow
@needs_tensorrt
@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    ("name", "epochs", "metric", "bar"),
    [("horse-masks", 10, "miou", 0.8), ("sheep-voc", 40, "map50", 0.5), ("cattle-keypoints", 20, "pck", 0.5)],
)
def test_the_whole_path(real_data, tmp_path, name, epochs, metric, bar):
    data = real_data / name
    run = api.train(data, tmp_path / "run", epochs=epochs, size=(192, 160))
    path = api.export_bundle(tmp_path / "run", tmp_path / "a.ekb", max_drop=2)
    full = api.load(path, "float", "cpu")
    assert full.evaluate(full.held_out(data, "val"))["metrics"] == pytest.approx(run.best.metrics, abs=0.002)
    report = json.loads(edgekit("eval", path, "--json").stdout)
    assert report["model"]["precision"] == "int8"
    assert report["metrics"][metric] > bar

    for typing in ("fp32", "fp16"):
        plan = Plan(full.bundle.graph("int8", typing), "int8", 1, "any", tmp_path)
        plan.build()
        assert plan.path.exists()
    picture = full.held_out(data, "train")[0].image
    line = json.loads(edgekit("predict", path, picture).stdout)
    assert line.get("animals") or line["regions"]
    if full.spec.task != "segment":
        assert "trained to segment" in refusal("run", write_site(tmp_path, path, {"a": picture}))
