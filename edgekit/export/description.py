"""What someone else's ONNX graph takes and gives: from a user's file, or from Ultralytics' metadata."""

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, model_validator

from edgekit.datasets import TaskName
from edgekit.errors import MALFORMED, EdgekitError, explain
from edgekit.yaml_files import read_yaml

_TASKS = {
    "logits": ("segment",),
    "probabilities": ("segment",),
    "yolo": ("detect", "segment", "pose"),
    "rows": ("detect", "segment", "pose"),
    "detr": ("detect",),
    "heatmaps": ("pose",),
}


class Description(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    task: TaskName
    output: Literal["logits", "probabilities", "yolo", "rows", "detr", "heatmaps"]
    # Without the background.
    classes: Annotated[tuple[str, ...], Field(min_length=1)]
    keypoints: tuple[str, ...] = ()
    colours: Literal["rgb", "bgr"] = "rgb"
    # The graph takes (pixel / scale - mean) / std.
    scale: PositiveFloat = 255
    mean: tuple[float, ...] = (0,)
    std: tuple[PositiveFloat, ...] = (1,)
    # For a graph that takes any size.
    width: int | None = None
    height: int | None = None

    @model_validator(mode="after")
    def _suits_the_task(self) -> "Description":
        if self.task not in _TASKS[self.output]:
            raise ValueError(f"an output of {self.output} cannot {self.task}")
        return self


def read_description(path: Path) -> Description:
    try:
        return Description.model_validate(
            read_yaml(path, "See 'Any ONNX file' in docs/workstation/own-models.md.")
        )
    except ValidationError as error:
        raise EdgekitError(f"{path}: {explain(error)}") from error


def from_ultralytics(metadata: Mapping[str, str], path: Path) -> Description:
    if metadata["task"] not in _TASKS["yolo"]:
        raise EdgekitError(f"{path}: its task is {metadata['task']}. Give a detect, segment or pose model.")
    try:
        names, (height, width), (points, _), named, end_to_end = (
            ast.literal_eval(metadata.get(key, default))
            for key, default in {
                "names": "",
                "imgsz": "",
                "kpt_shape": "0, 0",
                "kpt_names": "{}",
                "end2end": "False",
            }.items()
        )
        keypoints = next(iter((named or {}).values()), None) or map(str, range(points))
        return Description.model_validate({
            "task": metadata["task"],
            "output": "rows" if end_to_end else "yolo",
            "classes": [str(names[index]) for index in range(len(names))],
            "keypoints": list(keypoints),
            "width": width,
            "height": height,
        })  # fmt: skip
    except (*MALFORMED, MemoryError, SyntaxError) as error:
        raise EdgekitError(f"{path}: its Ultralytics metadata is damaged. Export it again.") from error
