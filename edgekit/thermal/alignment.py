"""Whether labels that were drawn on a FLIR JPEG's coloured picture also fit its counts."""

import cv2
import numpy as np

from edgekit.arrays import Picture

# Cells a side, and those at each edge that are passed over, since a camera prints its scale there.
_GRID, _EDGE = 32, 4
# Three real files gave 0.08 to 0.18 as they were, and over 0.75 when zoomed by 2.
_MAX_RATIO = 0.5
# A difference in colour that JPEG alone can make.
_NOISE = 10


def shows(coloured: Picture, counts: Picture) -> bool:
    """True if (h, w, 3) `coloured` is the whole of (H, W) `counts` in some palette, at any scale."""
    across, down = np.divide(coloured.shape[:2], counts.shape)
    colours, levels = (
        cv2.resize(each.astype(np.float32), (_GRID, _GRID), interpolation=cv2.INTER_AREA)[
            _EDGE:-_EDGE, _EDGE:-_EDGE
        ]
        for each in (coloured, counts)
    )
    # In a palette, cells of like counts have like colours.
    ranked = colours.reshape(levels.size, -1)[np.argsort(levels, axis=None)]
    near, far = (np.abs(ranked[gap:] - ranked[:-gap]).sum(axis=1).mean() for gap in (1, levels.size // 2))
    return bool(abs(across / down - 1) < 0.02 and near < _MAX_RATIO * far + _NOISE)
