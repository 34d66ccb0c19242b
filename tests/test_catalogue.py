"""One contract for every family: it learns, exports, matches torch, quantises, builds and predicts."""

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

import edgekit as api
from benchmarks.catalogue import write_few
from edgekit.datasets import open_dataset
from edgekit.engines.plans import Plan
from edgekit.training.catalogue import CATALOGUE
from edgekit.training.nets import build_net
from edgekit.training.optimisers import make_optimisers
from edgekit.training.stream import Examples
from edgekit.training.to_onnx import best_net
from tests.helpers import needs_tensorrt

# The catalogue lists each family's smallest size first. `lite` has test_every_task.py.
SMALLEST = {(entry.family, entry.task): name for name, entry in reversed(CATALOGUE.items()) if entry.task}


@pytest.mark.slow
@needs_tensorrt
@pytest.mark.timeout(1500)
@pytest.mark.parametrize("name", sorted(SMALLEST.values()))
def test_the_contract(real_data, tmp_path, name):
    data = write_few(real_data, CATALOGUE[name].task, tmp_path / "data", train=4, held_out=1)
    folder = tmp_path / "run"
    run = api.train(data, folder, model=name, pretrained=False, epochs=4, batch_size=2, size=(128, 96))
    spec, dataset = run.recipe.spec, open_dataset(data)

    examples = Examples(dataset.split("train"), spec, dataset.schema.mirrored, seed=1)
    batch = default_collate([examples[number, False] for number in range(2)])
    net, losses = build_net(run.recipe, pretrained=False), []
    (optimiser,) = make_optimisers(net, schedule := CATALOGUE[name].schedule)
    for _ in range(15):
        (loss := net(*batch)).backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), schedule.clip_norm or float("inf"))
        for group in optimiser.param_groups:
            group["lr"] = group["full_lr"]
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
    assert np.mean(losses[-3:]) < np.mean(losses[:3])

    path = api.export_bundle(folder, tmp_path / "a.ekb", max_drop=100)
    full, quantised = (api.load(path, precision, "cpu") for precision in ("float", "int8"))
    frames = full.bundle.checks("float")[0]
    with torch.no_grad():
        expected = best_net(folder, run.recipe).eval()(torch.from_numpy(frames)).numpy()
    np.testing.assert_allclose(full.engine.infer(frames), expected, atol=2e-3 * np.abs(expected).max())

    assert full.bundle.manifest.calibration.int8_share > 0.75
    for typing in ("fp32", "fp16"):
        Plan(full.bundle.graph("int8", typing), "int8", 1 + spec.batched, "any", tmp_path).build()
    picture = dataset.split("test")[0].load()[0]
    result = quantised.predict(picture, min_score=0)
    assert result.mask.shape == picture.shape[:2] if spec.task == "segment" else len(result)
