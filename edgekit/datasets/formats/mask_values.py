"""What the pixel values of a set's masks mean."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from edgekit.arrays import Bytes
from edgekit.datasets.folder import Folder
from edgekit.datasets.formats.class_lists import LAST_UNUSED, find_class_list, read_class_list
from edgekit.datasets.pictures import Readable, open_picture
from edgekit.datasets.sample import IGNORE
from edgekit.datasets.subsets import spread
from edgekit.errors import EdgekitError
from edgekit.tables import key

MAX_CLASSES = 32
# How many masks are read to learn the values of a set.
_SURVEYED = 200

Values = NDArray[np.uint8] | NDArray[np.int32]


def survey(folder: Folder, masks: Sequence[Path]) -> tuple[tuple[str, ...], Callable[[Readable], Bytes]]:
    """Return the class names, and the function that reads a mask as class indices."""
    class_file = find_class_list(folder.root.iterdir())
    names = _read_names(class_file) if class_file else None
    pixels: Counter[int] = Counter()
    counts = {mask: _count(_read_values(mask)) for mask in spread(masks, _SURVEYED)}
    for each in counts.values():
        pixels.update(each)
    values = sorted(pixels.keys() - {0})

    highest = max((value for value in values if value != IGNORE), default=1)
    read: Callable[[Readable], Bytes]
    if _is_black_and_white(pixels):
        count, read = 2, _read_black_and_white
    elif highest < MAX_CLASSES:
        white = [mask for mask, each in counts.items() if IGNORE in each]
        if white and all(counts[mask].keys() <= {0, IGNORE} for mask in white):
            raise EdgekitError(f"{white[0]}: it is 0 and 255, but other masks hold classes. Save all alike.")
        count = len(names) if names else highest + 1
        read = partial(_read_by_table, {index: index for index in (*range(count), IGNORE)})
        if class_file and count > highest + 1:
            folder.fault(LAST_UNUSED, class_file)
    else:  # one colour or grey level a class
        count = len(values) + 1
        read = partial(_read_by_table, {value: index for index, value in enumerate([0, *values])})
    if count > MAX_CLASSES:
        raise EdgekitError(
            f"{masks[0].parent}: the masks hold {count} values, and the limit is {MAX_CLASSES} classes. "
            "Save them as PNG, with one value a class and no smoothing."
        )
    if names and len(names) != count:
        raise EdgekitError(
            f"{class_file}: it names {len(names) - 1} classes, but the masks hold {count - 1}. "
            "Write one name a line, with no title."
        )
    unnamed = ["foreground"] if count == 2 else [f"class_{index}" for index in range(1, count)]
    return names or ("background", *unnamed), read


def _read_names(class_file: Path) -> tuple[str, ...]:
    names = read_class_list(class_file)
    return ("background", *(names[1:] if len(names) > 1 and key(names[0]) == "background" else names))


def _read_values(file: Readable) -> Values:
    """(H, W) grey levels or palette indices; colours are packed as 0x1RRGGBB, with black as 0."""
    image = open_picture(file)
    if image.mode == "P" and (image.getpalette() or [])[:6] == [255, 255, 255, 0, 0, 0]:
        raise EdgekitError(f"{file}: its palette is white, then black. Save it as grey, with animals white.")
    if image.mode in ("L", "P"):
        return np.asarray(image)
    if image.mode.startswith("I"):
        wide = np.asarray(image).astype(np.int32)
        return np.where(wide == 0xFFFF, 255, wide)
    rgba = np.asarray(image.convert("RGBA")).astype(np.int32)
    red, green, blue = (rgba[..., channel] * (rgba[..., 3] > 127) for channel in range(3))
    return np.where((red == green) & (green == blue), red, 1 << 24 | red << 16 | green << 8 | blue)


def _count(values: Values) -> dict[int, int]:
    if values.dtype == np.uint8:
        counts = cv2.calcHist([values], [0], None, [256], [0, 256]).ravel()
        return {int(value): int(counts[value]) for value in np.flatnonzero(counts)}
    return dict(zip(*(part.tolist() for part in np.unique(values, return_counts=True)), strict=True))


def _is_black_and_white(pixels: Counter[int]) -> bool:
    """True for 0/255 masks, also where JPEG or smoothing has left many greys along the edges."""
    if pixels.keys() == {0, 255} or pixels.keys() == {255}:
        return True
    greys = sum(count for value, count in pixels.items() if 32 < value < 224)
    return len(pixels) > 12 and 224 <= max(pixels) <= 255 and greys < 0.05 * pixels.total()


def _read_black_and_white(file: Readable) -> Bytes:
    values = _read_values(file)
    top = values.max()
    if 0 < top < 128 or top > 255:
        raise EdgekitError(f"{file}: its values are not 0 and 255, as in the other masks. Save all alike.")
    return (values > 127).view(np.uint8)


def _read_by_table(table: dict[int, int], file: Readable) -> Bytes:
    values = _read_values(file)
    mask = np.zeros(values.shape, np.uint8)
    for value in _count(values).keys() - {0}:
        if value not in table:
            shown = f"colour #{value & 0xFFFFFF:06x}" if value >> 24 else f"value {value}"
            raise EdgekitError(
                f"{file}: the {shown} belongs to no known class. "
                "Use class indices as values, and name every class in classes.txt."
            )
        mask[values == value] = table[value]
    return mask
