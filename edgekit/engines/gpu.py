"""The GPU back end: TensorRT 10.3 to 11, and TensorRT-RTX."""

import ctypes
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgekit.arrays import Bytes, Floats
from edgekit.bundle import Precision
from edgekit.engines.base import Engine
from edgekit.engines.cuda import Gpu
from edgekit.engines.nvidia import error_log, import_tensorrt
from edgekit.errors import EdgekitError

log = logging.getLogger(__name__)


@dataclass
class _Pass:
    """A run of one batch size. A CUDA graph is bound to its context's shape, so each size has its own."""

    size: int
    context: Any
    graph: ctypes.c_void_p | None = None


class TensorRtEngine(Engine):
    backend = "tensorrt"

    def __init__(self, gpu: Gpu, plan: bytes, precision: Precision, max_batch: int) -> None:
        self._gpu, self.precision, self.batch = gpu, precision, max_batch
        trt = import_tensorrt()
        self._log = error_log(trt)
        # Everything is allocated now: a Jetson that has run for a while may refuse to.
        with gpu.current():
            self._runtime = trt.Runtime(self._log)
            self._engine = self._runtime.deserialize_cuda_engine(plan)
            self._require(self._engine is not None, "load the engine")
            names = [self._engine.get_tensor_name(index) for index in range(self._engine.num_io_tensors)]
            modes = {self._engine.get_tensor_mode(name): name for name in names}
            self._names = modes[trt.TensorIOMode.INPUT], modes[trt.TensorIOMode.OUTPUT]
            shapes = [(max_batch, *tuple(self._engine.get_tensor_shape(name))[1:]) for name in self._names]
            self._input, self._device_input = gpu.allocate(shapes[0], np.uint8)
            self._output, self._device_output = gpu.allocate(shapes[1], np.float32)
            self._input[:] = 0
            self._passes = [self._prepare(size) for size in range(1, max_batch + 1)]

    @property
    def replays_graphs(self) -> bool:
        return all(run.graph for run in self._passes)

    def start(self, frames: Sequence[Bytes]) -> Callable[[], Floats]:
        run = self._passes[len(frames) - 1]
        np.stack(frames, out=self._input[: run.size])
        with self._gpu.current():
            if run.graph:
                self._gpu.replay(run.graph)
            else:
                self._require(self._enqueue(run), "run the engine")

        def collect() -> Floats:
            with self._gpu.current():
                self._gpu.wait()
            return self._output[: run.size].copy()

        return collect

    def close(self) -> None:
        if self._engine is None:
            return
        with self._gpu.current():
            while self._passes:
                if graph := self._passes.pop().graph:
                    self._gpu.destroy(graph)
            self._engine = None
            self._runtime = None
            self._device_input.free()
            self._device_output.free()

    def _prepare(self, size: int) -> _Pass:
        run = _Pass(size, self._engine.create_execution_context())
        self._require(run.context is not None, "make an execution context")
        self._require(
            run.context.set_input_shape(self._names[0], (size, *self._input.shape[1:]))
            and run.context.set_tensor_address(self._names[0], int(self._device_input))
            and run.context.set_tensor_address(self._names[1], int(self._device_output)),
            "bind the buffers",
        )
        # The first run does set-up that a capture would refuse.
        self._require(self._enqueue(run), "run the engine")
        self._gpu.wait()
        run.graph = self._gpu.capture(lambda: self._enqueue(run))
        if run.graph is None:
            log.warning("This engine cannot be captured as a CUDA graph, and runs a little slower for it.")
        return run

    def _enqueue(self, run: _Pass) -> bool:
        self._gpu.upload(self._input[: run.size], self._device_input)
        enqueued: bool = run.context.execute_async_v3(self._gpu.stream)
        self._gpu.download(self._output[: run.size], self._device_output)
        return enqueued

    def _require(self, succeeded: bool, action: str) -> None:
        if not succeeded:
            raise EdgekitError(
                f"TensorRT cannot {action}: {'; '.join(self._log.errors) or 'it gave no cause'}"
            )
