"""All use of CUDA: the context, streams, buffers and graphs."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from numpy.typing import DTypeLike, NDArray

from edgekit.errors import EdgekitError, needs_extra

# Other threads, such as NVIDIA's decoder, may use CUDA and its default stream while one stream captures.
_CAPTURE_THREAD_LOCAL = _STREAM_NON_BLOCKING = 1


@cache
def _primary_context(cuda: Any) -> Any:
    """One for the life of the process: dropping pycuda's object detaches the context that others share."""
    return cuda.Device(0).retain_primary_context()


class Gpu:
    """Device 0, through the primary context, which TensorRT uses too."""

    def __init__(self) -> None:
        try:
            with needs_extra("jetson"):
                import pycuda.driver
            self._driver = ctypes.CDLL("libcuda.so.1")
        except (ImportError, OSError) as error:
            raise EdgekitError(f"CUDA does not load ({error}). Check NVIDIA's driver.") from error
        self._cuda = pycuda.driver
        with self._explained():
            self._cuda.init()
            device = self._cuda.Device(0)
            major, minor = device.compute_capability()
            self.name = f"{device.name()}, sm_{major}{minor}, CUDA {self._cuda.get_driver_version()}"
            self._context = _primary_context(self._cuda)

    @contextmanager
    def current(self) -> Iterator[None]:
        """The methods below, and a stream's, need this. pycuda aborts if a context is left pushed."""
        with self._explained():
            self._context.push()
            try:
                yield
            finally:
                self._context.pop()

    def pinned(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        host: NDArray[Any] = self._cuda.pagelocked_empty(shape, dtype)
        return host

    def allocate(self, size: int) -> Any:
        """Device memory, which lasts as long as the object. CUDA refuses a size of 0."""
        return self._cuda.mem_alloc(max(size, 1))

    def stream(self) -> "Stream":
        return Stream(self._cuda, self._driver)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._cuda.Error as error:
            raise EdgekitError(
                f"CUDA failed ({error}). Check that the GPU has free memory, "
                "and that this user is in the video and render groups."
            ) from error


class Stream:
    """Work that runs in order. pycuda has no graphs, so those are the driver's own calls."""

    def __init__(self, cuda: Any, driver: ctypes.CDLL) -> None:
        self._cuda, self._driver = cuda, driver
        self._stream = cuda.Stream(_STREAM_NON_BLOCKING)
        # Waiting on the stream itself would spin on a core.
        self._done = cuda.Event(cuda.event_flags.BLOCKING_SYNC | cuda.event_flags.DISABLE_TIMING)
        self.handle: int = self._stream.handle

    def upload(self, host: NDArray[Any], device: Any) -> None:
        self._cuda.memcpy_htod_async(device, host, self._stream)

    def download(self, host: NDArray[Any], device: Any) -> None:
        self._cuda.memcpy_dtoh_async(host, device, self._stream)

    def wait(self) -> None:
        self._done.record(self._stream)
        self._done.synchronize()

    def capture(self, enqueue: Callable[[], bool]) -> ctypes.c_void_p | None:
        """Record what `enqueue` puts on the stream as a CUDA graph; None if it cannot be captured."""
        stream, graph, ready = ctypes.c_void_p(self.handle), ctypes.c_void_p(), ctypes.c_void_p()
        if self._driver.cuStreamBeginCapture_v2(stream, _CAPTURE_THREAD_LOCAL):
            return None
        try:
            enqueued = enqueue()
        except self._cuda.Error:
            enqueued = False
        finally:
            failed = self._driver.cuStreamEndCapture(stream, ctypes.pointer(graph))
        if failed:
            return None
        if enqueued:
            failed = self._driver.cuGraphInstantiateWithFlags(
                ctypes.pointer(ready), graph, ctypes.c_ulonglong(0)
            )
        self._driver.cuGraphDestroy(graph)
        return ready if enqueued and not failed else None

    def replay(self, graph: ctypes.c_void_p) -> None:
        if code := self._driver.cuGraphLaunch(graph, ctypes.c_void_p(self.handle)):
            raise EdgekitError(f"CUDA failed (cuGraphLaunch gave error {code}). Restart, and check dmesg.")

    def destroy(self, graph: ctypes.c_void_p) -> None:
        self._driver.cuGraphExecDestroy(graph)
