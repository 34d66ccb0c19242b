"""The models that `edgekit train` offers, each with its paper's recipe. Nothing here needs torch."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from edgekit.datasets import TaskName
from edgekit.errors import EdgekitError


@dataclass(frozen=True)
class Schedule:
    optimiser: Literal["muon", "sgd", "adamw"]
    learning_rate: float
    weight_decay: float
    decay: Literal["cosine", "poly", "linear"]
    batch_size: int
    # The run's length, unless the user gives one.
    minutes: float | None = None
    steps: int | None = None
    epochs: int | None = None
    # A share of the run.
    warm_up: float = 0
    clip_norm: float | None = None
    # Factors on the learning rate, for weights with these words in their names.
    rate_factors: dict[str, float] = field(default_factory=dict)
    seed: int = 0


@dataclass(frozen=True)
class Entry:
    # None for every task.
    task: TaskName | None
    # The module in `nets` that builds it, and with what.
    family: str
    options: dict[str, Any]
    schedule: Schedule
    # Of the code, then of the pretrained weights.
    licence: str
    # Where the pretrained weights are: a repository on the hub, `file` if only their authors serve them, or
    # None if the recipe starts from random ones.
    weights: str | None
    output: Literal["maps", "candidates", "peaks"] = "maps"
    # The input's short side for masks, and else its long side. None follows the data.
    side: int | None = None

    @property
    def stride(self) -> int:
        """The input's sides are multiples of this."""
        return 64 if self.options.get("design", "").endswith("p6") else 32

    @property
    def batched(self) -> bool:
        """Mask2Former and YOLO are exported for one frame at a time."""
        return self.family not in ("mask2former", "yolo")


_LITE = Schedule("muon", 2e-3, 0.1, "cosine", 24, minutes=30, warm_up=0.03)
# SideCow-VSS, Table A1.
_COW = Schedule("sgd", 1e-2, 5e-4, "poly", 4, steps=40_000, seed=42)
_SEGNEXT = Schedule(
    "adamw", 6e-5, 0.01, "poly", 2, steps=40_000, warm_up=0.0375, rate_factors={"decode_head": 10}, seed=42
)
_MASK2FORMER = Schedule("adamw", 1e-4, 0.05, "poly", 1, steps=40_000, clip_norm=0.01, seed=42)
# CherryChèvre gives batch sizes and epochs; the rest is Ultralytics' default.
_GOAT = Schedule("sgd", 1e-2, 5e-4, "linear", 12, epochs=330, warm_up=0.01, clip_norm=10)
# The sow paper's text gives no values, so these are SLEAP's defaults.
_SOW = Schedule("adamw", 1e-4, 0, "cosine", 4, epochs=200)

_NVIDIA = "Apache-2.0; weights NVIDIA Source Code License (non-commercial)"
_ASK = "Apache-2.0; ask the weights' authors about commercial use"


def _cow(family: str, licence: str, weights: str | None, schedule: Schedule = _COW, **options: Any) -> Entry:
    return Entry("segment", family, options, schedule, licence, weights, side=512)


def _goat(design: str, weights: str, side: int, schedule: Schedule = _GOAT) -> Entry:
    return Entry("detect", "yolo", {"design": design}, schedule, "AGPL-3.0", weights, "candidates", side)


def _sow(family: str, licence: str, weights: str | None, **options: Any) -> Entry:
    return Entry("pose", family, options, _SOW, licence, weights, "peaks", 384)


def _sow_resnet(depth: int) -> Entry:
    return _sow("pose_resnet", "Apache-2.0", f"timm/resnet{depth}.a1_in1k", depth=depth)


CATALOGUE = {
    "lite": Entry(None, "lite", {}, _LITE, "Apache-2.0", "timm"),
    "unet": _cow("unet", "MIT", None),
    "deeplabv3plus-r101": _cow("deeplab", "MIT; weights Apache-2.0", "timm/resnet101.a1_in1k"),
    "pidnet-s": _cow("pidnet", "Apache-2.0; weights MIT", "file", large=False),
    "pidnet-l": _cow("pidnet", "Apache-2.0; weights MIT", "file", replace(_COW, batch_size=2), large=True),
    "segformer-b0": _cow("segformer", _NVIDIA, "nvidia/mit-b0", large=False),
    "segformer-b5": _cow("segformer", _NVIDIA, "nvidia/mit-b5", large=True),
    "segnext-t": _cow("segnext", _ASK, "file", _SEGNEXT, large=False),
    "segnext-l": _cow("segnext", _ASK, "file", _SEGNEXT, large=True),
    "mask2former-swin-t": _cow(
        "mask2former", "Apache-2.0", "microsoft/swin-tiny-patch4-window7-224", _MASK2FORMER, large=False
    ),
    "mask2former-swin-l": _cow(
        "mask2former",
        "Apache-2.0",
        "microsoft/swin-large-patch4-window12-384-in22k",
        _MASK2FORMER,
        large=True,
    ),
    "yolov8n": _goat("yolov8n", "Ultralytics/YOLOv8", 640),
    "yolov8l": _goat("yolov8l", "Ultralytics/YOLOv8", 640),
    "yolov8x6": _goat("yolov8x-p6", "file", 1280, replace(_GOAT, batch_size=2, epochs=200)),
    "leap": _sow("leap", "Apache-2.0", None),
    "pose-unet": _sow("unet", "MIT", None),
    **{f"pose-resnet{depth}": _sow_resnet(depth) for depth in (50, 101, 152)},
}


def entry_of(model: str) -> Entry:
    if model not in CATALOGUE:
        raise EdgekitError(f"--model: there is no {model}. Choose from {', '.join(CATALOGUE)}.")
    return CATALOGUE[model]
