"""All use of CUDA: the context, one stream, buffers and graphs."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import DTypeLike, NDArray

from edgekit.errors import EdgekitError, needs_extra

# Other threads, such as NVIDIA's decoder, may use CUDA while this one captures.
_CAPTURE_THREAD_LOCAL = 1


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
            self._context = device.retain_primary_context()
        with self.current():
            self._stream = self._cuda.Stream()
        self.stream: int = self._stream.handle

    @contextmanager
    def current(self) -> Iterator[None]:
        """Every method below needs this. pycuda aborts the process if a context is left pushed."""
        with self._explained():
            self._context.push()
            try:
                yield
            finally:
                self._context.pop()

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike) -> tuple[NDArray[Any], Any]:
        """A pinned host array, and device memory of the same size."""
        host = self._cuda.pagelocked_empty(shape, dtype)
        return host, self._cuda.mem_alloc(host.nbytes)

    def upload(self, host: NDArray[Any], device: Any) -> None:
        self._cuda.memcpy_htod_async(device, host, self._stream)

    def download(self, host: NDArray[Any], device: Any) -> None:
        self._cuda.memcpy_dtoh_async(host, device, self._stream)

    def wait(self) -> None:
        self._stream.synchronize()

    def capture(self, enqueue: Callable[[], bool]) -> ctypes.c_void_p | None:
        """Record what `enqueue` puts on the stream as a CUDA graph; None if it cannot be captured."""
        stream, graph, ready = ctypes.c_void_p(self.stream), ctypes.c_void_p(), ctypes.c_void_p()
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
        if code := self._driver.cuGraphLaunch(graph, ctypes.c_void_p(self.stream)):
            raise EdgekitError(f"CUDA failed (cuGraphLaunch gave error {code}). Restart, and check dmesg.")

    def destroy(self, graph: ctypes.c_void_p) -> None:
        self._driver.cuGraphExecDestroy(graph)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._cuda.Error as error:
            raise EdgekitError(
                f"CUDA failed ({error}). Check that the GPU has free memory, "
                "and that this user is in the video and render groups."
            ) from error
