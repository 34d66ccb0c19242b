"""Labels and results drawn on a frame."""

import cv2
import numpy as np

from edgekit.arrays import Bytes
from edgekit.datasets import IGNORE, Instances, Label
from edgekit.tasks.base import MIN_SCORE
from edgekit.tasks.prepare import Fit

_COLOURS = [
    (0, 230, 90, 255),
    (255, 150, 0, 255),
    (60, 170, 255, 255),
    (255, 70, 190, 255),
    (255, 235, 60, 255),
]


def draw(pixels: Bytes, fit: Fit, label: Label) -> Bytes:
    """Draw what is in camera pixels on a copy of a prepared (H, W, 4) RGBA frame."""
    picture, thickness = pixels.copy(), 1 + max(fit.scaled) // 640
    if isinstance(label, Instances):
        found = label.scaled(*np.divide(fit.scaled, fit.camera))
        for box, index, points in zip(
            found.boxes.round().astype(int).tolist(), found.classes, found.keypoints, strict=True
        ):
            cv2.rectangle(picture, box[:2], box[2:], _COLOURS[(index - 1) % len(_COLOURS)], thickness)
            for point in np.flatnonzero(points[:, 2] >= MIN_SCORE):
                centre = points[point, :2].round().astype(int).tolist()
                cv2.circle(picture, centre, 2 * thickness, _COLOURS[point % len(_COLOURS)], -1)
        return picture
    mask = cv2.resize(label, fit.scaled, interpolation=cv2.INTER_NEAREST_EXACT)
    for index in set(np.flatnonzero(np.bincount(mask.ravel()))) - {0, IGNORE}:
        outlines = cv2.findContours((mask == index).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(picture, outlines, -1, _COLOURS[(index - 1) % len(_COLOURS)], thickness)
    return picture
