"""What the page sees of a camera. The service's thread only hands over references."""

import math
import time
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from edgekit.arrays import Bytes
from edgekit.datasets import Instances
from edgekit.edge.cameras.feed import Frame
from edgekit.edge.stations.base import Observation
from edgekit.tasks.base import MIN_SCORE
from edgekit.tasks.drawing import draw
from edgekit.tasks.prepare import Fit, to_channels
from edgekit.tasks.segment import Segmentation

# A record is made after its animal has left, so a few earlier frames are held, this far apart.
_HELD, _APART_S = 12, 0.4
# Pictures that wait for the album. A source that makes records faster loses the older ones.
_WAITING = 4
# A frame that took this long has queued, so the device has no time to spare.
_LATE_S = 0.1


class Shot(NamedTuple):
    frame: Frame
    result: Segmentation | Instances

    def drawn(self, long_side: int) -> Bytes:
        """(h, w, 3) uint8 BGR: the model's input without its padding, and the result on it."""
        fit, result = self.frame.fit, self.result
        width, height = fit.scaled
        size = Fit.of(fit.camera, (long_side, long_side)).scaled
        method = cv2.INTER_AREA if size[0] < width else cv2.INTER_LINEAR
        pixels = to_channels(cv2.resize(self.frame.pixels[:height, :width], size, interpolation=method), 4)
        if isinstance(result, Instances):
            pixels = draw(pixels, Fit(fit.camera, size, size), result[result.scores >= MIN_SCORE])
        else:
            # The mask is made at the picture's size, not the camera's.
            mask = Segmentation(result.logits, Fit(size, fit.scaled, fit.canvas)).mask
            pixels = draw(pixels, Fit(size, size, size), mask)
        return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGR))


class View:
    def __init__(self) -> None:
        self.latest: Shot | None = None
        # time.monotonic() when a frame was last late.
        self.late_at = -math.inf
        # Record IDs and their pictures.
        self.waiting: deque[tuple[str, Shot]] = deque(maxlen=_WAITING)
        self._with_animals: deque[Shot] = deque(maxlen=_HELD)
        self._looked_at = -_APART_S

    def show(self, frame: Frame, result: Segmentation | Instances) -> None:
        self.latest, now = Shot(frame, result), time.monotonic()
        if now - frame.arrived > _LATE_S:
            self.late_at = now
        if abs(frame.time - self._looked_at) >= _APART_S:
            self._looked_at = frame.time
            if result:
                self._with_animals.append(self.latest)

    def keep(self, record: str, seen: Observation) -> None:
        """Choose a record's picture: of a visit or passage, the frame nearest to its middle."""
        shot = None
        if seen.image or seen.kind == "herd":
            shot = self.latest
        elif seen.presence:
            first, last = seen.presence.first, seen.presence.last
            during = (shot for shot in self._with_animals if first <= shot.frame.time <= last)
            shot = min(during, key=lambda shot: abs(shot.frame.time - (first + last) / 2), default=None)
        if shot:
            self.waiting.append((record, shot))
