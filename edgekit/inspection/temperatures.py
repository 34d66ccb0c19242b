"""`edgekit thermal`: a radiometric file as a grid of degrees."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.arrays import Floats
from edgekit.datasets.stills import read_still
from edgekit.errors import EdgekitError
from edgekit.thermal import flir
from edgekit.thermal.radiometry import Calibration, Linear, Signal, Thermogram

# The scales in use: Lepton and 10 mK GigE; Tau, Vue and Duo; 100 mK GigE.
_SCALES = (0.01, 0.04, 0.1)


def read_celsius(
    path: Path, frame: int = 0, kelvin_per_count: float | None = None, **scene: float | None
) -> tuple[Floats, dict[str, Any]]:
    """The (H, W) degrees, and a summary. `scene` overrides the file's own parameters."""
    thermogram = _read(path, frame)
    calibration = _calibration(path, thermogram, kelvin_per_count, scene)
    celsius = calibration.celsius(thermogram.counts)
    known = celsius[np.isfinite(celsius)]
    if not known.size:
        raise EdgekitError(f"{path}: no pixel has a temperature under these parameters. Check them.")
    figures = {"min_c": known.min(), "mean_c": known.mean(dtype=float), "max_c": known.max()}
    parameters = asdict(calibration.scene if isinstance(calibration, Signal) else calibration)
    return celsius, {
        "file": str(path),
        "width": celsius.shape[1],
        "height": celsius.shape[0],
        **{key: round(float(value), 3) for key, value in figures.items()},
        "parameters": {key: round(value, 4) for key, value in parameters.items()},
    }


def as_csv(celsius: Floats) -> bytes:
    """One line a row, from the top, with no header. A pixel with no temperature is an empty cell."""
    # A frame has few distinct values, so each is formatted once.
    values, places = np.unique(celsius, return_inverse=True)
    cells = np.array([f"{value:.3f}" if np.isfinite(value) else "" for value in values.tolist()], object)
    return "".join(",".join(row) + "\n" for row in cells[places.reshape(celsius.shape)].tolist()).encode()


def _read(path: Path, frame: int) -> Thermogram:
    if path.suffix.lower() in flir.SEQUENCES:
        for thermogram, _ in flir.read_frames(path, skip=frame):
            return thermogram
    elif frame == 0:
        if isinstance(still := read_still(path), Thermogram):
            return still
        raise EdgekitError(
            f"{path}: it is an 8-bit picture, which holds no temperatures. "
            "Give the FLIR camera's own file; editors and messaging apps strip its thermal data."
        )
    raise EdgekitError(f"{path}: it has no frame {frame}. Frames count from 0.")


def _calibration(
    path: Path, thermogram: Thermogram, kelvin_per_count: float | None, scene: dict[str, float | None]
) -> Calibration:
    own = thermogram.calibration
    if isinstance(own, Signal):
        if kelvin_per_count:
            raise EdgekitError(f"{path}: its counts are not linear. Leave out --kelvin-per-count.")
        return own.under(**scene)
    if given := [key for key, value in scene.items() if value is not None]:
        raise EdgekitError(
            f"{path}: it holds no Planck constants, and temperatures must not be corrected twice. "
            f"Leave out --{given[0].replace('_', '-')}."
        )
    if calibration := Linear(kelvin_per_count) if kelvin_per_count else own:
        return calibration
    median = np.nanmedian(thermogram.counts, keepdims=True)
    scales = (1, *_SCALES) if thermogram.counts.dtype.kind == "f" else _SCALES
    guesses = ", ".join(f"{scale} gives {Linear(scale).celsius(median).item():.1f} °C" for scale in scales)
    raise EdgekitError(
        f"{path}: it does not say what a count means. If the camera wrote temperatures, "
        f"give its --kelvin-per-count (for the median pixel, {guesses})."
    )
