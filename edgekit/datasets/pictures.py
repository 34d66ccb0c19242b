"""Reading and encoding picture files."""

import io
from typing import Protocol

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from edgekit.arrays import Picture
from edgekit.errors import MALFORMED, EdgekitError
from edgekit.thermal import flir

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
MAX_PIXELS = 64_000_000


class Readable(Protocol):
    """A file on disk or in a bundle; `str` gives its name."""

    def read_bytes(self) -> bytes: ...


def open_picture(file: Readable, thumbnail: int | None = None) -> Image.Image:
    """Decode what a model sees, turned upright by the EXIF tag. Of a FLIR JPEG, that is its counts.

    A JPEG decodes faster if `thumbnail` pixels a side will do. `info` has the `size` that a viewer shows,
    whether it was `turned`, and for a FLIR JPEG the `calibration` and the `coloured` picture.
    """
    try:
        content = file.read_bytes()
        image: Image.Image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        full = image.size
        radiometric = any(data.startswith(b"FLIR\0") for _, data in getattr(image, "applist", ()))
        drafted = thumbnail and image.draft(None, (thumbnail, thumbnail))
        turn = image.getexif().get(ExifTags.Base.Orientation, 1)
        image.load()
        image.info.pop("exif", None)  # Pillow would write it again, which fails on a faulty tag
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "LAB":
            raise EdgekitError(f"{file}: its colours are CIELAB. Save it as RGB.")
    except Image.DecompressionBombError as error:
        raise EdgekitError(f"{file}: over {MAX_PIXELS // 10**6} megapixels. Scale it down.") from error
    # Once Ultralytics is loaded, Pillow tries to import a plugin for any file that it does not know.
    except (*MALFORMED, OSError, SyntaxError, ImportError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or not a picture"
        raise EdgekitError(f"{file}: cannot read it ({cause}). Replace or remove it.") from error
    size = (full[::-1] if turn in range(5, 9) else full) if drafted else image.size
    if radiometric and (thermogram := flir.read_jpeg(content, str(file))):
        coloured, image = image, Image.fromarray(thermogram.counts)
        image.getexif()[ExifTags.Base.Orientation] = turn
        ImageOps.exif_transpose(image, in_place=True)
        image.info.update(calibration=thermogram.calibration, coloured=coloured)
    image.info.update(size=size, turned=turn in range(2, 9))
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
    """Of (H, W) grey or (H, W, 3 | 4) RGB(A), less its alpha. OpenCV takes a third of Pillow's time."""
    if picture.ndim == 3:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".png", picture)[1].tobytes()
