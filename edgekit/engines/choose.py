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
from edgekit.engines.nvidia import import_tensorrt, installed_tensorrt, needs_gpu, typing_for
from edgekit.engines.plans import Plan, gpu_platform, short_digest
from edgekit.engines.selection import select_engine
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

    With no `precision`, it is the fastest that passes here; on a CPU with no `cache` to keep that choice in,
    it is INT8. `cameras` says how many streams will feed the engine, and so be decoded beside it.
    """
    precisions = bundle.manifest.precisions
    if precision is not None and precision not in precisions:
        raise EdgekitError(f"{bundle.path}: it holds no {precision} model, only {' and '.join(precisions)}.")
    if backend not in get_args(Backend):
        raise EdgekitError(f"{backend}: no such back end. Choose from {', '.join(get_args(Backend))}.")
    gpu = _find_gpu(backend)
    if gpu is None:
        from edgekit.engines.cpu import CpuEngine, cpu_platform  # slow to import

        # Frames side by side use the cores better than threads within one frame.
        streams = min(len(os.sched_getaffinity(0)), cameras + 1)

        def open_checked(precision: Precision) -> Engine:
            check(engine := CpuEngine(bundle, precision, streams=streams), bundle)
            return engine
    else:
        folder = cache = cache or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "edgekit"
        max_batch = min(max(cameras, 1), _MAX_BATCH) if bundle.manifest.spec.batched else 1

        def open_checked(precision: Precision) -> Engine:
            return _open_tensorrt(bundle, precision, gpu, max_batch, folder)

    if precision is not None:
        return open_checked(precision)
    if cache is None or len(precisions) == 1:
        engine = open_checked(precisions[0])
        engine.reason = "the bundle's default"
        return engine
    platform = cpu_platform() if gpu is None else gpu_platform(gpu.name)
    name = short_digest(platform.encode())
    engine = select_engine(bundle, open_checked, cache / f"{bundle.digest}-{name}.choice")
    log.info("%s: %s is the fastest that passes here: %s", bundle.path.name, engine.precision, engine.reason)
    return engine


def _find_gpu(backend: Backend) -> Gpu | None:
    if needs_gpu(backend):
        import_tensorrt()
        return Gpu()
    if backend == "auto" and installed_tensorrt() and importlib.util.find_spec("pycuda"):
        try:
            return Gpu()
        except EdgekitError as error:
            log.warning("%s Using the CPU.", error)
    return None


def _open_tensorrt(bundle: Bundle, precision: Precision, gpu: Gpu, max_batch: int, cache: Path) -> Engine:
    plan = Plan(bundle.graph(precision, typing_for(import_tensorrt())), precision, max_batch, gpu.name, cache)

    def load() -> Engine:
        engine = TensorRtEngine(gpu, plan.read(), precision, max_batch)
        check(engine, bundle)
        return engine

    if plan.path.exists():
        try:
            return load()
        except EdgekitError as error:
            log.warning("The cached engine is unusable, and will be rebuilt: %s", error)
    plan.build()
    return load()
