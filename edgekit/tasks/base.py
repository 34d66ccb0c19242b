"""What every task is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np

from edgekit.arrays import Floats
from edgekit.choices import MIN_SCORE as MIN_SCORE
from edgekit.datasets import Label
from edgekit.tasks.prepare import Fit
from edgekit.tasks.spec import ModelSpec

# One frame's result beside its label, in a form that only its task reads.
Comparison: TypeAlias = Any
# How much two outputs' results share, and how much they hold between them: in units of one sure animal,
# or of a tenth of the frame.
Overlap: TypeAlias = tuple[float, float]


class Task(ABC):
    """An `output` is one frame's float32 array. Unless a task says otherwise, it is (maps, h, w), and
    covers the model's whole input.
    """

    # The metric that chooses checkpoints and gates an export.
    headline: ClassVar[str]
    # An engine that agrees less than this with the stored outputs is broken.
    min_agreement: ClassVar[float]
    # INT8 that agrees this well with float loses about half a point (docs/benchmarks.md).
    close_agreement: ClassVar[float]

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec

    @property
    @abstractmethod
    def maps(self) -> int: ...

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Whether an output may have this shape."""
        return len(shape) == 3 and shape[0] == self.maps

    @abstractmethod
    def decode(self, output: Floats, fit: Fit, min_score: float = MIN_SCORE) -> Any:
        """The result in the camera's own pixels."""

    @abstractmethod
    def compare(self, output: Floats, fit: Fit, label: Label) -> Comparison: ...

    @abstractmethod
    def score(self, frames: Sequence[Comparison]) -> dict[str, float]:
        """Metrics from 0 to 1."""

    def headline_score(self, frames: Sequence[Comparison]) -> float:
        return self.score(frames)[self.headline]

    @abstractmethod
    def resampler(self, frames: Sequence[Comparison]) -> Callable[[Sequence[int]], float]:
        """Gives the headline score of a draw of as many frames, by their indices."""

    def details(self, frames: Sequence[Comparison]) -> dict[str, Any]:
        """Figures that have a unit, or belong to one keypoint."""
        return {}

    def overlap(self, output: Floats, reference: Floats) -> Overlap:
        return self.overlap_with(reference)(output)

    def overlap_with(self, reference: Floats) -> Callable[[Floats], Overlap]:
        """The reference is decoded once, for any number of outputs."""
        theirs = self._contents(reference) if np.isfinite(reference).all() else None

        def overlap(output: Floats) -> Overlap:
            if theirs is None or output.shape != reference.shape or not np.isfinite(output).all():
                return 0.0, math.inf
            return self._overlap(theirs if output is reference else self._contents(output), theirs)

        return overlap

    @abstractmethod
    def _contents(self, output: Floats) -> Any:
        """What `_overlap` compares."""

    @abstractmethod
    def _overlap(self, ours: Any, theirs: Any) -> Overlap: ...

    @abstractmethod
    def as_label(self, output: Floats, fit: Fit) -> Label:
        """The result as a label for `compare`."""

    @abstractmethod
    def found(self, output: Floats) -> float:
        """How much the model sees in a frame, for ranking frames."""
