"""Stands in for the absent GPU: pycuda, the driver's graph calls and TensorRT's runtime, in host memory.

Work runs only when its stream is waited for, and CUDA's and TensorRT's documented rules are assertions.
It shows that the engine's own logic holds together. It proves nothing about a real GPU.
"""

import ctypes
import importlib.util
import sys
import threading
import weakref
from collections import Counter
from functools import partial
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from edgekit.bundle import Bundle
from edgekit.engines.cpu import CpuEngine
from edgekit.engines.nvidia import import_tensorrt

_NON_BLOCKING, _CAPTURE_INVALIDATED = 1, 901
needs_gpu = pytest.mark.skipif(not importlib.util.find_spec("pycuda"), reason="needs a GPU and pycuda")


def install_fake_gpu(monkeypatch, bundle=None):
    """Its every engine runs the INT8 model of `bundle`, on the CPU."""
    fake, real_library = FakeGpu(import_tensorrt()), ctypes.CDLL
    if bundle:
        opened = Bundle(bundle)
        fake.infer = CpuEngine(opened, "int8").infer
        fake.frame_shape, fake.output_shape = (array.shape[1:] for array in opened.checks("int8"))
    monkeypatch.setitem(sys.modules, "pycuda", SimpleNamespace(driver=fake, __spec__=True))
    monkeypatch.setitem(sys.modules, "pycuda.driver", fake)
    monkeypatch.setattr(
        ctypes, "CDLL", lambda name, *rest: fake if name == "libcuda.so.1" else real_library(name, *rest)
    )
    monkeypatch.setattr(fake.trt, "Runtime", fake.runtime)
    return fake


class Owned:
    """Device memory, or another handle that Python's last reference frees."""

    def __init__(self, **members):
        vars(self).update(members)

    def __int__(self):
        return self.address


