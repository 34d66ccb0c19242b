"""TensorRT's builder, run as a child process because it can take minutes and can crash.

The graph arrives on standard input. Progress and errors leave as lines on standard output.
"""

import sys
from pathlib import Path
from typing import Any

from edgekit.engines.nvidia import error_log, import_tensorrt, typing_for
from edgekit.errors import EdgekitError
from edgekit.files import write_file

PROGRESS, ERROR = "edgekit-progress ", "edgekit-error "


def build(graph: bytes, int8: bool, max_batch: int, plan_path: Path, timing_path: Path) -> None:
    trt = import_tensorrt()
    logger = error_log(trt)
    builder = trt.Builder(logger)
    # No flags: weak typing on TensorRT 10, and strong typing where there is nothing else.
    network = builder.create_network(0)
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        raise EdgekitError("; ".join(str(parser.get_error(index)) for index in range(parser.num_errors)))

    config = builder.create_builder_config()
    if typing_for(trt) == "fp32":
        config.set_flag(trt.BuilderFlag.FP16)
        if int8:
            config.set_flag(trt.BuilderFlag.INT8)
    frames = network.get_input(0)
    shape = tuple(frames.shape)[1:]
    profile = builder.create_optimization_profile()
    profile.set_shape(frames.name, (1, *shape), (max_batch, *shape), (max_batch, *shape))
    config.add_optimization_profile(profile)
    monitor = config.progress_monitor = _monitor(trt)

    # A damaged or foreign timing cache is replaced by an empty one.
    for stored in (timing_path.read_bytes() if timing_path.exists() else b"", b""):
        timings = config.create_timing_cache(stored)
        if timings is not None and config.set_timing_cache(timings, False):
            break

    logger.errors.clear()
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise EdgekitError("; ".join(logger.errors) or f"no engine after the phase {monitor.latest!r}")
    write_file(plan_path, bytes(plan))
    if timings is not None:
        write_file(timing_path, bytes(timings.serialize()))


def _monitor(trt: Any) -> Any:
    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.latest = ""
            # Steps done and in all, for each open phase, outermost first.
            self.phases: dict[str, list[int]] = {}

        def phase_start(self, phase: str, parent: str | None, steps: int) -> None:
            self.latest, self.phases[phase] = phase, [0, max(steps, 1)]

        def step_complete(self, phase: str, step: int) -> bool:
            self.phases.get(phase, [0])[0] = step + 1
            fraction = 0.0
            for done, steps in reversed(self.phases.values()):
                fraction = min(1, (done + fraction) / steps)
            print(f"{PROGRESS}{fraction:.3f} {phase}", flush=True)
            return True

        def phase_finish(self, phase: str) -> None:
            self.phases.pop(phase, None)

    return Monitor()


def main() -> None:
    precision, batch, plan_file, timing_file = sys.argv[1:]
    try:
        build(sys.stdin.buffer.read(), precision == "int8", int(batch), Path(plan_file), Path(timing_file))
    except EdgekitError as error:
        print(ERROR + " ".join(str(error).split()))
        sys.exit(1)
