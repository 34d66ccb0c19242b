"""Going on from an earlier run or a ready model, with a site's frames."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
import safetensors.torch
import torch
from safetensors import SafetensorError

from edgekit.arrays import Bytes
from edgekit.datasets import Dataset, Sample, open_dataset
from edgekit.datasets.fitting import fitted
from edgekit.datasets.site_frames import not_held_out
from edgekit.errors import EdgekitError
from edgekit.ready import READY
from edgekit.tasks.spec import METADATA_KEY, ModelSpec
from edgekit.training.nets.base import Net
from edgekit.training.run import BEST_WEIGHTS, DEFAULT_BACKBONE, RUN_FILE, Run
from edgekit.training.unfolding import unfold

# A site's frames are repeated until they are this share of a split, but no more often than this.
_SITE_SHARE, _MOST_REPEATS = 1 / 3, 20


def inherited(start: Path) -> dict[str, Any]:
    """The fields of a Recipe that `start` decides. Those of a run include its data."""
    if (start / RUN_FILE).exists():
        recipe = Run.read(start).recipe
        kept = ("data", "spec", "model", "backbone", "credit")
        return {"start": start.resolve(), **{key: getattr(recipe, key) for key in kept}}
    if str(start) not in READY:
        raise EdgekitError(
            f"--from: {start} is not a run. Give a run, or a ready model ({', '.join(READY)})."
        )
    notes = {note.key: note.value for note in onnx.load(READY[str(start)]).metadata_props}
    return {
        "start": READY[str(start)],
        "spec": ModelSpec.model_validate_json(notes[METADATA_KEY]),
        "model": "lite",
        "backbone": DEFAULT_BACKBONE,
        "credit": notes.get("credit"),
    }


def with_sites(dataset: Dataset, sites: Sequence[Path]) -> Dataset:
    """Add the frames of each site. Those that a device holds out are dropped, whatever folder they are in."""
    schema = dataset.schema
    added = [fitted(open_dataset(site, schema.task), schema.classes, schema.keypoints) for site in sites]

    def mixed(split: str) -> list[Sample]:
        own = not_held_out(dataset.splits[split])
        new = not_held_out(sample for site in added for sample in site.splits[split])
        wanted = len(own) * _SITE_SHARE / (1 - _SITE_SHARE)
        return own + new * min(max(round(wanted / max(len(new), 1)), 1), _MOST_REPEATS)

    for site in added:
        if not not_held_out(site.splits["train"]):
            raise EdgekitError(f"{site.root}: it has no frames to train on. Import more labels.")
    return replace(dataset, splits={**dataset.splits, "train": mixed("train"), "val": mixed("val")})


def load_start(net: Net, start: Path, pixels: Bytes) -> None:
    """`pixels` is (N, H, W, C): some training frames."""
    if start.suffix == ".onnx" and start.is_file():
        unfold(net, onnx.load(start), torch.from_numpy(pixels))
        return
    try:
        net.load_state_dict(safetensors.torch.load_file(start / BEST_WEIGHTS))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise EdgekitError(
            f"{start / BEST_WEIGHTS}: it is missing or damaged. Give a finished run."
        ) from error
