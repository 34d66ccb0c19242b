"""Building, checking and timing one precision of a bundle."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import cycle, islice, product, takewhile
from pathlib import Path

from edgekit.arrays import Bytes, Floats
from edgekit.bundle import Bundle, Precision
from edgekit.doctor.findings import Result
from edgekit.doctor.self_test.video import repeated
from edgekit.edge.cameras.sources import parse_source
from edgekit.edge.predict import predict_source
from edgekit.engines import Backend, Engine, open_engine
from edgekit.engines.gpu import TensorRtEngine
from edgekit.model import Model
from edgekit.tasks.base import MIN_SCORE
from edgekit.tasks.scoring import agreement

# Enough for the largest batch.
_CAMERAS = 4
_TIMED_S, _CLIP_REPEATS = 1, 10


@dataclass(frozen=True)
class Trial:
    bundle: Path
    precision: Precision
    backend: Backend
    scratch: Path

    def engine(self) -> Iterator[Result]:
        """Opening it compares it with the bundle's outputs. Each frame must then give the same in any run."""
        with closing(self._open()) as model:
            engine, inputs = model.engine, model.bundle.checks(self.precision)[0]
            alone = [engine.infer(frame[None])[0] for frame in inputs]
            frames, sizes = cycle(range(len(inputs))), range(1, engine.batch + 1)
            # Each size beside each other, in both lanes.
            runs = [list(islice(frames, size)) for pair in product(sizes, sizes) for size in pair] * 4
            results = overlapped(engine, (list(inputs[run]) for run in runs))
            for run, outputs in zip(runs, results, strict=True):
                alike = agreement(map(model.task.overlap, outputs, (alone[at] for at in run)))
                if alike < model.task.min_agreement:
                    detail = f"a batch of {len(run)} agrees by only {alike:.2f} with its frames run alone"
                    yield "fail", detail, "Report this with the output of --json."
                    return
            detail = f"right on {engine.backend}, in batches up to {engine.batch}, {engine.depth} at once"
            if not isinstance(engine, TensorRtEngine):
                yield "ok", detail
            elif engine.replays_graphs:
                yield "ok", f"{detail}, as CUDA graphs"
            else:
                yield "warn", f"{detail}, but slower for want of CUDA graphs", "Report this."

    def speed(self) -> Iterator[Result]:
        clip = parse_source(str(repeated(self.scratch / "repeated.mp4", _CLIP_REPEATS)), Path)
        with closing(self._open()) as model:
            engine, frame = model.engine, model.bundle.checks(self.precision)[0][0]
            alone = engine_fps(engine, frame, _TIMED_S)
            times = [time.perf_counter() for _ in predict_source(model, clip, MIN_SCORE, annotate=False)]
        whole = (len(times) - 1) / (times[-1] - times[0])
        detail = "{} at {}x{} on {}: ".format(self.bundle.name, *model.spec.size, engine.backend)
        detail += f"{whole:.0f} frames/s from one 1080p H.264 clip to results; the engine alone, {alone:.0f}"
        yield "ok", detail, None, {"clip_fps": round(whole, 1), "engine_fps": round(alone, 1)}

    def _open(self) -> Model:
        bundle = Bundle(self.bundle)
        engine = open_engine(bundle, self.precision, self.backend, cache=self.scratch, cameras=_CAMERAS)
        return Model(bundle, engine)


def overlapped(engine: Engine, runs: Iterable[list[Bytes]]) -> Iterator[Floats]:
    """Each run's outputs, with as many runs in flight as the engine allows."""
    flying: deque[Callable[[], Floats]] = deque()
    for frames in runs:
        flying.append(engine.start(frames))
        if len(flying) == engine.depth:
            yield flying.popleft()()
    yield from (collect() for collect in flying)


def engine_fps(engine: Engine, frame: Bytes, seconds: float) -> float:
    """In full batches, from host memory to host memory."""
    start = time.perf_counter()
    runs = takewhile(lambda _: time.perf_counter() < start + seconds, cycle([[frame] * engine.batch]))
    return sum(map(len, overlapped(engine, runs))) / (time.perf_counter() - start)
