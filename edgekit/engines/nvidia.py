"""Finding TensorRT, and what differs between its versions."""

import importlib
import importlib.util
from functools import cache
from pathlib import Path
from typing import Any

from edgekit.bundle import Typing
from edgekit.errors import EdgekitError

_MODULES = ("tensorrt", "tensorrt_rtx")
_L4T_RELEASE = Path("/etc/nv_tegra_release")


def jetson_release() -> str | None:
    """The L4T release line on a Jetson; None elsewhere."""
    return _L4T_RELEASE.read_text().partition("\n")[0] if _L4T_RELEASE.exists() else None


def needs_gpu(backend: str) -> bool:
    """On a Jetson only an explicit `cpu` avoids TensorRT, so that a fault there is never hidden."""
    return backend == "tensorrt" or (backend == "auto" and jetson_release() is not None)


def installed_tensorrt() -> str | None:
    return next((name for name in _MODULES if importlib.util.find_spec(name)), None)


def import_tensorrt() -> Any:
    if (name := installed_tensorrt()) is None:
        raise EdgekitError(
            "TensorRT is not installed for this Python. On a Jetson it comes with JetPack: "
            "make the virtual environment with --system-site-packages."
        )
    try:
        trt = importlib.import_module(name)
    except (ImportError, OSError) as error:
        raise EdgekitError(f"{name} does not load ({error}). Reinstall it, or JetPack.") from error
    if name == "tensorrt" and tuple(map(int, trt.__version__.split(".")[:2])) < (10, 3):
        raise EdgekitError(f"TensorRT {trt.__version__} is too old. Install 10.3 (JetPack 6.1) or later.")
    return trt


def typing_for(trt: Any) -> Typing:
    """TensorRT 10 lowers an FP32-typed graph by builder flags. Versions 11 and RTX have no such flags."""
    return "fp32" if hasattr(trt.BuilderFlag, "FP16") else "fp16"


def captures_itself(trt: Any) -> bool:
    """TensorRT-RTX swaps in faster kernels as it compiles them, so only it knows when to capture a graph."""
    return hasattr(trt, "CudaGraphStrategy")


def context_settings(trt: Any, engine: Any) -> Any:
    """For `create_execution_context`, such that the caller gives the memory. It must outlive the contexts."""
    strategy = trt.ExecutionContextAllocationStrategy.USER_MANAGED
    if not captures_itself(trt):
        return strategy
    config = engine.create_runtime_config()
    config.set_execution_context_allocation_strategy(strategy)
    config.cuda_graph_strategy = trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
    return config


@cache
def error_log(trt: Any) -> Any:
    """The logger, whose `errors` list holds the latest errors. TensorRT goes on calling its first one."""

    class ErrorLog(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if severity in (trt.ILogger.ERROR, trt.ILogger.INTERNAL_ERROR):
                self.errors[:] = [*self.errors[-2:], " ".join(message.split())]

    return ErrorLog()
