"""Pictures of a dataset."""

from collections.abc import Sequence

import cv2
import numpy as np

from edgekit.arrays import Bytes, Floats, Picture
from edgekit.datasets import Sample
from edgekit.tasks.drawing import draw
from edgekit.tasks.prepare import Fit, to_channels, to_eight_bits

_TILE, _COLUMNS, _ROWS = (320, 240), 6, 4
_MAP_SIDE, _MAP_BINS = 384, 48


def contact_sheet(samples: Sequence[Sample]) -> Bytes:
    """(H, W, 3) RGB: frames from all through the set, with their labels."""
    sheet = np.zeros((_ROWS, _COLUMNS, *_TILE[::-1], 3), np.uint8)
    chosen = np.unique(np.linspace(0, len(samples) - 1, _COLUMNS * _ROWS).astype(int))
    for place, index in enumerate(chosen):
        picture, label = samples[index].load()
        fit = Fit.of((picture.shape[1], picture.shape[0]), _TILE)
        tile = draw(to_channels(cv2.resize(to_eight_bits(picture), fit.scaled), 4), fit, label)
        sheet[divmod(place, _COLUMNS)][: fit.scaled[1], : fit.scaled[0]] = tile[..., :3]
    return np.vstack([np.hstack(list(row)) for row in sheet[: -(-len(chosen) // _COLUMNS)]])


def density_maps(measures: dict[str, Floats]) -> Bytes:
    """(H, W, 3) RGB: where the animals are in the frame, and how large."""
    panels = []
    for across, down in (("centre_x", "centre_y"), ("width", "height")):
        counts = np.log1p(np.histogram2d(measures[down], measures[across], _MAP_BINS, [(0, 1), (0, 1)])[0])
        levels = (255 * counts / max(counts.max(), 1e-9)).astype(np.uint8)
        large = cv2.resize(levels, (_MAP_SIDE, _MAP_SIDE), interpolation=cv2.INTER_NEAREST)
        panel: Picture = np.pad(
            cv2.applyColorMap(large, cv2.COLORMAP_VIRIDIS)[..., ::-1], ((28, 8), (8, 8), (0, 0))
        )
        cv2.putText(
            panel, f"{across} across, {down} down; 0 to 1", (8, 19), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3
        )
        panels.append(panel)
    return np.hstack(panels)
