"""Stands in for the absent GPU: pycuda, four driver calls and TensorRT's runtime, in host memory.

It shows that the engine's own logic holds together. It proves nothing about a real GPU.
"""

from types import SimpleNamespace

import numpy as np


class Memory:
    def __init__(self):
        self.content = None

    def __int__(self):
        return id(self)

    def free(self):
        self.content = None


class FakeGpu:
    def __init__(self, trt, infer, shapes):
        self.trt, self.infer, self.shapes = trt, infer, shapes
        self.pushed = self.launches = 0
        self.memories, self.queued, self.graphs, self.capturing = {}, [], {}, None
        self.capturable, self.real_runtime = True, trt.Runtime
        context = SimpleNamespace(push=lambda: self._push(1), pop=lambda: self._push(-1))
        device = SimpleNamespace(
            name=lambda: "Fake", compute_capability=lambda: (8, 7), retain_primary_context=lambda: context
        )
        self.driver = SimpleNamespace(
            Error=type("Error", (Exception,), {}),
            init=lambda: None,
            get_driver_version=lambda: 12060,
            Device=lambda _: device,
            Stream=lambda: SimpleNamespace(handle=7, synchronize=self._run_queued),
            pagelocked_empty=np.empty,
            mem_alloc=self._allocate,
            memcpy_htod_async=lambda memory, host, _: self._enqueue(
                lambda: setattr(memory, "content", host.copy())
            ),
            memcpy_dtoh_async=lambda host, memory, _: self._enqueue(lambda: np.copyto(host, memory.content)),
        )

    def _push(self, step):
        self.pushed += step

    def _allocate(self, _):
        memory = Memory()
        self.memories[int(memory)] = memory
        return memory

    def _enqueue(self, work):
        assert self.pushed
        (self.queued if self.capturing is None else self.capturing).append(work)
        return True

    def _run_queued(self):
        assert self.capturing is None
        while self.queued:
            self.queued.pop(0)()

    def cuStreamBeginCapture_v2(self, stream, mode):
        self.capturing = []
        return 0

    def cuStreamEndCapture(self, stream, graph):
        captured, self.capturing = self.capturing, None
        if not self.capturable:
            return 901
        graph.contents.value = id(captured)
        self.graphs[id(captured)] = captured
        return 0

    def cuGraphInstantiateWithFlags(self, ready, graph, flags):
        ready.contents.value = graph.value
        return 0

    def cuGraphLaunch(self, ready, stream):
        self.launches += 1
        self.queued += self.graphs[ready.value]
        return 0

    def cuGraphDestroy(self, graph):
        return 0

    def cuGraphExecDestroy(self, ready):
        del self.graphs[ready.value]

    def runtime(self, logger):
        return self._like(self.real_runtime, deserialize_cuda_engine=self._engine)

    def _engine(self, plan):
        names, modes = list(self.shapes), self.trt.TensorIOMode
        if len(plan) < 1000:
            return None
        return self._like(
            self.trt.ICudaEngine,
            num_io_tensors=2,
            get_tensor_name=names.__getitem__,
            get_tensor_mode=lambda name: modes.INPUT if name == names[0] else modes.OUTPUT,
            get_tensor_shape=lambda name: self.trt.Dims([-1, *self.shapes[name]]),
            create_execution_context=self._context,
        )

    def _context(self):
        bound = {}

        def execute():
            given, made = (self.memories[bound[name]] for name in self.shapes)
            assert given.content.shape == bound["shape"]
            made.content = self.infer(given.content)

        return self._like(
            self.trt.IExecutionContext,
            set_input_shape=lambda _, shape: bound.update(shape=shape) or True,
            set_tensor_address=lambda name, address: bound.update({name: address}) or True,
            execute_async_v3=lambda _: self._enqueue(execute),
        )

    @staticmethod
    def _like(real, **members):
        assert members.keys() <= set(dir(real))
        return SimpleNamespace(**members)