class FakeGpu:
    """It is both `pycuda.driver` and libcuda. `runtime` replaces `trt.Runtime`."""

    Error = type("Error", (Exception,), {})
    event_flags = SimpleNamespace(BLOCKING_SYNC=1, DISABLE_TIMING=2)
    ACTIVATIONS = 12345

    def __init__(self, trt):
        self.trt = trt
        self.infer = self.frame_shape = self.output_shape = None
        self.capturable, self._real_runtime, self._numbers = True, trt.Runtime, count(1)
        self._pushes = Counter()
        self.launches = self.retained = self.most_busy = 0
        self.streams, self.graphs, self.loggers, self.pins = {}, {}, [], []
        self.memories = weakref.WeakValueDictionary()

    @property
    def pushed(self):
        """Each thread has its own stack of contexts."""
        return self._pushes[threading.get_ident()]

    # pycuda

    def init(self):
        pass

    def get_driver_version(self):
        return 12060

    def Device(self, _):
        def push(step):
            self._pushes[threading.get_ident()] += step

        def retain():
            self.retained += 1
            return SimpleNamespace(push=partial(push, 1), pop=partial(push, -1))

        return SimpleNamespace(
            name=lambda: "Fake", compute_capability=lambda: (8, 7), retain_primary_context=retain
        )

    def Stream(self, flags):
        assert self.pushed and flags == _NON_BLOCKING
        stream = SimpleNamespace(handle=next(self._numbers), queued=[], capturing=None)
        self.streams[stream.handle] = stream
        return stream

    def Event(self, _):
        awaited = []

        def record(stream):
            assert self.pushed and stream.capturing is None
            awaited[:] = stream, len(stream.queued)

        def synchronize():
            self.most_busy = max(self.most_busy, sum(bool(each.queued) for each in self.streams.values()))
            stream, length = awaited
            due, stream.queued = stream.queued[:length], stream.queued[length:]
            for work in due:
                work()

        return SimpleNamespace(record=record, synchronize=synchronize)

    def pagelocked_empty(self, shape, dtype):
        assert self.pushed
        self.pins.append(np.full(shape, 77, dtype))
        return self.pins[-1]

    def mem_alloc(self, size):
        assert self.pushed and size > 0
        memory = Owned(address=next(self._numbers), size=size, content=None, stream=None)
        self.memories[memory.address] = memory
        return memory

    def memcpy_htod_async(self, memory, host, stream):
        address = self._copying(memory, host, stream)

        def issue():
            issued = host.copy()

            def work():
                assert np.array_equal(host, issued), "an input was overwritten before it was copied"
                self._memory(address).content = issued

            return work

        self._enqueue(stream, issue)

    def memcpy_dtoh_async(self, host, memory, stream):
        address = self._copying(memory, host, stream)

        def issue():
            host[:] = np.nan  # to whoever reads it before waiting
            return lambda: np.copyto(host, self._memory(address).content)

        self._enqueue(stream, issue)

    def _copying(self, memory, host, stream):
        assert any(host.base is pin for pin in self.pins), "an asynchronous copy needs pinned memory"
        assert host.flags.c_contiguous and host.nbytes <= memory.size
        self._claim(memory, stream)
        return memory.address

    def _memory(self, address):
        assert address in self.memories, "memory was freed while in use"
        return self.memories[address]

    @staticmethod
    def _claim(thing, stream):
        """Nothing orders two streams, so whatever they share is a race."""
        assert thing.stream in (None, stream.handle), "two streams share a context or memory"
        thing.stream = stream.handle

    def _enqueue(self, stream, issue):
        """`issue` does what happens at each launch, and returns what happens later."""
        assert self.pushed
        if stream.capturing is None:
            stream.queued.append(issue())
        else:
            stream.capturing.append(issue)

    # libcuda

    def cuStreamBeginCapture_v2(self, handle, mode):
        self.streams[handle.value].capturing = []
        return 0

    def cuStreamEndCapture(self, handle, graph):
        stream = self.streams[handle.value]
        captured, stream.capturing = stream.capturing, None
        if not self.capturable:
            return _CAPTURE_INVALIDATED
        graph.contents.value = next(self._numbers)
        self.graphs[graph.contents.value] = SimpleNamespace(issues=captured, stream=handle.value)
        return 0

    def cuGraphInstantiateWithFlags(self, ready, graph, flags):
        ready.contents.value = next(self._numbers)
        self.graphs[ready.contents.value] = self.graphs[graph.value]
        return 0

    def cuGraphLaunch(self, ready, handle):
        self.launches += 1
        graph, stream = self.graphs[ready.value], self.streams[handle.value]
        self._claim(graph, stream)
        for issue in graph.issues:
            self._enqueue(stream, issue)
        return 0

    def cuGraphDestroy(self, graph):
        del self.graphs[graph.value]
        return 0

    cuGraphExecDestroy = cuGraphDestroy

    # TensorRT

    def runtime(self, logger):
        self.loggers.append(logger)
        assert logger is self.loggers[0], "TensorRT keeps the first logger"
        return _like(self._real_runtime, deserialize_cuda_engine=self._engine)

    def _engine(self, plan):
        if len(plan) < 1000:
            return None
        modes = {"made": self.trt.TensorIOMode.OUTPUT, "given": self.trt.TensorIOMode.INPUT}
        shapes = {"made": [-1] * (1 + len(self.output_shape)), "given": [-1, *self.frame_shape]}
        engine = _like(
            self.trt.ICudaEngine,
            num_io_tensors=2,
            device_memory_size_v2=self.ACTIVATIONS,
            get_tensor_name=list(modes).__getitem__,
            get_tensor_mode=modes.get,
            get_tensor_shape=lambda name: self.trt.Dims(shapes[name]),
            create_execution_context=self._context,
        )
        if hasattr(self.trt, "CudaGraphStrategy"):
            config = _like(self.trt.IRuntimeConfig, cuda_graph_strategy=None)
            config.set_execution_context_allocation_strategy = partial(setattr, config, "strategy")
            engine.create_runtime_config = lambda: config
        return engine

    def _context(self, settings):
        assert getattr(settings, "strategy", settings).name == "USER_MANAGED"
        state, bound = SimpleNamespace(stream=None, ran=False), {}

        def set_device_memory(address, size):
            assert self.ACTIVATIONS <= size <= self._memory(address).size
            bound["activations"] = address

        def execute(handle):
            stream, frozen = self.streams[handle], dict(bound)
            assert state.ran or stream.capturing is None, "a context must run once before it is captured"
            state.ran, uses = True, [frozen[name] for name in ("given", "made", "activations")]
            for thing in (state, *map(self._memory, uses)):
                self._claim(thing, stream)

            def work():
                assert alive() and bound == frozen, "a context went or changed while in use"
                given, made, _ = map(self._memory, uses)
                assert given.content.shape == frozen["shape"]
                made.content = self.infer(given.content)

            self._enqueue(stream, lambda: work)
            return True

        context = _like(
            self.trt.IExecutionContext,
            set_device_memory=set_device_memory,
            set_input_shape=lambda _, shape: bound.update(shape=shape) or True,
            get_tensor_shape=lambda _: self.trt.Dims([bound["shape"][0], *self.output_shape]),
            set_tensor_address=lambda name, address: bound.update({name: address}) or True,
            execute_async_v3=execute,
        )
        alive = weakref.ref(context)
        return context


def _like(real, **members):
    """Only names that the installed bindings have."""
    assert members.keys() <= set(dir(real))
    return Owned(**members)
