"""Scoring anything that maps inputs to outputs, and saying how sure the score is."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from edgekit.arrays import Bytes, Floats
from edgekit.datasets import Sample
from edgekit.tasks.base import Comparison, Overlap, Task
from edgekit.tasks.prepare import prepare

# (N, H, W, C) uint8 inputs to N float32 outputs.
Infer = Callable[[Bytes], Floats]

# Two results with less in them than this agree.
_NOTHING = 0.02
_DRAWS = 500


def compare_all(infers: Sequence[Infer], task: Task, samples: Iterable[Sample]) -> list[list[Comparison]]:
    """For each model, one comparison a frame, at the label's own size. Each frame is read once."""
    results: list[list[Comparison]] = [[] for _ in infers]
    for sample in samples:
        picture, label = sample.load()
        pixels, fit = prepare(picture, task.spec)
        for infer, frames in zip(infers, results, strict=True):
            frames.append(task.compare(infer(pixels[None])[0], fit, label))
    return results


def agreement(overlaps: Iterable[Overlap]) -> float:
    """From each frame's `Task.overlap`: 1 for equal results, and 0 for a broken output.

    Frames count by how much is in them, so empty ones cannot hide a fault.
    """
    shared, total = map(sum, zip(*overlaps, strict=True))
    return float((shared + _NOTHING) / (total + _NOTHING))


def drop(task: Task, before: Sequence[Comparison], after: Sequence[Comparison]) -> float:
    """The fall in the headline metric."""
    return task.headline_score(before) - task.headline_score(after)


def drop_interval(
    task: Task, before: Sequence[Comparison], after: Sequence[Comparison]
) -> tuple[float, float]:
    """The 95% interval of `drop`, by a bootstrap over the paired frames."""
    pairs = zip(bootstrap(task, before), bootstrap(task, after), strict=True)
    return interval([first - second for first, second in pairs])


def bootstrap(task: Task, frames: Sequence[Comparison]) -> Iterator[float]:
    """The headline score of each draw of the frames. Equally many frames are always drawn alike."""
    draws = np.random.default_rng(0).integers(len(frames), size=(_DRAWS, len(frames)))
    return map(task.resampler(frames), (draw.tolist() for draw in draws))


def interval(draws: Sequence[float]) -> tuple[float, float]:
    """The middle 95%."""
    low, high = np.percentile(draws, [2.5, 97.5])
    return float(low), float(high)
