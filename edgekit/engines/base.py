"""The engine interface, and the check that every engine passes before use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from edgekit.arrays import Bytes, Floats
from edgekit.bundle import Bundle, Precision
from edgekit.choices import Backend as Backend
from edgekit.errors import EdgekitError
from edgekit.tasks import task_of
from edgekit.tasks.scoring import agreement


class Engine(ABC):
    """One graph, ready to run. Use it from one thread at a time."""

    backend: str
    precision: Precision
    # Why this precision was chosen.
    reason = "asked for"
    # The most frames in one run, and the most runs that may be uncollected.
    batch = depth = 1

    @abstractmethod
    def start(self, frames: Sequence[Bytes]) -> Callable[[], Floats]:
        """Begin a run on (H, W, C) uint8 inputs. Collect runs in order, by calling what this returns."""

    def infer(self, frames: Bytes) -> Floats:
        """Map (N, H, W, C) uint8 inputs to N float32 outputs, which the caller may keep."""
        runs = [list(frames[at : at + self.batch]) for at in range(0, len(frames), self.batch)]
        return np.concatenate([self.start(run)() for run in runs])

    @abstractmethod
    def close(self) -> None:
        """Free the engine's memory."""


def check(engine: Engine, bundle: Bundle) -> None:
    """Compare an engine's outputs with the bundle's references; close it if they differ."""
    task, (inputs, references) = task_of(bundle.manifest.spec), bundle.checks(engine.precision)
    least, calibration = task.min_agreement, bundle.manifest.calibration
    if calibration and engine.precision == "int8":
        # Two right engines round differently, and each may be as far from float as the export found.
        # These few frames may be harder than that, which excuses only so much.
        here = max(least, agreement(map(task.overlap, references, bundle.checks("float")[1])))
        least = min(least, calibration.agreement**2, here**2)
    if (alike := agreement(map(task.overlap, engine.infer(inputs), references))) < least:
        engine.close()
        raise EdgekitError(
            f"{bundle.path}: the {engine.precision} engine on {engine.backend} gives wrong results "
            f"(agreement {alike:.2f} with the stored outputs, under {least:.2f}). "
            "Try the other precision, or export the bundle again."
        )
