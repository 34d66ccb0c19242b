"""A thermal camera's side view of a milking stall, drawn in degrees and then min-max scaled."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from edgekit.arrays import Bytes, Floats
from edgekit.tasks.prepare import stretch

SIZE = WIDTH, HEIGHT = 640, 480
FPS = 25
_SENSOR_NOISE_C = 0.05


@dataclass(frozen=True)
class Cow:
    """(H, W) layers: skin temperature, how much of the pixel she covers, and the udder's mask."""

    skin: Floats
    cover: Floats
    udder: Bytes


def draw_stall(rng: Generator) -> Floats:
    """(H, W) degrees: a wall that is warmer towards the roof, with rails, posts and a motor."""
    air = rng.uniform(5, 26)
    stall = (
        np.full((HEIGHT, WIDTH), air, np.float32)
        + np.linspace(rng.uniform(0, 2), 0, HEIGHT, dtype=np.float32)[:, None]
    )
    for _ in range(rng.integers(2, 5)):
        y, x = int(rng.integers(150, HEIGHT)), int(rng.integers(WIDTH))
        cv2.line(stall, (0, y), (WIDTH, y + int(rng.integers(-30, 30))), (air + rng.uniform(-1, 2),), 9)
        cv2.line(stall, (x, 0), (x, HEIGHT), (air + rng.uniform(-1, 2),), 14)
    motor = int(rng.integers(30, 200)), int(rng.integers(30, 450))
    cv2.circle(stall, motor, int(rng.integers(12, 40)), (air + rng.uniform(0, 6),), -1)
    return cv2.blur(stall, (7, 7)).astype(np.float32)


def draw_cow(rng: Generator) -> Cow:
    scale, x, y = rng.uniform(0.8, 1.25), rng.uniform(340, 500), rng.uniform(90, 170)
    coat = rng.uniform(30, 33)
    skin, udder = np.zeros((HEIGHT, WIDTH), np.float32), np.zeros((HEIGHT, WIDTH), np.uint8)

    def at(right: float, down: float) -> tuple[int, int]:
        return round(x + right * scale), round(y + down * scale)

    def sides(width: float, height: float) -> tuple[int, int]:
        return round(width * scale), round(height * scale)

    def leg(hip: float, heat: float) -> None:
        hock, hoof = hip + rng.uniform(-45, -10), hip + rng.uniform(-30, 50)
        joints = [(at(hip, -40), 85), (at(hock, 140), 46), (at(hoof, 290), 0)]
        for (start, width), (end, _) in pairwise(joints):
            cv2.line(skin, start, end, (heat,), round(width * scale))

    leg(-10, coat - 1.5)
    cv2.ellipse(skin, at(90, -110), sides(270, 115), 0, 0, 360, (coat,), -1)
    width, height = rng.uniform(55, 80), rng.uniform(42, 62)
    cv2.ellipse(udder, at(0, 0), sides(width, height), rng.uniform(-20, 10), 0, 360, (1,), -1)
    for teat in (-0.35 * width, 0.35 * width):
        cv2.line(udder, at(teat, 0), at(teat, height + rng.uniform(8, 22)), (1,), round(14 * scale))
    skin[udder > 0] = coat + rng.uniform(1.5, 4)
    leg(-width - 42, coat - 0.5)
    udder[skin < coat] = 0

    cover = cv2.blur((skin > 0).astype(np.float32), (3, 3))
    mottling = cv2.resize(
        rng.normal(0, 0.4, (24, 32)).astype(np.float32), SIZE, interpolation=cv2.INTER_CUBIC
    )
    return Cow(
        (cv2.blur(skin, (3, 3)) + mottling * cover).astype(np.float32), cover.astype(np.float32), udder
    )


def photograph(stall: Floats, cow: Cow | None, rng: Generator, shift: int = 0) -> tuple[Bytes, Bytes]:
    """The (H, W) uint8 frame and udder mask, with the cow `shift` pixels to the right."""
    scene = stall + rng.standard_normal(stall.shape, np.float32) * _SENSOR_NOISE_C
    if cow is None:
        return stretch(scene), np.zeros(stall.shape, np.uint8)
    move = np.array([[1.0, 0, shift], [0, 1, 0]])
    skin, cover, udder = (
        cv2.warpAffine(layer, move, SIZE, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        for layer in (cow.skin, cow.cover, cow.udder)
    )
    return stretch(scene - stall * cover + skin), udder.astype(np.uint8)


def stills(count: int, seed: int) -> Iterator[tuple[Bytes, Bytes]]:
    """Frames and masks, each of another stall and cow. Every tenth stall is empty."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        yield photograph(draw_stall(rng), None if index % 10 == 9 else draw_cow(rng), rng)


def milkings(visits: int, seed: int, stay_s: float = 2, empty_s: float = 3) -> Iterator[tuple[Bytes, Bytes]]:
    """Frames and masks at FPS, in which cows stand and sway in turn, each followed by an empty stall."""
    rng = np.random.default_rng(seed)
    stall = draw_stall(rng)
    for _ in range(visits):
        cow = draw_cow(rng)
        for step in range(round(stay_s * FPS)):
            yield photograph(stall, cow, rng, round(12 * np.sin(step / 8)))
        for _ in range(round(empty_s * FPS)):
            yield photograph(stall, None, rng)
