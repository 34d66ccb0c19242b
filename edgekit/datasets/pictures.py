"""Finding, reading and encoding picture files."""

import io
import os
import re
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image, ImageOps

from edgekit.arrays import Picture
from edgekit.errors import EdgekitError

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
MAX_PIXELS = 64_000_000


class Readable(Protocol):
    """A file on disk or in a bundle; `str` gives its name."""

    def read_bytes(self) -> bytes: ...


def find_pictures(root: Path) -> list[Path]:
    return [path for path in find_files(root) if path.suffix.lower() in SUFFIXES]


def find_files(root: Path) -> list[Path]:
    """Every file below `root`, with 2.png before 10.png, less hidden files and macOS leftovers."""
    found: list[Path] = []
    above: dict[str, frozenset[str]] = {}
    for folder, folders, files in os.walk(root, followlinks=True):
        chain = above.pop(folder, frozenset())
        real = os.path.realpath(folder)
        if real in chain:  # a link to a folder above it
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        above.update({f"{folder.rstrip('/')}/{name}": chain | {real} for name in folders})
        found += (Path(folder, name) for name in files if not name.startswith("."))
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def printable(name: Path) -> str:
    """A file's name as text that JSON can hold, even if it is not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def open_picture(file: Readable, thumbnail: int | None = None) -> Image.Image:
    """Decode a whole file, turned upright by its EXIF tag.

    A JPEG decodes faster if `thumbnail` pixels a side will do. `info["size"]` is always the full size.
    """
    try:
        image = Image.open(io.BytesIO(file.read_bytes()), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        full = image.size
        if thumbnail:
            image.draft(None, (thumbnail, thumbnail))
        stored = image.size
        ImageOps.exif_transpose(image, in_place=True)
        image.info["size"] = full if image.size == stored else full[::-1]
    except Image.DecompressionBombError as error:
        raise EdgekitError(f"{file}: over {MAX_PIXELS // 10**6} megapixels. Scale it down.") from error
    except (OSError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or not a picture"
        raise EdgekitError(f"{file}: cannot read it ({cause}). Replace or remove it.") from error
    return image


def read_picture(file: Readable) -> Picture:
    return pixels_of(open_picture(file))


def pixels_of(image: Image.Image) -> Picture:
    """Return (H, W) grey in the file's own depth, or (H, W, 3) uint8 RGB."""
    if image.mode in ("1", "LA"):
        image = image.convert("L")
    elif image.mode not in ("L", "RGB", "F") and not image.mode.startswith("I"):
        image = image.convert("RGBA").convert("RGB")
    pixels = np.asarray(image)
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def encode_png(picture: Picture) -> bytes:
    content = io.BytesIO()
    Image.fromarray(picture).save(content, "PNG", compress_level=3)
    return content.getvalue()
