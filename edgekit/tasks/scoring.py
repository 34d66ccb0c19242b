"""Scoring anything that maps inputs to outputs, and saying how sure the score is."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from edgekit.arrays import Bytes, Floats
from edgekit.datasets import Sample
from edgekit.tasks.base import Comparison, Task
from edgekit.tasks.prepare import prepare

# (N, H, W, C) uint8 inputs to (N, maps, h, w) float32 outputs.
Infer = Callable[[Bytes], Floats]


def compare_all(infers: Sequence[Infer], task: Task, samples: Iterable[Sample]) -> list[list[Comparison]]:
    """For each model, one comparison a frame, at the label's own size. Each frame is read once."""
    results: list[list[Comparison]] = [[] for _ in infers]
    for sample in samples:
        picture, label = sample.load()
        pixels, fit = prepare(picture, task.spec)
        for infer, frames in zip(infers, results, strict=True):
            frames.append(task.compare(infer(pixels[None])[0], fit, label))
    return results


def drop(task: Task, before: Sequence[Comparison], after: Sequence[Comparison]) -> float:
    """The fall in the headline metric."""
    return task.score(before)[task.headline] - task.score(after)[task.headline]


def drop_interval(
    task: Task, before: Sequence[Comparison], after: Sequence[Comparison]
) -> tuple[float, float]:
    """The 95% interval of `drop`, by a bootstrap over the paired frames."""
    draws = np.random.default_rng(0).integers(len(before), size=(task.bootstrap_draws, len(before)))
    drops = [drop(task, *([frames[at] for at in draw] for frames in (before, after))) for draw in draws]
    low, high = np.percentile(drops, [2.5, 97.5])
    return float(low), float(high)
