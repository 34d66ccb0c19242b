"""Each catalogue model on a GPU: edgekit in FP16 and INT8 against torch's eager FP16, copies included.

    python -m benchmarks.catalogue make DATA OUT [MODEL...]    # the runs and bundles
    python -m benchmarks.gpu OUT                               # needs TensorRT, pycuda and torch with CUDA

Both sides take one uint8 frame in host memory, and give its float32 output there before the next starts.
The last column is the service's way: four frames a run, and two runs in flight.
"""

import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from edgekit import EdgekitError
from edgekit.bundle import Bundle
from edgekit.doctor.self_test.engines import engine_fps
from edgekit.engines import open_engine
from edgekit.engines.cuda import Gpu
from edgekit.engines.nvidia import import_tensorrt
from edgekit.training.catalogue import CATALOGUE
from edgekit.training.run import Run

SECONDS = 3
COLUMNS = ["Model", "Input", "torch FP16", "FP16", "INT8", "FP16 / torch", "INT8 / torch", "INT8, batched"]


def fps(infer: Callable[[], object]) -> float:
    """The median, which leaves out the warm-up."""
    times: list[float] = []
    while len(times) < 5 or sum(times[2:]) < SECONDS:
        start = time.perf_counter()
        infer()
        times.append(time.perf_counter() - start)
    return 1 / float(np.median(times))


def torch_fps(run: Path, frames: np.ndarray, device: str = "cuda") -> float:
    """With half weights, tuned convolutions and pinned memory."""
    import torch

    from edgekit.training.to_onnx import best_net

    torch.backends.cudnn.benchmark = True
    net = best_net(run, Run.read(run).recipe).eval().to(device, torch.half, memory_format=torch.channels_last)
    net.predict = lambda pixels, predict=net.predict: predict(pixels.half())
    host = torch.from_numpy(frames.copy())
    host = host.pin_memory() if device == "cuda" else host

    def infer() -> object:
        return net(host.to(device, non_blocking=True)).float().cpu()

    with torch.inference_mode():
        try:
            return fps(infer)
        except RuntimeError:  # the network makes float32 tensors of its own
            with torch.autocast(device, torch.half):
                return fps(infer)


def row(out: Path, name: str, backend: str = "tensorrt", device: str = "cuda") -> list[str]:
    bundle = Bundle(out / f"{name}.ekb")
    frames, rates = bundle.checks("float")[0][:1], []
    for precision in ("float", "int8"):
        with closing(open_engine(bundle, precision, backend, cache=out / "engines")) as engine:
            rates.append(fps(lambda engine=engine: engine.infer(frames)))
    with closing(open_engine(bundle, "int8", backend, cache=out / "engines", cameras=4)) as engine:
        batched = engine_fps(engine, frames[0], SECONDS)
    peer = torch_fps(out / name, frames, device)
    cells = [*(f"{rate:.0f}" for rate in (peer, *rates)), *(f"{rate / peer:.1f}" for rate in rates)]
    return [f"`{name}`", "{}x{}".format(*bundle.manifest.spec.size), *cells, f"{batched:.0f}"]


def main(out: Path) -> None:
    try:
        hardware = f"{Gpu().name}, TensorRT {import_tensorrt().__version__}"
    except EdgekitError as error:
        raise SystemExit(f"This benchmark needs an NVIDIA GPU. {error}") from None
    if not (names := [name for name in CATALOGUE if (out / f"{name}.ekb").exists()]):
        raise SystemExit(f"{out} holds no bundles. Run: python -m benchmarks.catalogue make DATA {out}")
    print(f"Frames a second on {hardware}\n\n| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for name in names:
        try:
            print(f"| {' | '.join(row(out, name))} |", flush=True)
        except EdgekitError as error:
            print(f"| `{name}` | {error} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
