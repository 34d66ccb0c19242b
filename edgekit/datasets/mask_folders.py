"""Pairing images with masks, whatever the folders are called."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from edgekit.datasets.mask_values import survey
from edgekit.datasets.pictures import find_pictures, printable
from edgekit.datasets.sample import Sample
from edgekit.datasets.splits import group_of, split_of
from edgekit.errors import EdgekitError

log = logging.getLogger(__name__)

_MASK_FOLDER = re.compile(r"(?<![a-z])(masks?|annotations?|labels?|ann|gt|segmentationclass)(?![a-z])")
_MASK_SUFFIX = re.compile(r"[_.-]mask$")

# The split, the folders that an image and its mask have in common, and the stem.
Key = tuple[str, tuple[str, ...], str]


def read_mask_folders(root: Path) -> tuple[tuple[str, ...], dict[str, list[Sample]]]:
    """Return the class names, and the samples under the split that their folder names."""
    images: list[Path] = []
    masks: dict[Key, Path] = {}
    for path in find_pictures(root):
        name = path.relative_to(root)
        if (key := _mask_key(name)) is None:
            images.append(name)
        elif masks.setdefault(key, path) != path:
            raise EdgekitError(f"{path}: {masks[key]} is a mask for the same image. Remove one of them.")

    pairs: dict[Key, Path] = {}
    unlabelled = []
    for name in images:
        if (key := next((key for key in _image_keys(name) if key in masks), None)) is None:
            unlabelled.append(root / name)
        elif pairs.setdefault(key, name) != name:
            raise EdgekitError(f"{masks[key]}: it fits both {pairs[key]} and {name}. Remove one of them.")
    if not pairs:
        raise EdgekitError(
            f"{root}: found {len(images)} images and {len(masks)} masks, but no pair. "
            "Lay them out as images/train/NAME.jpg and masks/train/NAME.png."
        )
    _report_left_out("images have no mask", unlabelled)
    _report_left_out("masks have no image", [path for key, path in masks.items() if key not in pairs])

    classes, read_mask = survey([masks[key] for key in pairs], root / "classes.txt")
    samples = defaultdict(list)
    for key, name in pairs.items():
        split, folders, stem = key
        samples[split].append(
            Sample(printable(name), root / name, masks[key], read_mask, group_of(folders, stem))
        )
    return classes, samples


def _key(name: Path, role: int | None, stem: str) -> Key:
    """`role` is the index of the folder, such as images or mask_train, that differs within a pair."""
    folders = name.parent.parts
    shared = tuple(part.lower() for index, part in enumerate(folders) if index != role)
    return split_of(folders), shared, stem


def _mask_key(name: Path) -> Key | None:
    roles = [index for index, part in enumerate(name.parent.parts) if _MASK_FOLDER.search(part.lower())]
    stem, marked = _MASK_SUFFIX.subn("", name.stem.lower())
    if not roles and not marked:
        return None
    return _key(name, roles[-1] if roles else None, stem)


def _image_keys(name: Path) -> Iterator[Key]:
    for role in [None, *range(len(name.parent.parts))]:
        yield _key(name, role, name.stem.lower())


def _report_left_out(fault: str, paths: list[Path]) -> None:
    if paths:
        named = ", ".join(map(str, paths[:5])) + (", ..." if len(paths) > 5 else "")
        log.warning("%d %s and are left out: %s", len(paths), fault, named)
