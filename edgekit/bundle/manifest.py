"""What a bundle says of itself, and where it keeps things."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from edgekit.choices import Precision as Precision
from edgekit.tasks import ModelSpec, task_of
from edgekit.tasks.appearance import FEATURES

FORMAT = 1
MANIFEST = "manifest.json"
CHECK_INPUTS = "check/inputs.npy"
MAX_FRAMES = 256
MAX_MANIFEST_BYTES = 4 * 2**20

# The type of a graph's float tensors. TensorRT 11 runs a graph exactly as it is typed.
Typing = Literal["fp32", "fp16"]
# What decides the gate: the validation labels or, where they cannot tell, agreement with the float model.
Evidence = Literal["labels", "agreement"]


def graph_name(precision: Precision, typing: Typing) -> str:
    return f"graphs/{precision}-{typing}.onnx"


def reference_name(precision: Precision) -> str:
    return f"check/{precision}.npy"


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Scores(_Part):
    frames: int
    metrics: dict[Precision, dict[str, float]]
    # The 95% interval of float's headline metric less INT8's.
    drop_interval: tuple[float, float] | None


class Frame(_Part):
    name: str
    image: str
    label: str


class FrameSet(_Part):
    """Labelled frames, and what the export scored on exactly these."""

    frames: list[Frame] = Field(max_length=MAX_FRAMES)
    metrics: dict[Precision, dict[str, float]]
    drop_interval: tuple[float, float] | None

    @property
    def leeway(self) -> float:
        """On so few frames, any other rounding or scaler moves the score as far as INT8 did at export."""
        low, high = self.drop_interval or (0, 0)
        return (high - low) / 2


class Trial(_Part):
    """One INT8 graph at the gate."""

    # Of the multiply-adds.
    int8_share: float
    # On the validation labels, if there are any.
    drop: float | None
    drop_interval: tuple[float, float] | None
    agreement: float
    passed: bool
    decided_by: Evidence

    def __str__(self) -> str:
        lost = ""
        if self.drop is not None and self.drop_interval:
            lost = "loses {:.2f} points ({:.2f} to {:.2f}), ".format(
                *(100 * x for x in (self.drop, *self.drop_interval))
            )
        verdict = "passes" if self.passed else "fails"
        return (
            f"{self.int8_share:.1%} INT8: {lost}agrees {self.agreement:.3f}; {verdict} on {self.decided_by}"
        )


class Calibration(_Part):
    method: str
    method_agreement: dict[str, float]
    frames: list[str]
    int8_share: float
    # Each with its reason.
    float_layers: dict[str, str]
    # In points.
    max_drop: float
    gate: Evidence
    agreement: float
    agreement_frames: int
    trials: list[Trial]

    @property
    def verdict(self) -> str:
        if self.gate == "labels":
            return "The validation labels show that INT8 is within it."
        cause = (
            "There were no labels" if self.trials[0].drop is None else "The validation labels could not tell"
        )
        return f"{cause}; it passed on {self.agreement:.3f} agreement over {self.agreement_frames} frames."


class Manifest(_Part):
    format: int = FORMAT
    edgekit: str
    name: str = Field(max_length=200)
    credit: str | None
    spec: ModelSpec
    # None in a float-only bundle.
    calibration: Calibration | None
    # None in a bundle that was made without labels.
    val: Scores | None
    test: Scores | None
    # From validation, for every choice. Without labels, these frames are labelled by the float model.
    select: FrameSet
    # From test, only ever reported.
    report: FrameSet
    # How the calibration frames look: the usual range of each feature.
    appearance: dict[str, tuple[float, float]] = {}
    # The SHA-256 of every other member.
    files: dict[str, str] = {}

    @property
    def labelled(self) -> bool:
        return self.val is not None

    @model_validator(mode="after")
    def _has_its_scores(self) -> "Manifest":
        headline = task_of(self.spec).headline
        for frames in (self.select, self.report) if self.labelled else (self.select,):
            if not frames.frames or any(
                headline not in frames.metrics.get(each, ()) for each in self.precisions
            ):
                raise ValueError("a set of frames or its scores are missing")
        if self.appearance and self.appearance.keys() != set(FEATURES):
            raise ValueError(f"appearance needs {', '.join(FEATURES)}")
        return self

    @property
    def precisions(self) -> tuple[Precision, ...]:
        """Usually fastest first."""
        return ("int8", "float") if self.calibration else ("float",)
