"""A capped sample of a camera's frames: random ones to score on, and uncertain ones to train on.

Each frame draws a key, and the highest keys stay. A file's name holds its key, so a restart loses nothing.
"""

import hashlib
import heapq
import math
import random
import re
import threading
import time
from pathlib import Path

import cv2
import numpy as np

from edgekit.arrays import Bytes
from edgekit.datasets.pictures import encode_png
from edgekit.datasets.site_frames import HELD_OUT, is_held_out
from edgekit.edge import clock
from edgekit.edge.cameras.feed import Frame
from edgekit.edge.store.pictures import SAMPLES, has_room
from edgekit.files import write_file

# A frame that is this much older is e times less likely to stay.
_RECENT_S = 3 * 86400
# A frame with twice the doubt is 2 to this power times as likely.
_DOUBT_POWER = 3
# The two samples take turns, so that one animal's visit seldom lies in both. A live camera's turn does not
# divide a day, and a file's is counted in looks.
_TURN_S, _TURN_LOOKS = 47 * 60, 8
# A picture has changed if this share of it differs by this many levels.
_CHANGED_SHARE, _CHANGED = 0.002, 12
_MAX_PENDING_BYTES = 16 * 2**20
# The key, and then the frame's own name.
_FILE = re.compile(r"(-?\d+\.\d+)=(.+\.png)")


def sampled(state_dir: Path, camera: str) -> dict[str, Path]:
    """The kept frames, by their names."""
    files = (state_dir / SAMPLES / camera).glob("*.png")
    return {match[2]: file for file in files if (match := _FILE.fullmatch(file.name))}


def digest_in(name: str) -> str:
    """The part of a frame's name that stands for its pixels."""
    return name.removesuffix(".png").removesuffix(HELD_OUT)[-12:]


class Sampler:
    def __init__(self, state_dir: Path, camera: str, size: int, live: bool, wake: threading.Event) -> None:
        """It sets `wake` when `flush` should not wait."""
        self._state_dir, self._camera, self._size, self._live, self._wake = (
            state_dir,
            camera,
            size,
            live,
            wake,
        )
        self._last: Bytes | None = None
        self._looks, self._lock, self._random = 0, threading.Lock(), random.Random()
        # By whether they are held out: a heap of each frame's key, time and pixels, and the key to beat.
        self._pending: dict[bool, list[tuple[float, float, Bytes]]] = {True: [], False: []}
        self._floors = dict.fromkeys(self._pending, -math.inf)

    def offer(self, frame: Frame, small: Bytes, doubt: float) -> None:
        """Only pictures that change are sampled. The model has no say in which are held out."""
        last, self._last, self._looks = self._last, small, self._looks + 1
        if last is not None:
            changed = np.count_nonzero(cv2.absdiff(last, small) > _CHANGED)
            if changed < _CHANGED_SHARE * small.size:
                return
        held_out = not (frame.wall // _TURN_S if self._live else (self._looks - 1) // _TURN_LOOKS) % 2
        key = frame.wall / _RECENT_S - math.log(self._random.expovariate(1) + 1e-12)
        key += 0 if held_out else _DOUBT_POWER * math.log(max(doubt, 0.02))
        if key <= self._floors[held_out]:
            return
        pixels = frame.pixels[: frame.fit.scaled[1], : frame.fit.scaled[0], :3]
        with self._lock:
            pending = self._pending[held_out]
            (heapq.heappush if len(pending) < self._size else heapq.heappushpop)(
                pending, (key, frame.wall, pixels)
            )
        if len(pending) * frame.pixels.nbytes > _MAX_PENDING_BYTES:
            self._wake.set()

    def flush(self) -> None:
        """For the keeper's thread. `edgekit labels export` and retention take files away meanwhile."""
        with self._lock:
            taken, self._pending = self._pending, {True: [], False: []}
        files = sampled(self._state_dir, self._camera)
        digests = set(map(digest_in, files))
        roomy = has_room(self._state_dir)
        for held_out, pending in taken.items():
            kept = sorted((_key(file), file) for name, file in files.items() if is_held_out(name) == held_out)
            for key, wall, pixels in sorted(pending, reverse=True) if roomy else ():
                if len(kept) >= self._size and key <= kept[0][0]:
                    break
                if (digest := hashlib.sha256(pixels.tobytes()).hexdigest()[:12]) not in digests:
                    digests.add(digest)
                    when = time.strftime("%Y%m%d-%H%M%S", time.gmtime(wall))
                    name = f"{key:.4f}={self._camera}_{when}_{digest}{HELD_OUT * held_out}.png"
                    path = self._state_dir / SAMPLES / self._camera / name
                    write_file(path, encode_png(pixels.squeeze()))
                    heapq.heappush(kept, (key, path))
                    self._trim(kept)
            self._trim(kept)
            self._floors[held_out] = kept[0][0] if len(kept) >= self._size else -math.inf

    def _trim(self, kept: list[tuple[float, Path]]) -> None:
        while len(kept) > self._size:
            heapq.heappop(kept)[1].unlink(missing_ok=True)


def _key(file: Path) -> float:
    """A frame from a clock that was years ahead must not stay for years."""
    key = float(file.name.partition("=")[0])
    return key if key < clock.now() / _RECENT_S + 30 else -math.inf
