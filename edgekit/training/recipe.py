"""Defaults that follow from the data, and the check that a folder may be trained into."""

import hashlib
from pathlib import Path

import numpy as np

from edgekit.arrays import Picture, Size
from edgekit.datasets import Dataset
from edgekit.errors import EdgekitError
from edgekit.tasks.spec import MAX_SIDE, ModelSpec
from edgekit.training.run import RUN_FILE, Recipe, Run

_LONG_SIDE = 320
_STRIDE = 32


def choose_spec(dataset: Dataset, size: Size | None) -> ModelSpec:
    """One channel if the pictures are grey; unless a size is given, their usual shape at 320 pixels."""
    samples = dataset.split("train")
    pictures = (sample.load()[0] for sample in samples[:: -(-len(samples) // 32)])
    aspects, greys = zip(*((p.shape[1] / p.shape[0], _is_grey(p)) for p in pictures), strict=True)
    if size is None:
        aspect = float(np.median(aspects))
        sides = _LONG_SIDE * min(aspect, 1), _LONG_SIDE / max(aspect, 1)
        width, height = (-(-round(side) // _STRIDE) * _STRIDE for side in sides)
        size = width, height
    if any(side % _STRIDE or not 2 * _STRIDE <= side <= MAX_SIDE for side in size):
        raise EdgekitError(
            f"--size: each side must be a multiple of 32 from 64 to {MAX_SIDE}, as in 320x256."
        )
    return ModelSpec(classes=dataset.classes, width=size[0], height=size[1], channels=1 if all(greys) else 4)


def _is_grey(picture: Picture) -> bool:
    return picture.ndim == 2 or int(np.ptp(picture[::4, ::4], axis=2).max()) <= 2


def digest_of(dataset: Dataset) -> str:
    names = [[sample.name for sample in dataset.split(split)] for split in ("train", "val")]
    return hashlib.sha256(ascii(names).encode()).hexdigest()[:16]


def open_run(folder: Path, recipe: Recipe) -> Run:
    """Return the run to carry on in `folder`, or a new one. Nothing else there is ever overwritten."""
    if not (folder / RUN_FILE).exists():
        if folder.is_file() or any(folder.glob("[!.]*")):
            raise EdgekitError(f"{folder}: it is not empty, and holds no run. Choose a new folder.")
        return Run(recipe=recipe)
    run = Run.read(folder)
    changed = [key for key, value in recipe if value != getattr(run.recipe, key)]
    if changed:
        raise EdgekitError(
            f"{folder}: it holds a run with another {', '.join(changed)}. "
            "Repeat that run's command to resume it, or choose a new folder."
        )
    return run
