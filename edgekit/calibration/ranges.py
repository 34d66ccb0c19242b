"""The range of each activation, from histograms whose size does not grow with the number of frames."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import onnx
from numpy.typing import NDArray

from edgekit.arrays import Bytes
from edgekit.calibration.reference import Reference
from edgekit.errors import EdgekitError

_BINS = 2048


@dataclass
class Histogram:
    """Magnitudes from 0 to `top`."""

    top: float
    counts: NDArray[np.float64]


def measure(
    model: onnx.ModelProto, tensors: Sequence[str], inputs: Callable[[], Iterable[Bytes]]
) -> dict[str, Histogram]:
    """`inputs` yields (H, W, C) frames, and is called twice: for the extremes, then for the counts."""
    session = Reference(model, tensors)
    tops = dict.fromkeys(tensors, 1e-6)
    for frame in inputs():
        for name, values in session.tap(frame[None]).items():
            top = float(np.maximum(values.max(), -values.min()))
            if not np.isfinite(top):
                raise EdgekitError(f"The float model gives NaN or infinity at {name}. Train it again.")
            tops[name] = max(tops[name], top)
    histograms = {name: Histogram(top, np.zeros(_BINS)) for name, top in tops.items()}
    for frame in inputs():
        for name, values in session.tap(frame[None]).items():
            magnitudes = np.abs(values).reshape(1, -1)
            histograms[name].counts += cv2.calcHist(
                [magnitudes], [0], None, [_BINS], [0, tops[name] * 1.00001]
            ).ravel()
    return histograms


def _percentile(histogram: Histogram) -> float:
    below = np.cumsum(histogram.counts)
    return histogram.top * (int(np.searchsorted(below, 0.99999 * below[-1])) + 1) / _BINS


def _least_squared_error(histogram: Histogram) -> float:
    # The first bin is ReLU's zeros, which every range keeps exact.
    values = (np.arange(1, _BINS) + 0.5) / _BINS
    limits = np.linspace(0.05, 1, 96)[:, None]
    errors = np.where(values > limits, (values - limits) ** 2, (limits / 127) ** 2 / 12)
    return histogram.top * float(limits[np.argmin(errors @ histogram.counts[1:]), 0])


# Each gives the magnitude that maps to 127.
METHODS: dict[str, Callable[[Histogram], float]] = {
    "minmax": lambda histogram: histogram.top,
    "percentile": _percentile,
    "mse": _least_squared_error,
}
