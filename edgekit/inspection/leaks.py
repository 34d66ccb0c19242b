"""Held-out frames that training has as good as seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgekit.arrays import Bytes, Floats
from edgekit.datasets import Sample

# The correlation of two thumbnails above which the frames are near-duplicates.
_ALIKE = 0.995
_ROWS = 512
_EXAMPLES = 5

# The samples, and their (n, 256) thumbnails.
Split = tuple[Sequence[Sample], Bytes]


def find_leaks(held_out: Split, seen: Split) -> dict[str, Any]:
    (samples, thumbnails), (others, other_thumbnails) = held_out, seen
    shared = {sample.group for sample in samples} & {sample.group for sample in others}
    ours, theirs, twins = _unit(thumbnails), _unit(other_thumbnails).T, []
    for start in range(0, len(ours), _ROWS):
        likeness = ours[start : start + _ROWS] @ theirs
        for row in np.flatnonzero(likeness.max(axis=1) > _ALIKE).tolist():
            twins.append([samples[start + row].name, others[int(likeness[row].argmax())].name])
    return {
        "frames": len(samples),
        "shared_groups": len(shared),
        "frames_in_shared_groups": sum(sample.group in shared for sample in samples),
        "group_examples": sorted(shared)[:_EXAMPLES],
        "near_duplicates": len(twins),
        "duplicate_examples": twins[:_EXAMPLES],
    }


def _unit(thumbnails: Bytes) -> Floats:
    values = thumbnails.astype(np.float32)
    values -= values.mean(axis=1, keepdims=True)
    return np.asarray(values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-6))
