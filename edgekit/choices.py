"""The choices and defaults that the commands and the library share. It loads nothing heavy."""

from typing import Literal

TaskName = Literal["segment", "detect", "pose"]
Precision = Literal["int8", "float"]
Backend = Literal["auto", "tensorrt", "cpu"]

# The points of the headline metric that INT8 may lose.
MAX_DROP = 0.5
# An animal or a keypoint that scores less is left out.
MIN_SCORE = 0.3
