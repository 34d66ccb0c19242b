"""What a model takes and gives."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from edgekit.arrays import Size
from edgekit.datasets import TaskName

# The key under which an ONNX file carries its spec.
METADATA_KEY = "edgekit"
MAX_SIDE = 4096


class ModelSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    task: TaskName = "segment"
    # Class 0 is the background.
    classes: tuple[str, ...] = Field(min_length=2)
    keypoints: tuple[str, ...] = ()
    width: int = Field(ge=32, le=MAX_SIDE)
    height: int = Field(ge=32, le=MAX_SIDE)
    # Grey or RGBA: NVIDIA's scaler delivers no RGB.
    channels: Literal[1, 4]

    @model_validator(mode="after")
    def _keypoints_suit_the_task(self) -> "ModelSpec":
        if bool(self.keypoints) != (self.task == "pose"):
            raise ValueError("pose needs keypoints, and no other task has them")
        return self

    @property
    def size(self) -> Size:
        return self.width, self.height

    @property
    def input_shape(self) -> tuple[int, int, int]:
        """One uint8 frame: (H, W, C)."""
        return self.height, self.width, self.channels
