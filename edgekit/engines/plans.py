"""The cache of built TensorRT engines."""

import hashlib
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from edgekit.bundle import Precision
from edgekit.engines import builder
from edgekit.engines.nvidia import import_tensorrt, jetson_release
from edgekit.errors import EdgekitError

log = logging.getLogger(__name__)

_LOG_EVERY_S = 30
_CACHE_BYTES = 10**9


class Plan:
    """One graph's engine file. It fits one TensorRT, GPU and JetPack, so all three are in its name."""

    def __init__(self, graph: bytes, precision: Precision, max_batch: int, gpu: str, cache: Path) -> None:
        self.graph, self.precision, self.max_batch = graph, precision, max_batch
        trt = import_tensorrt()
        self.version = f"{trt.__name__} {trt.__version__}"
        platform = short_digest(gpu_platform(gpu).encode())
        self.path = cache / f"{short_digest(graph)}-batch{max_batch}-{platform}.engine"
        self.timing_path = cache / f"{platform}.timing"

    def read(self) -> bytes:
        """The file's time becomes that of its last use."""
        with suppress(OSError):
            os.utime(self.path)
        return self.path.read_bytes()

    def build(self) -> None:
        from edgekit.progress import progress_bar  # slow to import

        log.info("Building the %s engine with %s. This can take minutes, once.", self.precision, self.version)
        arguments = [self.precision, str(self.max_batch), str(self.path), str(self.timing_path)]
        cause, logged = "", time.monotonic()
        with tempfile.TemporaryFile() as graph, progress_bar("Building") as show:
            graph.write(self.graph)
            graph.seek(0)
            with subprocess.Popen(
                [sys.executable, "-c", f"from {builder.__name__} import main; main()", *arguments],
                stdin=graph,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            ) as child:
                try:
                    for line in child.stdout or ():
                        if line.startswith(builder.PROGRESS):
                            fraction, _, phase = line.removeprefix(builder.PROGRESS).strip().partition(" ")
                            show(float(fraction), phase)
                            if time.monotonic() - logged > _LOG_EVERY_S:
                                log.info("Building: %.0f%%, %s", 100 * float(fraction), phase)
                                logged = time.monotonic()
                        elif line.strip() and not cause.startswith(builder.ERROR):
                            cause = line.strip()
                except BaseException:
                    child.kill()
                    raise
        if child.returncode < 0:
            cause = f"the builder died of {signal.Signals(-child.returncode).name} (out of memory?)"
        if child.returncode:
            cause = cause.removeprefix(builder.ERROR)
            raise EdgekitError(f"{self.version} cannot build the {self.precision} engine: {cause}")
        with suppress(OSError):  # another process may be pruning too
            self._prune()

    def _prune(self) -> None:
        """Remove what another TensorRT or GPU made, and then the longest unused, down to the limit."""
        room = _CACHE_BYTES - self.path.stat().st_size
        others = {*self.path.parent.glob("*-batch*.engine"), *self.path.parent.glob("*.timing")}
        for file in sorted(others - {self.path, self.timing_path}, key=os.path.getmtime, reverse=True):
            usable = file.stem.endswith(self.timing_path.stem)
            room -= file.stat().st_size * usable
            if room < 0 or not usable:
                file.unlink()


def gpu_platform(gpu: str) -> str:
    """All that an engine depends on, beside its graph."""
    trt = import_tensorrt()
    return f"{trt.__name__} {trt.__version__}|{gpu}|{jetson_release()}"


def short_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
