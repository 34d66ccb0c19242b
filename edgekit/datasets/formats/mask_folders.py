"""Pairing images with masks, whatever the folders are called."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from edgekit.arrays import Bytes, Size
from edgekit.datasets.folder import Folder
from edgekit.datasets.formats.mask_values import survey
from edgekit.datasets.sample import Sample, Schema
from edgekit.datasets.splits import groups_of, split_of
from edgekit.errors import EdgekitError
from edgekit.texts import fold

_MASK_FOLDER = re.compile(r"(?<![a-z])(masks?|annotations?|labels?|ann|gt|segmentationclass)(?![a-z])")
_MASK_SUFFIX = re.compile(r"[_.-]mask$")

# The split, the folders that an image and its mask have in common, and the stem.
Key = tuple[str, tuple[str, ...], str]


def read(folder: Folder) -> tuple[Schema, dict[str, list[Sample]]] | None:
    """The samples under the split that their folder names; None if no image has a mask."""
    images: dict[Path, Path] = {}
    masks: dict[Key, Path] = {}
    for path in [] if folder.only else folder.pictures:
        name = Path(folder.name(path))
        if (key := _mask_key(name)) is None:
            images[name] = path
        elif masks.setdefault(key, path) != path:
            raise EdgekitError(f"{path}: {masks[key]} is a mask for the same image. Remove one of them.")

    pairs: dict[Key, Path] = {}
    unlabelled = []
    for name, path in images.items():
        if (key := next((key for key in _image_keys(name) if key in masks), None)) is None:
            unlabelled.append(path)
        elif pairs.setdefault(key, name) != name:
            raise EdgekitError(f"{masks[key]}: it fits both {pairs[key]} and {name}. Remove one of them.")
    if not pairs:
        return None
    for path in unlabelled:
        folder.fault("images have no mask and are left out", path)
    for path in (path for key, path in masks.items() if key not in pairs):
        folder.fault("masks have no image and are left out", path)

    classes, read_mask = survey(folder, [masks[key] for key in pairs])
    samples = defaultdict(list)
    for (key, name), group in zip(pairs.items(), groups_of([key[1:] for key in pairs]), strict=True):
        samples[key[0]].append(Sample(str(name), images[name], partial(_label, masks[key], read_mask), group))
    return Schema("segment", classes), samples


def _label(path: Path, read_mask: Callable[[Path], Bytes], size: Size) -> Bytes:
    mask = read_mask(path)
    if mask.shape != size[::-1]:
        raise EdgekitError(
            f"{path}: the mask is {mask.shape[1]}x{mask.shape[0]} but its image is {size[0]}x{size[1]}. "
            "Export both at one size and orientation: upright, after any EXIF rotation."
        )
    return mask


def _key(name: Path, role: int | None, stem: str) -> Key:
    """`role` is the index of the folder, such as images or mask_train, that differs within a pair."""
    folders = name.parent.parts
    shared = tuple(fold(part) for index, part in enumerate(folders) if index != role)
    return split_of(folders), shared, stem


def _mask_key(name: Path) -> Key | None:
    roles = [index for index, part in enumerate(name.parent.parts) if _MASK_FOLDER.search(fold(part))]
    stem, marked = _MASK_SUFFIX.subn("", fold(name.stem))
    if not roles and not marked:
        return None
    return _key(name, roles[-1] if roles else None, stem)


def _image_keys(name: Path) -> Iterator[Key]:
    for role in [None, *range(len(name.parent.parts))]:
        yield _key(name, role, fold(name.stem))
