"""What every task is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np

from edgekit.arrays import Floats
from edgekit.datasets import Label
from edgekit.tasks.prepare import Fit
from edgekit.tasks.spec import ModelSpec

# One frame's result beside its label, in a form that only its task reads.
Comparison: TypeAlias = Any

MIN_SCORE = 0.3


class Task(ABC):
    """An `output` is one frame's (maps, h, w) float32 array, which covers the model's whole input."""

    # The metric that chooses checkpoints and gates an export.
    headline: ClassVar[str]
    # An engine that agrees less than this with the stored outputs is broken.
    min_agreement: ClassVar[float]
    # An INT8 model that agrees this well with float passes the gate, where the labels cannot tell.
    close_agreement: ClassVar[float]
    bootstrap_draws: ClassVar[int]

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec

    @property
    @abstractmethod
    def maps(self) -> int: ...

    @abstractmethod
    def decode(self, output: Floats, fit: Fit, min_score: float = MIN_SCORE) -> Any:
        """The result in the camera's own pixels."""

    @abstractmethod
    def compare(self, output: Floats, fit: Fit, label: Label) -> Comparison: ...

    @abstractmethod
    def score(self, frames: Sequence[Comparison]) -> dict[str, float]:
        """Metrics from 0 to 1."""

    def details(self, frames: Sequence[Comparison]) -> dict[str, Any]:
        """Figures that have a unit, or belong to one keypoint."""
        return {}

    def agreement(self, output: Floats, reference: Floats) -> float:
        """How alike two outputs' results are: 1 when equal, and 0 for a broken output."""
        if output.shape != reference.shape or not np.isfinite(output).all():
            return 0.0
        return self._agreement(output, reference)

    @abstractmethod
    def _agreement(self, output: Floats, reference: Floats) -> float: ...

    @abstractmethod
    def found(self, output: Floats) -> float:
        """How much the model sees in a frame, for ranking frames."""
