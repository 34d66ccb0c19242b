"""Frames with no animal in them, made from frames that have one.

Public sets show an animal in every frame, so a model would learn that there always is one. An empty
stall is also hard in its own way: min-max scaling stretches its faint detail and noise to full contrast.
"""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np
from numpy.random import Generator

from edgekit.arrays import Bytes, Picture, Size
from edgekit.tasks.prepare import stretch
from edgekit.training.augment import noise


def empty_scene(frames: Sequence[tuple[Bytes, Bytes]], size: Size, rng: Generator) -> Bytes:
    """A uint8 picture of `size` with no foreground, from (H, W, C) pictures and their masks."""
    picture, mask = frames[int(rng.integers(len(frames)))]
    kind, grey = rng.random(), picture.shape[2] == 1
    scene = None
    if kind < 0.15 and grey:
        scene = _without_warm_bodies(picture, mask, size, rng)
    elif kind < 0.35 and grey:
        scene = _coldest_of_many(frames, mask.shape, size, rng)
    elif kind < 0.75:
        scene = _beside_the_animal(picture, mask, size, rng)
    if scene is None:
        scene = _warm_patches(size, rng)
    if scene.ndim == 3:
        return scene
    contrast = float(scene.std()) + 1e-3
    if rng.random() < 0.7:
        grain = noise(scene.shape, rng)
        if rng.random() < 0.4:  # as a codec or the optics leave it
            grain = cv2.GaussianBlur(grain, (0, 0), rng.uniform(0.5, 2)).astype(np.float32)
        scene = scene + grain * contrast * np.exp(rng.uniform(-3.5, 2))
    if rng.random() < 0.3:  # a sensor's fixed pattern
        stripes = (1, size[0]) if rng.random() < 0.7 else (size[1], 1)
        scene = scene + noise(stripes, rng) * contrast * np.exp(rng.uniform(-3, 0.5))
    return stretch(scene)


def _beside_the_animal(picture: Bytes, mask: Bytes, size: Size, rng: Generator) -> Picture | None:
    """A random crop that misses the foreground, if a few tries find one."""
    for _ in range(10):
        height, width = (max(1, int(side * rng.uniform(0.25, 1))) for side in mask.shape)
        top, left = rng.integers(mask.shape[0] - height + 1), rng.integers(mask.shape[1] - width + 1)
        window = slice(top, top + height), slice(left, left + width)
        if not mask[window].any():
            return cv2.resize(picture[window], size)
    return None


def _without_warm_bodies(picture: Bytes, mask: Bytes, size: Size, rng: Generator) -> Picture | None:
    """A thermal frame with the foreground, and all that is as warm, filled in from its surroundings."""
    scene = cv2.resize(picture, size)
    _, warm = cv2.threshold(scene, 0, 1, cv2.THRESH_OTSU)
    body = np.maximum(warm, cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST) > 0)
    kept = (cv2.dilate(body, np.ones((9, 9), np.uint8)) == 0).astype(np.float32)
    if kept.mean() < 0.2:
        return None
    reach = (int(size[0] * rng.uniform(0.1, 0.4)),) * 2
    mean = (scene * kept).sum() / kept.sum()
    fill = (cv2.blur(scene * kept, reach) + 0.01 * mean) / (cv2.blur(kept, reach) + 0.01)
    weight = kept * cv2.blur(kept, (5, 5))
    return np.asarray(scene * weight + fill * (1 - weight))


def _coldest_of_many(
    frames: Sequence[tuple[Bytes, Bytes]], shape: tuple[int, ...], size: Size, rng: Generator
) -> Picture | None:
    """Under a fixed thermal camera, each pixel's minimum over many frames shows the stall itself."""
    drawn = [frames[index] for index in rng.integers(len(frames), size=rng.integers(12, 40))]
    alike = [frame for frame in drawn if frame[1].shape == shape]
    if len(alike) < 8:
        return None
    scene, always_foreground = (reduce(np.minimum, layers) for layers in zip(*alike, strict=True))
    return None if always_foreground.any() else cv2.resize(scene, size)


def _warm_patches(size: Size, rng: Generator) -> Picture:
    """Smooth random fields at a few scales, with the odd hot spot or pipe."""
    scene = np.zeros(size[::-1], np.float32)
    for cells in rng.choice([2, 3, 5, 8, 14, 24, 48], rng.integers(1, 4)):
        field = cv2.resize(noise((cells, cells), rng), size, interpolation=cv2.INTER_CUBIC)
        scene += field * rng.uniform(0.2, 1)
    shapes = np.zeros_like(scene)
    for _ in range(rng.integers(4)):
        start, end = (rng.random((2, 2)) * size).astype(int).tolist()
        heat = (rng.uniform(-2, 8),)
        if rng.random() < 0.5:
            cv2.line(shapes, start, end, heat, int(rng.integers(2, size[0] // 12 + 3)))
        else:
            axes = (rng.uniform(0.02, 0.18, 2) * size[0]).astype(int).tolist()
            cv2.ellipse(shapes, start, axes, rng.uniform(0, 180), 0, 360, heat, -1)
    return scene + cv2.blur(shapes, (int(rng.integers(1, 25)),) * 2)
