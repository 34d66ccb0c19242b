"""Which frames train, which choose and which report."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence

from edgekit.datasets.sample import Sample

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_DAY = re.compile(r"(?<!\d)(20\d\d)[-_]?(0[1-9]|1[0-2])[-_]?(0[1-9]|[12]\d|3[01])")
_HELD_OUT_SHARE = 0.15


def split_of(folders: Sequence[str]) -> str:
    """The split that the innermost folder names. Frames in no split are training frames."""
    words = re.findall("[a-z]+", "/".join(folders).lower())
    return next((_SPLIT_WORDS[word] for word in reversed(words) if word in _SPLIT_WORDS), "train")


def group_of(folders: Sequence[str], stem: str) -> str:
    """The day in a frame's name, or else its clip's folder, or else the frame alone."""
    if day := _DAY.search("/".join([*folders, stem])):
        return "-".join(day.groups())
    # Roboflow names the augmented copies of a photo NAME.rf.HASH.
    return "/".join(folder for folder in folders if folder not in _SPLIT_WORDS) or stem.partition(".rf.")[0]


def complete_splits(given: dict[str, list[Sample]]) -> dict[str, list[Sample]]:
    """Take each missing split out of the training frames, whole groups at a time, the same on every run."""
    splits = {name: given.get(name, []) for name in ("train", "val", "test")}
    missing = [name for name in ("test", "val") if not splits[name]]
    pool = splits["train"]
    if not missing or len(pool) <= len(missing):
        return splits
    groups = _groups(pool, at_least=len(missing) + 1)
    wanted = _HELD_OUT_SHARE * len(pool)
    for name in missing:
        held: list[Sample] = []
        for group in list(groups):
            if len(groups) > len(missing) and abs(len(held) + len(group) - wanted) < abs(len(held) - wanted):
                held += group
                groups.remove(group)
            if len(held) >= wanted:
                break
        if not held:
            held = min(groups, key=len)
            groups.remove(held)
        splits[name] = held
    kept = {sample.name for group in groups for sample in group}
    splits["train"] = [sample for sample in pool if sample.name in kept]
    return splits


def _groups(samples: list[Sample], at_least: int) -> list[list[Sample]]:
    """The groups in a fixed random order. If they cannot be shared out, runs of neighbours stand in."""
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.group].append(sample)
    if len(groups) < at_least or max(map(len, groups.values())) > 0.9 * len(samples):
        length = -(-len(samples) // 14)
        groups = defaultdict(
            list, {str(at): samples[at : at + length] for at in range(0, len(samples), length)}
        )
    return [
        groups[name]
        for name in sorted(groups, key=lambda name: hashlib.sha256(ascii(name).encode()).digest())
    ]
