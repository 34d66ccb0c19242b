"""Which precision runs on this device: the fastest whose score on the bundle's `select` frames holds."""

import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edgekit.arrays import Bytes, Floats
from edgekit.bundle import Bundle, Precision
from edgekit.engines.base import Engine
from edgekit.errors import EdgekitError
from edgekit.files import write_file
from edgekit.tasks import task_of
from edgekit.tasks.scoring import compare_all

log = logging.getLogger(__name__)

# Float must take less than this share of INT8's time to be chosen, since timings are not exact.
_CLEARLY_FASTER = 0.9
# Correct back ends differ by about this much, however many frames there are.
_LEAST_TOLERANCE = 0.005


def select_engine(bundle: Bundle, open_checked: Callable[[Precision], Engine], memory: Path) -> Engine:
    """`memory` keeps the choice, and must be named for the bundle and this device."""
    # A choice that is missing, damaged or no longer works is made again.
    with suppress(OSError, ValueError, KeyError, TypeError, EdgekitError):
        choice = json.loads(memory.read_bytes())
        reason, engine = str(choice["reason"]), open_checked(choice["precision"])
        engine.reason = reason
        return engine

    seconds: dict[Precision, float] = {}
    notes, settled = [], True
    for precision in bundle.manifest.precisions:
        try:
            engine = open_checked(precision)
        except EdgekitError as error:
            # A build may have failed for want of memory, so the next start tries again.
            log.warning("%s", error)
            notes.append(f"{precision} did not build, or failed its check")
            settled, fault = False, error
            continue
        try:
            score, least, each = _try_out(engine, bundle)
        finally:
            engine.close()  # a small device has no room for two
        notes.append(f"{precision} scores {score:.3f} (needs {least:.3f}) in {1000 * each:.1f} ms")
        if score >= least:
            seconds[precision] = each / (1 if precision == "int8" else _CLEARLY_FASTER)
    reason = "; ".join(notes)
    if not seconds:
        raise (
            EdgekitError(f"{bundle.path}: no engine passes here: {reason}. Export it again.")
            if settled
            else fault
        )
    engine = open_checked(min(seconds, key=seconds.__getitem__))
    engine.reason = reason
    if settled:
        write_file(memory, json.dumps({"precision": engine.precision, "reason": reason}).encode())
    return engine


def _try_out(engine: Engine, bundle: Bundle) -> tuple[float, float, float]:
    """Its score, the least that passes, and the seconds that a frame takes when nothing interrupts it."""
    manifest, times = bundle.manifest, []
    task, select = task_of(manifest.spec), manifest.select

    def timed(frames: Bytes) -> Floats:
        start = time.perf_counter()
        outputs = engine.infer(frames)
        times.append(time.perf_counter() - start)
        return outputs

    score = task.headline_score(compare_all([timed], task, bundle.samples(select))[0])
    for frame in [*bundle.checks(engine.precision)[0]] * 4:
        timed(frame[None])
    return (
        score,
        select.metrics[engine.precision][task.headline] - _LEAST_TOLERANCE - select.leeway,
        min(times),
    )
