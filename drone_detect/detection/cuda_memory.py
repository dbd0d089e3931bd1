"""The few CUDA calls that TensorRT leaves to its caller, through NVIDIA's own bindings."""

import ctypes
import weakref
from typing import Any

import numpy as np
from cuda.bindings import runtime

from drone_detect.errors import BackendError


def _checked(result: tuple[Any, ...]) -> Any:
    """Each call gives a status, and then its value if it has one."""
    if result[0] != runtime.cudaError_t.cudaSuccess:
        raise BackendError(f"CUDA reports {result[0].name}")
    return result[-1]


def gpu_name() -> str:
    gpu = _checked(runtime.cudaGetDeviceProperties(_checked(runtime.cudaGetDevice())))
    name = gpu.name.partition(b"\0")[0].decode(errors="replace")
    return f"{name}, capability {gpu.major}.{gpu.minor}"


class Stream:
    def __init__(self) -> None:
        self._stream = _checked(runtime.cudaStreamCreate())
        self.handle = int(self._stream)
        weakref.finalize(self, runtime.cudaStreamDestroy, self._stream)

    def upload(self, buffer: "Buffer") -> None:
        self._copy(buffer.device, buffer.host.ctypes.data, buffer.host.nbytes)

    def download(self, buffer: "Buffer") -> np.ndarray:
        """Waits for all that went before."""
        self._copy(buffer.host.ctypes.data, buffer.device, buffer.host.nbytes)
        _checked(runtime.cudaStreamSynchronize(self._stream))
        return buffer.host

    def _copy(self, target: int, source: int, size: int) -> None:
        by_address = runtime.cudaMemcpyKind.cudaMemcpyDefault
        _checked(runtime.cudaMemcpyAsync(target, source, size, by_address, self._stream))


class Buffer:
    """An array in pinned memory, and as much room on the GPU."""

    def __init__(self, shape: tuple[int, ...], dtype: type[np.generic]) -> None:
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        self.device = int(_checked(runtime.cudaMalloc(size)))
        weakref.finalize(self, runtime.cudaFree, self.device)
        pinned = int(_checked(runtime.cudaMallocHost(size)))
        memory = (ctypes.c_byte * size).from_address(pinned)
        weakref.finalize(memory, runtime.cudaFreeHost, pinned)
        self.host: np.ndarray = np.ctypeslib.as_array(memory).view(dtype).reshape(shape)
