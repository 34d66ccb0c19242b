"""Goats in a paddock, as a pinhole camera on a mast draws them. Places are in metres."""

from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edgekit.arrays import Bytes
from edgekit.datasets import Instances

Doubles: TypeAlias = NDArray[np.float64]

SIZE = WIDTH, HEIGHT = 640, 360
_CAMERA, _PITCH, _FOCAL_PX = np.array([5.0, -5.5, 8.0]), np.radians(42), 580
_COATS = [(236, 232, 222), (214, 190, 150), (150, 96, 54), (96, 62, 40), (38, 34, 34), (170, 168, 165)]
# OpenCV draws to a sixteenth of a pixel.
_SHIFT = 4


@dataclass(frozen=True)
class Goat:
    coat: tuple[int, ...]
    scale: float
    lying: bool


def random_goat(rng: Generator, lying: bool) -> Goat:
    coat = np.clip(np.add(_COATS[rng.integers(len(_COATS))], rng.normal(0, 6, 3)), 0, 255)
    return Goat(tuple(int(level) for level in coat), rng.uniform(0.85, 1.15), lying)


def project(points: Doubles) -> tuple[Doubles, Doubles]:
    """(..., 3) metres as (..., 2) pixels, and the pixels to a metre at each."""
    right, away, up = np.moveaxis(points - _CAMERA, -1, 0)
    scale = _FOCAL_PX / (away * np.cos(_PITCH) - up * np.sin(_PITCH))
    down = -away * np.sin(_PITCH) - up * np.cos(_PITCH)
    return np.stack([WIDTH / 2 + right * scale, HEIGHT / 2 + down * scale], axis=-1), scale


def draw_grass(rng: Generator) -> Bytes:
    """(H, W, 3): patchy grass with bare earth, stones and a trough."""
    green = np.array([88, 128, 62]) * rng.uniform(0.8, 1.2) + rng.normal(0, 6, 3)
    patches = cv2.resize(rng.normal(0, 9, (9, 16, 1)) * [1.4, 1, 0.8], SIZE, interpolation=cv2.INTER_CUBIC)
    blades = cv2.resize(rng.normal(0, 5, (HEIGHT // 2, WIDTH // 2)), SIZE)[..., None]
    grass: Bytes = np.clip(green + patches + blades, 0, 255).astype(np.uint8)
    for _ in range(rng.integers(4, 12)):
        grey, centre = int(rng.integers(90, 170)), (int(rng.integers(WIDTH)), int(rng.integers(HEIGHT)))
        sides = int(rng.integers(3, 9)), int(rng.integers(2, 5))
        cv2.ellipse(grass, centre, sides, 0, 0, 360, (grey + 10, grey, grey - 15), -1, cv2.LINE_AA)
    trough, _ = project(np.array([[-0.9, 2, 0], [-0.4, 2, 0], [-0.4, 5, 0], [-0.9, 5, 0]]))
    cv2.fillConvexPoly(grass, trough.round().astype(np.int32), (110, 125, 140), cv2.LINE_AA)
    return grass


def _limbs(goat: Goat, phase: float) -> Doubles:
    """(limbs, 8): both ends as metres forward, left and up; then a radius, and a shade of the coat."""
    back = 0.17 if goat.lying else 0.55
    limbs = [
        [-0.27, 0, back, 0.25, 0, back, 0.17, 1],
        [0.3, 0, back + 0.05, 0.45, 0, back + 0.25, 0.07, 0.9],
        [0.45, 0, back + 0.27, 0.58, 0, back + 0.2, 0.07, 0.75],
        [-0.42, 0, back + 0.08, -0.5, 0, back + 0.18, 0.025, 0.75],
    ]
    hips = [] if goat.lying else [(0.25, 0.1), (0.25, -0.1), (-0.3, 0.1), (-0.3, -0.1)]
    swing = 0.12 * np.sin(phase)
    legs = [[x, y, back, x + np.sign(x * y) * swing, y, 0, 0.035, 0.7] for x, y in hips]
    return np.asarray(np.array(legs + limbs) * ([goat.scale] * 7 + [1]))


def photograph(grass: Bytes, goats: list[Goat], poses: Doubles) -> tuple[Bytes, Instances]:
    """The frame, and each goat's whole box, hidden parts included."""
    picture, boxes = grass.copy(), np.zeros((len(goats), 4), np.float32)
    for index in np.argsort(-poses[:, 1]):
        x, y, heading, phase = poses[index]
        limbs, cos, sin = _limbs(goats[index], phase), np.cos(heading), np.sin(heading)
        turned = limbs[:, :6].reshape(-1, 2, 3) @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        ends, scale = project(turned + np.array([x, y, 0]))
        widths = np.maximum(1, np.round(2 * limbs[:, 6] * scale.mean()))
        # OpenCV counts from the first pixel's middle.
        points = np.round((ends - 0.5) * 2**_SHIFT).astype(int).tolist()
        for (start, end), width, shade in zip(points, widths, limbs[:, 7], strict=True):
            colour = [level * shade for level in goats[index].coat]
            cv2.line(picture, start, end, colour, int(width), cv2.LINE_AA, _SHIFT)
        reach = widths[:, None, None] / 2
        boxes[index] = *(ends - reach).min(axis=(0, 1)), *(ends + reach).max(axis=(0, 1))
    ones, no_points = np.ones(len(goats), np.float32), np.zeros((len(goats), 0, 3), np.float32)
    return picture, Instances(np.clip(boxes, 0, SIZE * 2, out=boxes), ones.astype(np.int64), no_points, ones)
