"""One picture file, with its counts if it has any."""

import re
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from PIL.TiffImagePlugin import XMP

from edgekit.arrays import Picture
from edgekit.datasets.pictures import open_picture, pixels_of
from edgekit.thermal import flir
from edgekit.thermal.radiometry import DEGREES, Calibration, Linear, Thermogram

# FLIR's drone cameras state their scale in XMP, as an attribute or an element.
_STATED_SCALE = re.compile(rb"TlinearGain(?:=[\"']|>)(0\.0*[1-9]\d*)")
# A float picture whose median lies outside this holds kelvin or counts.
_LIKELY_C = (-60, 150)


def read_still(path: Path) -> Thermogram | Picture:
    """A Thermogram for a radiometric file or grey of over 8 bits; else the picture's uint8 pixels."""
    if path.suffix.lower() == ".fff":
        return next(flir.read_frames(path))[0]
    image = open_picture(path)
    pixels = pixels_of(image)
    if pixels.dtype == np.uint8:
        return pixels
    counts = pixels if pixels.dtype == np.uint16 else pixels.astype(np.float32)
    return Thermogram(counts, image.info.get("calibration") or _stated_calibration(image, pixels))


def picture_of(frame: Picture | Image.Image | str | PathLike[str]) -> Picture:
    """The pixels that a model sees, of an array, a Pillow image or a file."""
    if isinstance(frame, Image.Image):
        return pixels_of(ImageOps.exif_transpose(frame) or frame)
    still = read_still(Path(frame)) if isinstance(frame, str | PathLike) else np.asarray(frame)
    return still.counts if isinstance(still, Thermogram) else still


def _stated_calibration(image: Image.Image, pixels: Picture) -> Calibration | None:
    if pixels.dtype.kind == "f":
        known = pixels[np.isfinite(pixels)]
        return DEGREES if known.size and _LIKELY_C[0] < np.median(known) < _LIKELY_C[1] else None
    xmp = getattr(image, "tag_v2", {}).get(XMP)
    stated = _STATED_SCALE.search(xmp) if isinstance(xmp, bytes) else None
    return Linear(float(stated[1])) if stated else None
