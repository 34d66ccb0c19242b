"""What a bundle says of itself, and where it keeps things."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from edgekit.tasks.spec import ModelSpec

FORMAT = 1
MANIFEST = "manifest.json"
CHECK_INPUTS = "check/inputs.npy"
MAX_FRAMES = 256
MAX_MANIFEST_BYTES = 4 * 2**20

Precision = Literal["int8", "float"]
# The type of a graph's float tensors. TensorRT 11 runs a graph exactly as it is typed.
Typing = Literal["fp32", "fp16"]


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


class Calibration(_Part):
    method: str
    frames: list[str]
    # Of the multiply-adds.
    int8_share: float
    float_layers: list[str]
    # What passed it: the validation labels or, where they cannot tell, its agreement with the float model.
    gate: Literal["labels", "agreement"]
    agreement: float


class Manifest(_Part):
    format: int = FORMAT
    edgekit: str
    name: str = Field(max_length=200)
    credit: str | None
    spec: ModelSpec
    # None in a float-only bundle.
    calibration: Calibration | None
    val: Scores
    test: Scores
    # From validation, for every choice.
    select: FrameSet
    # From test, only ever reported.
    report: FrameSet
    # The SHA-256 of every other member.
    files: dict[str, str] = {}

    @property
    def precisions(self) -> tuple[Precision, ...]:
        """Fastest first."""
        return ("int8", "float") if self.calibration else ("float",)
