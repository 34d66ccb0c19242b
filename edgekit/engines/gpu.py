"""The GPU back end: TensorRT 10.3 to 11, and TensorRT-RTX."""

import ctypes
import logging
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from edgekit.arrays import Bytes, Floats
from edgekit.bundle import Precision
from edgekit.engines.base import Engine
from edgekit.engines.cuda import Gpu
from edgekit.engines.nvidia import captures_itself, context_settings, error_log, import_tensorrt
from edgekit.errors import EdgekitError

log = logging.getLogger(__name__)


class TensorRtEngine(Engine):
    """Each run in flight has a lane, so that one's copies overlap the other's inference."""

    backend = "tensorrt"
    depth = 2

    def __init__(self, gpu: Gpu, plan: bytes, precision: Precision, batch: int) -> None:
        self._gpu, self._trt, self.precision, self.batch = gpu, import_tensorrt(), precision, batch
        error_log(self._trt).errors.clear()
        # Everything is allocated now: a Jetson that has run for a while may refuse to.
        with gpu.current():
            # The builder's parser registers these, in its own process.
            self._trt.init_libnvinfer_plugins(None, "")
            self._runtime = self._trt.Runtime(error_log(self._trt))
            self._engine = self._runtime.deserialize_cuda_engine(plan)
            _require(self._trt, self._engine is not None, "load the engine")
            self._settings = context_settings(self._trt, self._engine)
            self._lanes: list[_Lane] = []
            try:
                for _ in range(self.depth):
                    self._lanes.append(_Lane(gpu, self._trt, self._engine, self._settings, batch))
            except BaseException as error:
                # The traceback holds the half-made lane, whose memory pycuda could not free later.
                traceback.clear_frames(error.__traceback__)
                self.close()
                raise
        self._idle = deque(range(self.depth))
        if not self.replays_graphs:
            log.warning("This engine cannot be captured as a CUDA graph, and runs a little slower for it.")

    @property
    def replays_graphs(self) -> bool:
        return captures_itself(self._trt) or all(all(lane.graphs.values()) for lane in self._lanes)

    def start(self, frames: Sequence[Bytes]) -> Callable[[], Floats]:
        if not self._idle:
            raise RuntimeError(f"{self.depth} runs are already uncollected")
        with self._gpu.current():
            self._lanes[self._idle[0]].start(frames)
        return partial(self._collect, self._idle.popleft(), len(frames))

    def _collect(self, lane: int, size: int) -> Floats:
        """Another thread may be starting the next run meanwhile."""
        try:
            with self._gpu.current():
                return self._lanes[lane].collect(size)
        finally:
            self._idle.append(lane)

    def close(self) -> None:
        # Dropping an object frees its memory, and that needs the context too.
        with self._gpu.current():
            while self._lanes:
                self._lanes.pop().close()
            self._settings = self._engine = self._runtime = None


class _Lane:
    """A stream with its own buffers.

    A CUDA graph is bound to its context's shape and addresses, so each batch size has a context. They never
    run together, so they share one block for activations, which is most of a context's memory.
    """

    def __init__(self, gpu: Gpu, trt: Any, engine: Any, settings: Any, batch: int) -> None:
        self._trt, self._stream = trt, gpu.stream()
        names = {
            engine.get_tensor_mode(name): name
            for name in map(engine.get_tensor_name, range(engine.num_io_tensors))
        }
        given, made = names[trt.TensorIOMode.INPUT], names[trt.TensorIOMode.OUTPUT]
        frame = tuple(engine.get_tensor_shape(given))[1:]
        self._contexts = {size: engine.create_execution_context(settings) for size in range(1, batch + 1)}
        for size, context in self._contexts.items():
            _require(trt, context and context.set_input_shape(given, (size, *frame)), "make a context")

        self._input = gpu.pinned((batch, *frame), np.uint8)
        # Only a context knows the sizes that follow from the batch size.
        self._output = gpu.pinned(tuple(self._contexts[batch].get_tensor_shape(made)), np.float32)
        self._device_input = gpu.allocate(self._input.nbytes)
        self._device_output = gpu.allocate(self._output.nbytes)
        self._activations = gpu.allocate(engine.device_memory_size_v2)
        self._input[:] = 0

        self.graphs: dict[int, ctypes.c_void_p | None] = {}
        for size, context in self._contexts.items():
            context.set_device_memory(int(self._activations), engine.device_memory_size_v2)
            bound = context.set_tensor_address(given, int(self._device_input))
            _require(trt, bound and context.set_tensor_address(made, int(self._device_output)), "bind memory")
            # The first run does set-up that a capture would refuse.
            _require(trt, self._enqueue(size), "run the engine")
            self._stream.wait()
            if not captures_itself(trt):
                self.graphs[size] = self._stream.capture(partial(self._enqueue, size))

    def start(self, frames: Sequence[Bytes]) -> None:
        np.stack(frames, out=self._input[: len(frames)])
        if graph := self.graphs.get(len(frames)):
            self._stream.replay(graph)
        else:
            _require(self._trt, self._enqueue(len(frames)), "run the engine")

    def collect(self, size: int) -> Floats:
        self._stream.wait()
        return self._output[:size].copy()

    def close(self) -> None:
        self._stream.wait()
        for graph in filter(None, self.graphs.values()):
            self._stream.destroy(graph)
        self._contexts.clear()

    def _enqueue(self, size: int) -> bool:
        self._stream.upload(self._input[:size], self._device_input)
        enqueued: bool = self._contexts[size].execute_async_v3(self._stream.handle)
        self._stream.download(self._output[:size], self._device_output)
        return enqueued


def _require(trt: Any, succeeded: bool, action: str) -> None:
    if not succeeded:
        cause = "; ".join(error_log(trt).errors) or "it gave no cause"
        raise EdgekitError(f"TensorRT cannot {action}: {cause}")
