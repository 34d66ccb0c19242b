"""Which frames train, which choose and which report."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence

from edgekit.datasets.sample import Sample

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_DAY = re.compile(r"(?<!\d)(20\d\d)[-_]?(0[1-9]|1[0-2])[-_]?(0[1-9]|[12]\d|3[01])")
_FRAME_NUMBER = re.compile(r"(frame|img|image)?[_-]?\d+")
# Roboflow names the augmented copies of a photo NAME.rf.HASH; left_7 and right_7 are one animal.
_VIEW = re.compile(r"^(left|right)[_-]|\.rf\..*")
# With fewer folders than this, they are more likely to be barns or cameras than clips or animals.
_MANY_FOLDERS = 8
_HELD_OUT_SHARE = 0.15


def split_of(folders: Sequence[str]) -> str:
    """The split that the innermost folder names. Frames in no split are training frames."""
    words = re.findall("[a-z]+", "/".join(folders).lower())
    return next((SPLIT_WORDS[word] for word in reversed(words) if word in SPLIT_WORDS), "train")


def groups_of(frames: Sequence[tuple[Sequence[str], str]]) -> list[str]:
    """For each frame's folders and stem: its day, or else its clip, or else the frame and its other views."""
    plain = ("images", "jpegimages", *SPLIT_WORDS)
    homes = ["/".join(part for part in map(str.lower, folders) if part not in plain) for folders, _ in frames]
    many = len(set(homes)) >= _MANY_FOLDERS

    def group(home: str, stem: str) -> str:
        if day := _DAY.search(f"{home}/{stem}"):
            return "-".join(day.groups())
        if "@" in stem:  # CherryChèvre's flattened paths
            return stem.rpartition("@")[0]
        if home and (many or _FRAME_NUMBER.fullmatch(stem)):
            return home
        return f"{home}/{_VIEW.sub('', stem)}"

    return [group(home, stem.lower()) for home, (_, stem) in zip(homes, frames, strict=True)]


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
