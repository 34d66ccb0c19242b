import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch

import edgekit as api
from edgekit import EdgekitError
from edgekit.datasets import IGNORE, open_dataset
from edgekit.tasks.spec import ModelSpec
from edgekit.training import loop
from edgekit.training.absence import empty_scene
from edgekit.training.augment import move
from edgekit.training.loss import segment_loss
from edgekit.training.nets.lite import Lite
from edgekit.training.run import Run
from tests.helpers import SMALL, SMALL_OPTIONS, background, edgekit, refusal, wait_for


@pytest.fixture(scope="module")
def run(tmp_path_factory, dataset):
    folder = tmp_path_factory.mktemp("work") / "runs/udder"
    api.train(dataset, folder, epochs=40, **SMALL)
    return folder


def weights(folder):
    return safetensors.torch.load_file(folder / "best.safetensors")


def test_it_learns_and_keeps_the_best_weights(run, dataset, tmp_path):
    history = Run.read(run).history
    best = max(point.metrics["iou"] for point in history)
    assert history[-1].loss < history[0].loss / 2
    assert best > 0.5
    assert sorted(path.name for path in run.iterdir()) == [
        "best.safetensors",
        "curves.png",
        "model.onnx",
        "run.json",
    ]
    model = api.load(api.export_bundle(run, tmp_path / "a.ekb", int8=False), backend="cpu")
    assert model.spec.channels == 1
    assert model.evaluate(open_dataset(dataset).split("val"))["metrics"]["iou"] == pytest.approx(
        best, abs=0.001
    )


def test_plain_export_takes_every_run_and_its_own_data(run):
    (summary,) = json.loads(
        edgekit("export", "--int8", "--max-drop", "3", "--json", cwd=run.parents[1]).stdout
    )
    assert (summary["bundle"], summary["model"]["precision"]) == ("udder.ekb", "int8")


def test_a_resumed_run_equals_an_unbroken_one(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_MARKS", [0.3])
    monkeypatch.setattr(loop, "to_onnx", lambda *_: b"")
    api.train(dataset, tmp_path / "whole", epochs=3, **SMALL)
    api.train(dataset, tmp_path / "other", epochs=3, seed=1, **SMALL)
    learn = loop.Trainer._learn

    def interrupted(trainer, *batch):
        if trainer.step == 9:
            raise KeyboardInterrupt
        return learn(trainer, *batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop.Trainer, "_learn", interrupted)
        api.train(dataset, tmp_path / "broken", epochs=3, **SMALL)
    api.train(dataset, tmp_path / "broken", epochs=3, **SMALL)
    whole, broken, other = (Run.read(tmp_path / name).history[-1] for name in ("whole", "broken", "other"))
    assert (broken.step, broken.loss) == (whole.step, whole.loss)
    assert other.loss != whole.loss
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_nothing_is_trained_over(run, dataset, tmp_path):
    before = (run / "best.safetensors").read_bytes()
    assert api.train(dataset, run, epochs=40, **SMALL).finished
    with pytest.raises(EdgekitError, match="a run with another epochs"):
        api.train(dataset, run, epochs=41, **SMALL)
    assert (run / "best.safetensors").read_bytes() == before
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(EdgekitError, match="not empty"):
        api.train(dataset, tmp_path, **SMALL)


def test_bad_data_stops_before_a_run_is_made(dataset, tmp_path):
    damaged = shutil.copytree(dataset, tmp_path / "data")
    open_dataset(damaged).split("val")[-1].image.write_text("")
    assert "cannot read it" in refusal("train", damaged, "-o", tmp_path / "run", *SMALL_OPTIONS)
    with pytest.raises(EdgekitError, match="timm has no model"):
        api.train(dataset, tmp_path / "run", backbone="cownet")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("channels", [1, 4])
def test_augmented_labels_stay_on_their_pixels(channels):
    spec = ModelSpec(classes=("a", "b"), width=320, height=256, channels=channels)
    mask = np.zeros((480, 640), np.uint8)
    mask[150:300, 330:450] = 1
    picture, rng = np.dstack([mask * 255] * channels), np.random.default_rng(0)
    for _ in range(20):
        pixels, label = move(picture, mask, spec, rng)
        centres = np.argwhere(pixels[..., 0] > 127).mean(axis=0), np.argwhere(label).mean(axis=0) * 2 + 0.5
        np.testing.assert_allclose(*centres, atol=1)


def test_empty_scenes_are_stretched_and_miss_the_animal(footage):
    frame, mask = footage[0]
    rng, red = np.random.default_rng(0), np.dstack([mask * 255, mask * 0, mask * 0, mask * 0])
    for _ in range(40):
        assert np.ptp(empty_scene([(frame[..., None], mask)], (160, 120), rng)) == 255
        colour = empty_scene([(red, mask)], (160, 120), rng)
        assert colour.ndim == 2 or not colour.any()


def test_the_loss_is_lowest_for_the_truth_and_skips_ignored_pixels():
    labels = torch.randint(3, (2, 8, 8), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
    right = torch.stack([labels == 1, labels == 2], 1) * 40.0 - 20
    assert segment_loss(right, labels) < 0.001 < 1 < segment_loss(right.flip(1), labels)
    labels[:, :4], right[:, :, :4] = IGNORE, 20
    assert segment_loss(right, labels) < 0.001


def test_lite_ignores_the_alpha_channel():
    net = Lite(
        ModelSpec(classes=("a", "b", "c"), width=96, height=64, channels=4), None, SMALL["backbone"]
    ).eval()
    frames = torch.randint(256, (1, 64, 96, 4), dtype=torch.uint8).repeat(2, 1, 1, 1)
    frames[1, ..., 3] = 0
    logits = net(frames)
    assert logits.shape == (2, 2, 16, 24)
    torch.testing.assert_close(logits[0], logits[1])


@pytest.mark.slow
def test_a_killed_run_exports_and_resumes_within_its_minutes(dataset, tmp_path):
    command = ["train", dataset, "--minutes", "0.3", "-o", tmp_path / "run", *SMALL_OPTIONS]
    with background(*command, log=tmp_path / "log"):
        wait_for((tmp_path / "run/checkpoint.pt").exists)
    assert "has not finished" in edgekit("export", tmp_path / "run", "-o", tmp_path / "a.ekb").stderr
    assert "Resuming" in edgekit(*command).stderr
    assert 18 <= Run.read(tmp_path / "run").history[-1].seconds < 23


@pytest.mark.slow
def test_two_processes_train_one_run(dataset, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    subprocess.run(
        [*launch, "-m", "edgekit", "train", dataset, "--epochs=8", "-o", tmp_path / "run", *SMALL_OPTIONS],
        check=True,
    )
    history = Run.read(tmp_path / "run").history
    assert history[-1].step == -(-8 * len(open_dataset(dataset).split("train")) // 16)
    assert history[-1].loss < history[0].loss
