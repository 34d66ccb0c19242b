"""`edgekit doctor --self-test`: runs the code that calls NVIDIA's libraries, paho and systemd."""

import logging
import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from edgekit.bundle import Bundle
from edgekit.doctor.findings import Finding, Result, checked
from edgekit.doctor.self_test import engines, system, video
from edgekit.doctor.self_test.samples import BUNDLE
from edgekit.edge.site import Site

# A large model can take most of the first to build.
_BUILD_S, _DECODE_S = 3600, 120


def self_test(site: Site | None, model: Path | None, running: bool) -> Iterator[Finding]:
    """With no `model`, it uses a small one of its own. Engines are built afresh, and then removed."""
    yield from checked("hardware", system.hardware)
    yield from checked("mqtt", system.mqtt, site)
    yield from checked("unit", system.unit)
    if running:
        detail = "engines and decoders are not tried beside a running service"
        yield Finding("self-test", "fail", detail, "Run: sudo systemctl stop edgekit")
        return
    bundle, backend = Bundle(model or BUNDLE), site.backend if site else "auto"
    for case in video.CASES:
        yield from apart(f"video {case}", _DECODE_S, video.pixels, case)
    with tempfile.TemporaryDirectory(prefix="edgekit-") as scratch:
        for precision in bundle.manifest.precisions:
            trial = engines.Trial(bundle.path, precision, backend, Path(scratch))
            findings = list(apart(f"engine {precision}", _BUILD_S, trial.engine))
            yield from findings
            if all(finding.status != "fail" for finding in findings):
                yield from apart(f"speed {precision}", _BUILD_S, trial.speed)


def apart(
    name: str, limit_s: float, check: Callable[..., Iterable[Result]], *given: Any
) -> Iterator[Finding]:
    """Run a check in a process of its own, so that a driver's crash or hang is a finding too."""
    processes = multiprocessing.get_context("spawn")
    answers, line = processes.Pipe(duplex=False)
    child = processes.Process(target=_answer, args=(line, name, check, *given), daemon=True)
    child.start()
    line.close()
    cure = "Look for errors in dmesg, and report this with the output of --json."
    try:
        while answers.poll(limit_s):
            yield answers.recv()
        yield Finding(name, "fail", f"it hung for {limit_s:g} s", cure)
    except EOFError:
        child.join()
        if code := child.exitcode:
            cause = signal.Signals(-code).name if code < 0 else f"exit code {code}"
            yield Finding(name, "fail", f"its process ended with {cause}", cure)
    finally:
        child.kill()
        child.join()


def _answer(line: Connection, name: str, check: Callable[..., Iterable[Result]], *given: Any) -> None:
    logging.disable()
    os.dup2(2, 1)  # NVIDIA's libraries print
    # The pipe stays open to the end, so that a teardown that hangs is seen too.
    os.dup(line.fileno())
    for finding in checked(name, check, *given):
        line.send(finding)
