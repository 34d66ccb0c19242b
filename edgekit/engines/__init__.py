"""Running a bundle's graph: TensorRT on a GPU, OpenVINO on a CPU, behind one interface."""

from edgekit.engines.base import Backend, Engine
from edgekit.engines.choose import open_engine

__all__ = ["Backend", "Engine", "open_engine"]
