"""Names for the arrays that pass between packages."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.float32]
# (H, W) grey or (H, W, 3 | 4) RGB(A); uint8, or any wider type for raw thermal counts.
Picture: TypeAlias = NDArray[Any]
# Width, height.
Size: TypeAlias = tuple[int, int]
