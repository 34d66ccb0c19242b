"""A run: the folder that training writes and export reads."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edgekit.errors import EdgekitError, explain
from edgekit.files import write_file
from edgekit.tasks import ModelSpec, task_of

RUN_FILE = "run.json"
BEST_WEIGHTS = "best.safetensors"
CHECKPOINT = "checkpoint.pt"
GRAPH = "model.onnx"
CURVES = "curves.png"

PLAIN = "plain"
DEFAULT_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"


class Recipe(BaseModel):
    """All that decides a run's result. A run resumes only with the same recipe."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    data: Path
    # Of the names in the training and validation splits.
    data_digest: str
    spec: ModelSpec
    model: str
    # Only `lite` has a choice.
    backbone: str | None
    pretrained: bool
    weights: Path | None = None
    # The run or ready model that it went on from, that model's credit, and the sites whose frames it added.
    start: Path | None = None
    credit: str | None = None
    site: tuple[Path, ...] = ()
    minutes: float | None = Field(gt=0)
    epochs: int | None = Field(gt=0)
    steps: int | None = Field(None, gt=0)
    batch_size: int = Field(ge=1)
    seed: int = Field(ge=0, lt=2**32)


class Validation(BaseModel):
    """One point on the curves."""

    step: int
    epoch: float
    seconds: float
    loss: float
    metrics: dict[str, float]


class Run(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    recipe: Recipe
    finished: bool = False
    history: list[Validation] = []

    @property
    def headline(self) -> str:
        """The cow paper keeps the best mIoU."""
        spec = self.recipe.spec
        return "miou" if spec.task == "segment" and self.recipe.model != "lite" else task_of(spec).headline

    @property
    def best(self) -> Validation:
        """The validation whose weights are kept; of equals, the latest."""
        return max(reversed(self.history), key=lambda point: point.metrics[self.headline])

    @classmethod
    def read(cls, folder: Path) -> "Run":
        path = folder / RUN_FILE
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise EdgekitError(f"{path}: {error.strerror}. Give a folder made by edgekit train.") from error
        except ValidationError as error:
            found = next((fault["input"] for fault in error.errors() if fault["loc"] == ("format",)), None)
            if isinstance(found, int) and found > 1:
                raise EdgekitError(
                    f"{path}: it has format {found}, from a newer edgekit. Upgrade edgekit."
                ) from error
            raise EdgekitError(
                f"{path}: it is damaged ({explain(error)}). Train into a new folder."
            ) from error

    def write(self, folder: Path) -> None:
        write_file(folder / RUN_FILE, self.model_dump_json(indent=1).encode())
