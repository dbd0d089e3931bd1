"""safetensors models on a CUDA GPU through torch: FP16, channels last, one CUDA graph a size."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from drone_detect.detection.model import SIZES_KEPT
from drone_detect.networks.blocks import fused
from drone_detect.networks.whole_frame import WholeFrame

_WARM_UP_RUNS = 3


class CudaRunner:
    name = "torch on cuda"

    def __init__(self, network: nn.Module) -> None:
        self._network = WholeFrame(fused(network)).to(  # type: ignore[call-overload]
            "cuda", torch.float16, memory_format=torch.channels_last
        )
        self._stream = torch.cuda.Stream()
        self._graph_for: Callable[..., _Graph] = lru_cache(SIZES_KEPT)(self._capture)

    @torch.inference_mode()
    def best_cells(self, frame_bgr: np.ndarray, grid: np.ndarray) -> np.ndarray:
        self._last = graph = self._graph_for(frame_bgr.shape, grid.shape)
        np.copyto(graph.pinned_frame.numpy(), frame_bgr)
        with torch.cuda.stream(self._stream):
            if grid is not graph.grid_given:
                graph.grid.copy_(torch.from_numpy(grid))
                graph.grid_given = grid
            graph.frame.copy_(graph.pinned_frame, non_blocking=True)
            graph.captured.replay()
            graph.pinned_best.copy_(graph.best, non_blocking=True)
        self._stream.synchronize()
        return graph.pinned_best.numpy()

    def every_cell(self) -> np.ndarray:
        return self._last.cells.cpu().numpy()

    def _capture(self, frame_shape: tuple[int, ...], grid_shape: tuple[int, ...]) -> "_Graph":
        return _Graph(self._network, frame_shape, grid_shape, self._stream)


class _Graph:
    """A captured graph keeps the addresses of its tensors, so they are made once."""

    def __init__(
        self,
        network: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
        frame_shape: tuple[int, ...],
        grid_shape: tuple[int, ...],
        stream: torch.cuda.Stream,
    ) -> None:
        self.grid_given: np.ndarray | None = None
        self.frame = torch.zeros(frame_shape, dtype=torch.uint8, device="cuda")
        self.grid = torch.zeros(grid_shape, device="cuda")
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream), torch.backends.cudnn.flags(enabled=True, benchmark=True):
            for _ in range(_WARM_UP_RUNS):
                network(self.frame, self.grid)
            self.captured = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.captured, stream=stream, capture_error_mode="thread_local"):
                self.best, self.cells = network(self.frame, self.grid)
        self.pinned_frame = torch.empty(frame_shape, dtype=torch.uint8, pin_memory=True)
        self.pinned_best = torch.empty(self.best.shape, pin_memory=True)
