"""Random changes of view and exposure."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edgekit.arrays import Bytes, Floats, Picture, Size
from edgekit.tasks.prepare import PAD, Fit, to_channels
from edgekit.tasks.spec import ModelSpec

# Input pixels per side of a training label's pixel.
LABEL_STRIDE = 2


def move(
    picture: Bytes, mask: Bytes, spec: ModelSpec, rng: Generator, crop: Size | None = None
) -> tuple[Bytes, Bytes]:
    """Fit a frame into the input with a random zoom, turn, shift and flip, and keep all of it or a `crop`.

    Returns (H, W, C) uint8 pixels and (H / 2, W / 2) uint8 class indices.
    """
    camera = np.array(mask.shape[::-1])
    scaled = np.array(Fit.of((camera[0], camera[1]), spec.size).scaled)
    zoom = scaled / camera * np.exp(rng.uniform(-0.45, 0.35) + rng.uniform(-0.08, 0.08, 2))
    if rng.random() < 0.3:
        zoom[0] *= -1
    linear = turn(rng.uniform(-10, 10)) * zoom
    centre = scaled * (0.5 + rng.uniform(-0.12, 0.12, 2))
    canvas = np.array(crop or spec.size)
    if crop:
        # Mostly about the foreground, and sometimes anywhere.
        left, top, width, height = cv2.boundingRect(mask)
        about = width and rng.random() < 0.85
        target = np.array([left + width / 2, top + height / 2]) if about else camera * rng.random(2)
        corner = centre + linear @ (target - camera / 2) - canvas * rng.uniform(0.25, 0.75, 2)
        centre -= np.clip(corner, 0, spec.size - canvas)

    def warp(source: Picture, stride: int, interpolation: int, fill: int) -> Picture:
        shift = (centre - linear @ (camera - 1) / 2) / stride - 0.5
        size = (canvas // stride).tolist()
        matrix = np.column_stack([linear / stride, shift])
        return cv2.warpAffine(source, matrix, size, flags=interpolation, borderValue=(fill,) * 4)

    pixels = to_channels(warp(picture, 1, cv2.INTER_LINEAR, PAD), spec.channels)
    return pixels, warp(mask, LABEL_STRIDE, cv2.INTER_NEAREST, 0)


def turn(degrees: float) -> NDArray[np.float64]:
    """A (2, 2) rotation."""
    angle = np.radians(degrees)
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def expose(pixels: Bytes, rng: Generator) -> Bytes:
    """Change the tone, colour, focus and noise of (H, W, C) uint8 pixels."""
    channels = pixels.shape[2]
    levels = (np.arange(256) / 255) ** np.exp(rng.uniform(-0.45, 0.45))
    levels = rng.uniform(-20, 35) + levels * rng.uniform(190, 260)
    tint = rng.uniform(0.9, 1.1, channels) if channels > 1 else np.ones(1)
    table = np.clip(levels[:, None, None] * tint, 0, 255).astype(np.uint8)
    changed: Picture = cv2.LUT(pixels, table)
    if channels > 1 and rng.random() < 0.1:  # infrared night mode
        changed = to_channels(to_channels(changed, 1), channels)
    if rng.random() < 0.15:
        changed = cv2.GaussianBlur(changed, (0, 0), rng.uniform(0.4, 1.2))
    changed = changed.reshape(pixels.shape)
    if rng.random() < 0.25:
        changed = np.clip(changed + noise(pixels.shape[:2], rng)[..., None] * rng.uniform(1, 9), 0, 255)
    return changed.astype(np.uint8, copy=False)


def noise(shape: tuple[int, ...], rng: Generator) -> Floats:
    return rng.standard_normal(shape, np.float32)
