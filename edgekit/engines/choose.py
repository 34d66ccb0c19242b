"""Choosing a back end and precision, and opening a checked engine."""

import importlib.util
import logging
import os
from pathlib import Path
from typing import get_args

from edgekit.bundle import Bundle, Precision
from edgekit.engines.base import Backend, Engine, check
from edgekit.engines.cuda import Gpu
from edgekit.engines.gpu import TensorRtEngine
from edgekit.engines.nvidia import import_tensorrt, installed_tensorrt, jetson_release, typing_for
from edgekit.errors import EdgekitError

log = logging.getLogger(__name__)

# Each batch size up to this costs an execution context.
_MAX_BATCH = 4


def open_engine(
    bundle: Bundle,
    precision: Precision | None = None,
    backend: Backend = "auto",
    *,
    cache: Path | None = None,
    cameras: int = 0,
) -> Engine:
    """Open an engine that has matched the bundle's reference outputs.

    With no `precision` it is INT8, or float if TensorRT fails on INT8. `cameras` says how many
    streams will feed the engine, and so be decoded beside it.
    """
    precisions = bundle.manifest.precisions
    if precision is not None and precision not in precisions:
        raise EdgekitError(f"{bundle.path}: it holds no {precision} model, only {' and '.join(precisions)}.")
    if backend not in get_args(Backend):
        raise EdgekitError(f"{backend}: no such back end. Choose from {', '.join(get_args(Backend))}.")
    gpu = _find_gpu(backend)
    if gpu is None:
        from edgekit.engines.cpu import CpuEngine  # slow to import

        # A second pool of threads would only fight the decoders for the same cores.
        threads = max(1, len(os.sched_getaffinity(0)) // 2) if cameras else 0
        engine = CpuEngine(bundle, precision or precisions[0], threads)
        check(engine, bundle)
        return engine

    cache = cache or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "edgekit"
    max_batch = min(max(cameras, 1), _MAX_BATCH)
    if precision is None and "int8" in precisions:
        try:
            return _open_tensorrt(bundle, "int8", gpu, max_batch, cache)
        except EdgekitError as error:
            log.warning("%s\nUsing the bundle's float model on TensorRT instead.", error)
    return _open_tensorrt(bundle, precision or "float", gpu, max_batch, cache)


def _find_gpu(backend: Backend) -> Gpu | None:
    """On a Jetson only an explicit `cpu` avoids TensorRT, so that a fault there is never hidden."""
    if backend == "tensorrt" or (backend == "auto" and jetson_release() is not None):
        import_tensorrt()
        return Gpu()
    if backend == "auto" and installed_tensorrt() and importlib.util.find_spec("pycuda"):
        try:
            return Gpu()
        except EdgekitError as error:
            log.warning("%s Using the CPU.", error)
    return None


def _open_tensorrt(bundle: Bundle, precision: Precision, gpu: Gpu, max_batch: int, cache: Path) -> Engine:
    from edgekit.engines.plans import Plan  # imports the builder, which also runs as a script

    plan = Plan(bundle.graph(precision, typing_for(import_tensorrt())), precision, max_batch, gpu.name, cache)

    def load() -> Engine:
        engine = TensorRtEngine(gpu, plan.path.read_bytes(), precision, max_batch)
        check(engine, bundle)
        return engine

    if plan.path.exists():
        try:
            return load()
        except EdgekitError as error:
            log.warning("The cached engine is unusable, and will be rebuilt: %s", error)
    plan.build()
    return load()
