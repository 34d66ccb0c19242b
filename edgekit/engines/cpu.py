"""The CPU back end: OpenVINO, on the FP32-typed graph that TensorRT 10 gets."""

from collections.abc import Callable, Sequence
from itertools import cycle

import cv2
import numpy as np

from edgekit.arrays import Bytes, Floats
from edgekit.bundle import Bundle, Precision
from edgekit.engines.base import Engine
from edgekit.engines.cpu_graph import openvino, read_graph
from edgekit.engines.cpu_overflow import avoid_overflow, overflows
from edgekit.errors import EdgekitError


def cpu_platform() -> str:
    return f"openvino {openvino.__version__}|{openvino.Core().get_property('CPU', 'FULL_DEVICE_NAME')}"


class CpuEngine(Engine):
    backend = "cpu"

    def __init__(self, bundle: Bundle, precision: Precision, threads: int = 0, streams: int = 1) -> None:
        """`threads` of 0 means one a core. They are shared out among `streams` frames at a time."""
        # Each stream has its next frame waiting, so that it never sleeps between two.
        self.precision, self.depth = precision, 2 * streams if streams > 1 else 1
        core = openvino.Core()
        settings = {
            # The default is bfloat16 or float16 where the processor has it, which the export never scored.
            "INFERENCE_PRECISION_HINT": "f32",
            "NUM_STREAMS": str(streams),
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        try:
            model = read_graph(core, bundle.graph(precision, "fp32"), bundle.manifest.spec.input_shape)
            if precision == "int8" and overflows():
                avoid_overflow(model)
            try:
                self.compiled = core.compile_model(model, "CPU", settings)
            except RuntimeError:  # its fusion of attention fails on Mask2Former
                self.compiled = core.compile_model(model, "CPU", settings | {"SNIPPETS_MODE": "DISABLE"})
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            raise EdgekitError(
                f"{bundle.path}: OpenVINO cannot load it ({cause}). Export it again."
            ) from error
        requests = [self.compiled.create_infer_request() for _ in range(self.depth)]
        self._turns = cycle(
            [(each, each.get_input_tensor().data, each.get_output_tensor().data) for each in requests]
        )

    def start(self, frames: Sequence[Bytes]) -> Callable[[], Floats]:
        request, given, made = next(self._turns)
        (frame,) = frames
        if frame.shape == given.shape[1:]:
            given[0] = frame
        else:
            cv2.cvtColor(frame, cv2.COLOR_RGBA2RGB, given[0])
        request.start_async()

        def collect() -> Floats:
            request.wait()
            return np.array(made)

        return collect

    def close(self) -> None:
        self.compiled.release_memory()
