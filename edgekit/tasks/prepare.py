"""From camera pixels to a model's input."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from edgekit.arrays import Bytes, Picture, Size
from edgekit.datasets import Sample
from edgekit.datasets.pictures import read_picture
from edgekit.errors import EdgekitError
from edgekit.tasks.spec import ModelSpec

PAD = 114
_CONVERSIONS = {
    (3, 1): cv2.COLOR_RGB2GRAY,
    (4, 1): cv2.COLOR_RGBA2GRAY,
    (1, 4): cv2.COLOR_GRAY2RGBA,
    (3, 4): cv2.COLOR_RGB2RGBA,
}


@dataclass(frozen=True)
class Fit:
    """How a camera frame lies in the model's input: scaled in proportion, at the top left."""

    camera: Size
    scaled: Size
    canvas: Size

    @classmethod
    def of(cls, camera: Size, canvas: Size) -> "Fit":
        scale = min(canvas[0] / camera[0], canvas[1] / camera[1])
        # Even sides, as hardware scalers need.
        width, height = (max(2, 2 * round(side * scale / 2)) for side in camera)
        return cls(camera, (min(width, canvas[0]), min(height, canvas[1])), canvas)

    def pixels_per_cell(self, shape: tuple[int, ...]) -> tuple[float, float]:
        """The camera pixels across and down one cell of a (..., h, w) output."""
        return (
            self.canvas[0] / shape[-1] * self.camera[0] / self.scaled[0],
            self.canvas[1] / shape[-2] * self.camera[1] / self.scaled[1],
        )


def size_for(aspect: float, long_side: float, stride: int = 32) -> Size:
    """The smallest input, in whole strides, that holds a frame of this width over height."""
    sides = long_side * min(aspect, 1), long_side / max(aspect, 1)
    width, height = (max(2, -(-round(side) // stride)) * stride for side in sides)
    return width, height


def prepare(picture: Picture, spec: ModelSpec) -> tuple[Bytes, Fit]:
    """Return the (H, W, C) uint8 input for a picture of any size, and the way back."""
    picture = to_eight_bits(picture)
    fit = Fit.of((picture.shape[1], picture.shape[0]), spec.size)
    # Bilinear, as on the device.
    scaled = cv2.resize(picture, fit.scaled, interpolation=cv2.INTER_LINEAR)
    return pad(to_channels(scaled, spec.channels), spec), fit


def prepare_sample(sample: Sample, spec: ModelSpec) -> tuple[Bytes, Fit]:
    """Its label is not read."""
    return prepare(read_picture(sample.image), spec)


def pad(scaled: Bytes, spec: ModelSpec) -> Bytes:
    """Copy (h, w, C) uint8 pixels into a new input."""
    canvas, (height, width) = np.empty(spec.input_shape, np.uint8), scaled.shape[:2]
    canvas[:height, :width], canvas[:height, width:], canvas[height:] = scaled, PAD, PAD
    return canvas


def to_eight_bits(picture: Picture) -> Bytes:
    """Leave uint8 alone. Stretch wider grey, such as thermal counts, from its minimum to its maximum."""
    grey = picture.ndim == 2 or picture.shape[2:] == (1,)
    colour = picture.shape[2:] in ((3,), (4,)) and picture.dtype == np.uint8
    if not (grey or colour) or not picture.size or picture.dtype.kind not in "uif":
        raise EdgekitError(
            f"A frame must be (H, W) grey or (H, W, 3 or 4) uint8 RGB, not {picture.shape} {picture.dtype}."
        )
    return picture if picture.dtype == np.uint8 else stretch(picture)


def stretch(picture: Picture) -> Bytes:
    """Min-max scale to uint8, as a thermal camera does. Dead pixels (NaN) become black."""
    values = picture.astype(np.float32)
    alive = np.isfinite(values)
    if not alive.all():
        values[~alive] = values[alive].min() if alive.any() else 0
    return cast(Bytes, cv2.normalize(values, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U))


def to_channels(picture: Picture, channels: int) -> Bytes:
    """Return a uint8 picture as (H, W, 1) grey or (H, W, 4) RGBA."""
    has = 1 if picture.ndim == 2 else picture.shape[2]
    if has != channels:
        picture = cv2.cvtColor(picture, _CONVERSIONS[has, channels])
    return picture.reshape(*picture.shape[:2], channels)
