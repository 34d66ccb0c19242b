"""A herd of goats that roams the paddock, and its ground truth."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from edgekit.arrays import Bytes
from edgekit.datasets import Instances, Schema
from edgekit.errors import EdgekitError
from edgekit.simulator.footage import Footage
from edgekit.simulator.paddock import SIZE, Doubles, Goat, draw_grass, photograph, project, random_goat

SCHEMA = Schema("detect", ("background", "goat"))
MAX_GOATS = 12
# The paddock runs 10 m to the right of its near left corner, and 8 m away from the camera.
_PADDOCK = np.array([10.0, 8.0])
# A zone, and a line down the middle. Both are in metres.
_TROUGH_X, _MIDDLE_X = 3.0, 5.0
_STEP_S, _HOMEWARD_S = 0.02, 12


def stills(count: int, seed: int) -> Iterator[tuple[Bytes, Instances]]:
    """Frames and boxes, each of another paddock and herd. Every tenth paddock is empty."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        number = 0 if index % 10 == 9 else int(rng.integers(3, MAX_GOATS + 1))
        goats = [random_goat(rng, lying=rng.random() < 0.25) for _ in range(number)]
        poses = np.column_stack([_scatter(rng, number, apart_m=0.7), rng.uniform(0, 7, (number, 2))])
        yield photograph(draw_grass(rng), goats, poses)


class Herd:
    """Every fourth goat lies still. The rest roam, and then walk back, so that the footage can loop."""

    def __init__(self, count: int, seed: int, duration_s: float = 30) -> None:
        if count > MAX_GOATS:
            raise EdgekitError(f"The simulated paddock holds {MAX_GOATS} goats. Ask for fewer than {count}.")
        rng = np.random.default_rng(seed)
        self._grass, self._goats = (
            draw_grass(rng),
            [random_goat(rng, lying=index % 4 == 3) for index in range(count)],
        )
        self._poses, self._duration_s = _roam(rng, self._goats, duration_s), duration_s
        self.truth = [_truth(self._poses[:, index], duration_s) for index in range(count)]

    def frames(self, fps: int) -> Iterator[tuple[Bytes, Instances]]:
        """Frames and boxes. Each goat keeps its row."""
        for index in range(round(self._duration_s * fps)):
            step, part = divmod(index / fps / _STEP_S, 1)
            before, after = self._poses[int(step) : int(step) + 2]
            yield photograph(self._grass, self._goats, (1 - part) * before + part * after)


def footage(count: int, seed: int, fps: int = 25, duration_s: float = 30) -> Footage:
    """A herd of `count` goats."""
    herd = Herd(count, seed, duration_s)

    def pixels(*places: tuple[float, float]) -> list[list[float]]:
        return [project(np.array([*place, 0]))[0].round(1).tolist() for place in places]

    corners = [(0, 0), (10, 0), (10, 8), (0, 8)]
    station = {
        "kind": "pasture",
        "picture": list(SIZE),
        "ground": [{"pixel": pixels(corner)[0], "metres": list(corner)} for corner in corners],
        "zones": {"trough": pixels((-1, -1), (_TROUGH_X, -1), (_TROUGH_X, 9), (-1, 9))},
        "lines": {"middle": pixels((_MIDDLE_X, -1), (_MIDDLE_X, 9))},
        "every_s": duration_s,
        # The demo's model gives goats about 0.8, and stones up to 0.4.
        "min_score": 0.5,
    }
    return Footage(fps, lambda: (picture for picture, _ in herd.frames(fps)), station, [], herd.truth)


def _truth(poses: Doubles, duration_s: float) -> dict[str, Any]:
    steps = np.linalg.norm(np.diff(poses[:, :2], axis=0), axis=1)
    sides = np.diff((poses[:, 0] > _MIDDLE_X).astype(int))
    measures = {
        "x_m": poses[-1, 0],
        "y_m": poses[-1, 1],
        "distance_m": steps.sum(),
        "activity": (steps > 0).mean(),
        "zone_trough_s": (poses[:, 0] < _TROUGH_X).mean() * duration_s,
    }
    return {
        "start_s": 0.0,
        "end_s": duration_s,
        "tag": None,
        **{key: round(float(value), 3) for key, value in measures.items()},
        "line_middle_in": int((sides > 0).sum()),
        "line_middle_out": int((sides < 0).sum()),
    }


def _scatter(rng: Generator, count: int, apart_m: float) -> Doubles:
    """(count, 2) places in the paddock."""
    places: list[Doubles] = []
    while len(places) < count:
        place = rng.uniform(0.6, _PADDOCK - 0.6)
        if all(np.linalg.norm(place - other) > apart_m for other in places):
            places.append(place)
    return np.reshape(places, (count, 2))


def _roam(rng: Generator, goats: list[Goat], duration_s: float) -> Doubles:
    """(steps, goats, 4) poses: x, y, heading and the legs' phase. Goats walk, pause and give way."""
    count = len(goats)
    home = _scatter(rng, count, apart_m=1.6)
    place, goal = home.copy(), _scatter(rng, count, apart_m=1.6)
    heading, phase = rng.uniform(0, 2 * np.pi, count), np.zeros(count)
    speed = rng.uniform(0.6, 1.1, count)
    wakes = np.where([goat.lying for goat in goats], np.inf, rng.uniform(0.5, 3, count))
    poses = []
    for step in range(round(duration_s / _STEP_S) + 1):
        now = step * _STEP_S
        poses.append(np.column_stack([place, heading, phase]))
        homeward = now > duration_s - _HOMEWARD_S
        ahead = (home if homeward else goal) - place
        far = np.linalg.norm(ahead, axis=1)
        apart = place[:, None] - place
        gaps = np.linalg.norm(apart, axis=2, keepdims=True) + 1e-9
        wish = ahead / (far[:, None] + 1e-9) + 3 * (apart / gaps * np.maximum(1.5 - gaps, 0)).sum(axis=1)
        # One whose way is barred stops too, or it would spin on the spot.
        done = (far < 0.3) | (np.linalg.norm(wish, axis=1) < 0.5)
        for index in np.flatnonzero(done & (wakes <= now)):
            wakes[index], goal[index] = now + rng.uniform(1.5, 5), _scatter(rng, 1, 0)[0]
        turn = (np.arctan2(wish[:, 1], wish[:, 0]) - heading + np.pi) % (2 * np.pi) - np.pi
        walking = wakes <= now
        heading = heading + walking * np.clip(turn, -2 * _STEP_S, 2 * _STEP_S)
        # A goat slows down to turn.
        stride = walking * speed * _STEP_S * np.maximum(np.cos(turn), 0.2)
        place = np.clip(
            place + stride[:, None] * np.column_stack([np.cos(heading), np.sin(heading)]), 0, _PADDOCK
        )
        phase = phase + 9 * stride
    return np.array(poses)
