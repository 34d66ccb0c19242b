import numpy as np
import pytest

from edgekit.datasets import open_dataset
from edgekit.demo.farm import SCENES
from edgekit.tasks import ModelSpec
from edgekit.training import stream


@pytest.mark.parametrize("scene", ["lane", "gait"])
def test_frames_beyond_the_cache_are_read_again_and_give_the_same_examples(scene, tmp_path, monkeypatch):
    SCENES[scene].write_stills(tmp_path, 12, seed=0)
    dataset = open_dataset(tmp_path)
    schema, samples = dataset.schema, dataset.split("all")
    spec = ModelSpec(
        task=schema.task, classes=schema.classes, keypoints=schema.keypoints, width=160, height=64, channels=4
    )
    # Empty scenes are patched together from the cached frames alone.
    monkeypatch.setattr(stream, "_EMPTY_SHARE", 0)
    cached = stream.Examples(samples, spec, schema.mirrored, seed=0)
    monkeypatch.setattr(stream, "_CACHE_BYTES", 500_000)
    streamed = stream.Examples(samples, spec, schema.mirrored, seed=0)
    assert (len(cached._cache), len(streamed._cache)) == (12, 2)
    for number in range(24):
        np.testing.assert_equal(streamed[number, False], cached[number, False])
