"""FP16 ONNX models on a CUDA GPU through TensorRT 10 or 11, with no torch."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from drone_detect.detection.cuda_memory import Buffer, Stream
from drone_detect.detection.engines import Engines
from drone_detect.detection.model import SIZES_KEPT
from drone_detect.errors import BackendError

_SIDE_STEP_PX = 1024
_Shape = tuple[int, ...]


class _Buffers(dict[str, Buffer]):
    """By the engine's names, for one size of frame."""

    grid_given: np.ndarray | None = None


class TensorRtRunner:
    name = "TensorRT on cuda"

    def __init__(self, onnx: bytes, input_px: int, anew: bool = False) -> None:
        """The first engine serves frames up to 4K. With `anew`, a kept one is not trusted."""
        self._engines, self._stream = Engines(onnx, input_px), Stream()
        self._buffers_for: Callable[..., _Buffers] = lru_cache(SIZES_KEPT)(self._allocate)
        self._load(2 * input_px, anew)

    def best_cells(self, frame_bgr: np.ndarray, grid: np.ndarray) -> np.ndarray:
        if max(grid.shape) > self._longest_px:
            self._load(max(grid.shape))
        if (frame_bgr.shape, grid.shape) != self._bound_shapes:
            self._bind(frame_bgr.shape, grid.shape)
        if grid is not self._buffers.grid_given:
            self._upload("grid", grid)
            self._buffers.grid_given = grid
        self._upload("frame_bgr", frame_bgr)
        if not self._context.execute_async_v3(self._stream.handle):
            raise BackendError("TensorRT could not run the engine")
        return self._stream.download(self._buffers["best_cells"])

    def every_cell(self) -> np.ndarray:
        return self._stream.download(self._buffers["every_cell"])

    def _upload(self, name: str, values: np.ndarray) -> None:
        np.copyto(self._buffers[name].host, values)
        self._stream.upload(self._buffers[name])

    def _load(self, longest_px: int, anew: bool = False) -> None:
        longest_px += -longest_px % _SIDE_STEP_PX
        engine = self._engines.load(longest_px, anew)
        if (context := engine.create_execution_context()) is None:
            raise BackendError("the GPU has too little memory for the engine")
        self._context, self._engine, self._longest_px = context, engine, longest_px
        self._bound_shapes: tuple[_Shape, _Shape] | None = None

    def _bind(self, frame_shape: _Shape, grid_shape: _Shape) -> None:
        self._bound_shapes, context = None, self._context
        for name, shape in (("frame_bgr", frame_shape), ("grid", grid_shape)):
            if not context.set_input_shape(name, shape):
                raise BackendError(f"the engine cannot take a {name} of {shape}")
        self._buffers = self._buffers_for(frame_shape, grid_shape)
        for name, buffer in self._buffers.items():
            context.set_tensor_address(name, buffer.device)
        self._bound_shapes = frame_shape, grid_shape

    def _allocate(self, frame_shape: _Shape, grid_shape: _Shape) -> _Buffers:
        """For the shapes that the context now has."""
        return _Buffers(
            frame_bgr=Buffer(frame_shape, np.uint8),
            grid=Buffer(grid_shape, np.float32),
            **{
                name: Buffer(tuple(self._context.get_tensor_shape(name)), np.float32)
                for name in ("best_cells", "every_cell")
            },
        )
