"""The one definition of a task: how a frame is prepared, an output decoded and a result scored."""

from edgekit.tasks.base import Comparison, Task
from edgekit.tasks.detect import Detect
from edgekit.tasks.pose import Pose
from edgekit.tasks.segment import Segment
from edgekit.tasks.spec import ModelSpec

__all__ = ["Comparison", "ModelSpec", "Task", "task_of"]

_TASKS: dict[str, type[Segment | Detect]] = {"segment": Segment, "detect": Detect, "pose": Pose}


def task_of(spec: ModelSpec) -> Task:
    return _TASKS[spec.task](spec)
