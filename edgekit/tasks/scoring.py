"""Scoring anything that maps inputs to outputs, and saying how sure the score is."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from edgekit.arrays import Bytes, Floats
from edgekit.datasets import Sample
from edgekit.tasks.prepare import prepare
from edgekit.tasks.segment import HEADLINE, Confusion, Segmentation, compare, score
from edgekit.tasks.spec import ModelSpec

# (N, H, W, C) uint8 inputs to (N, K - 1, h, w) float32 logits.
Infer = Callable[[Bytes], Floats]


def compare_all(infers: Sequence[Infer], spec: ModelSpec, samples: Iterable[Sample]) -> list[list[Confusion]]:
    """For each model, one comparison a frame, at the label's own size. Each frame is read once."""
    results: list[list[Confusion]] = [[] for _ in infers]
    for sample in samples:
        picture, label = sample.load()
        pixels, fit = prepare(picture, spec)
        for infer, frames in zip(infers, results, strict=True):
            frames.append(compare(Segmentation(infer(pixels[None])[0], fit), label))
    return results


def drop_interval(before: Sequence[Confusion], after: Sequence[Confusion]) -> tuple[float, float]:
    """The 95% interval of the fall in the headline metric, by a bootstrap over the paired frames."""
    first, second = np.asarray(before), np.asarray(after)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(first), size=len(first)) for _ in range(1000))
    drops = [score(first[draw])[HEADLINE] - score(second[draw])[HEADLINE] for draw in draws]
    low, high = np.percentile(drops, [2.5, 97.5])
    return float(low), float(high)
