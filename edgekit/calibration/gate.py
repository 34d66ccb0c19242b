"""Whether an INT8 graph keeps the float model's accuracy. No test frame comes here."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgekit.arrays import Floats
from edgekit.bundle.manifest import Evidence, Trial
from edgekit.calibration.reference import Reference
from edgekit.datasets import Sample
from edgekit.errors import EdgekitError
from edgekit.tasks import Comparison, Task
from edgekit.tasks.base import Overlap
from edgekit.tasks.prepare import prepare_sample
from edgekit.tasks.scoring import Infer, agreement, compare_all, drop, drop_interval

# Under this, the float model finds too little of what is labelled for a loss to show.
_LEAST_SCORE = 0.05
# A bootstrap over fewer frames than this gives an interval that is far too narrow.
_LEAST_FRAMES = 8
# Without labels, the frames must hold this much between them, in the units of `Task.overlap`.
_LEAST_SEEN = 0.5


@dataclass(frozen=True)
class Verdict:
    trial: Trial
    # One comparison for each labelled frame, and one output and overlap for each unlabelled one.
    val: list[Comparison]
    outputs: list[Floats]
    overlaps: list[Overlap]


class Gate:
    def __init__(
        self,
        task: Task,
        float_model: Reference,
        val: Sequence[Sample],
        unlabelled: Sequence[Sample],
        max_drop: float,
    ) -> None:
        """The labels of `unlabelled` are not read: agreement with the float model needs none."""
        self.task, self.val, self.unlabelled, self.max_drop = task, val, unlabelled, max_drop
        self.float_val = compare_all([float_model], task, val)[0]
        self.inputs, self.fits = zip(
            *(prepare_sample(sample, task.spec) for sample in unlabelled), strict=True
        )
        self.expected = [float_model(frame[None])[0] for frame in self.inputs]
        self._overlaps = list(map(task.overlap_with, self.expected))
        # Empty frames last: a quick measurement learns nothing from them.
        self._seen = [overlap(own)[1] for overlap, own in zip(self._overlaps, self.expected, strict=True)]
        self._quick = sorted(range(len(self._seen)), key=lambda index: self._seen[index] < _LEAST_SEEN / 5)

    def require_evidence(self) -> None:
        if not self.val and sum(self._seen) < _LEAST_SEEN:
            raise EdgekitError(
                f"The float model finds no {' or '.join(self.task.spec.classes[1:4])} in {len(self._seen)} "
                "frames, so nothing can show what INT8 loses. Give --data with such animals in view."
            )

    def harm(self, infer: Infer, frames: int) -> float:
        """One less the agreement with the float model, on a few frames."""
        return 1 - agreement(
            self._overlaps[at](infer(self.inputs[at][None])[0]) for at in self._quick[:frames]
        )

    def judge(self, infer: Infer, int8_share: float) -> Verdict:
        """The labels decide if the whole interval of the loss lies on one side of the limit."""
        task, limit = self.task, self.max_drop / 100
        outputs = [infer(frame[None])[0] for frame in self.inputs]
        overlaps = [overlap(output) for overlap, output in zip(self._overlaps, outputs, strict=True)]
        alike = agreement(overlaps)
        # The loss grows with the square of the disagreement.
        passed = limit >= 1 or 1 - alike <= (1 - task.close_agreement) * (self.max_drop / 0.5) ** 0.5
        by: Evidence = "agreement"
        val, lost, interval = compare_all([infer], task, self.val)[0], None, None
        if val:
            lost, interval = drop(task, self.float_val, val), drop_interval(task, self.float_val, val)
            telling = len(val) >= _LEAST_FRAMES and task.headline_score(self.float_val) >= _LEAST_SCORE
            if telling and not interval[0] <= limit < interval[1]:
                passed, by = interval[1] <= limit, "labels"
        trial = Trial(
            int8_share=int8_share,
            drop=lost,
            drop_interval=interval,
            agreement=alike,
            passed=passed,
            decided_by=by,
        )
        return Verdict(trial, val, outputs, overlaps)
