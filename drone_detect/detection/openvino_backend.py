"""ONNX models on the CPU."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from drone_detect.detection.model import SIZES_KEPT
from drone_detect.detection.model_info import ModelInfo
from drone_detect.errors import InputError
from drone_detect.files import read_at_most
from drone_detect.telemetry import silence_telemetry

silence_telemetry()
import openvino  # noqa: E402

_MAX_FILE_BYTES = 2 << 30  # as for ONNX itself
# OpenVINO's bindings deadlock if two threads make the process's first inference together.
_FIRST_RUN = threading.Lock()
_SETTINGS = {
    "PERFORMANCE_HINT": "LATENCY",
    # The default is bf16 where the processor has it, which would round a box to 4 pixels.
    "INFERENCE_PRECISION_HINT": "f32",
    # Pinning would tie our caller's thread to one core, beside the decoder and the publisher.
    "ENABLE_CPU_PINNING": False,
}


class Graph:
    name = "OpenVINO on the CPU"

    def __init__(self, path: Path, threads: int | None = None) -> None:
        self._core, self._settings = (
            openvino.Core(),
            _SETTINGS | {"INFERENCE_NUM_THREADS": threads or 0},
        )
        try:
            self._model = self._core.read_model(read_at_most(path, _MAX_FILE_BYTES))
        except RuntimeError as error:
            raise InputError("not a readable ONNX model") from error
        described = (
            self._model.get_rt_info(["framework"]).astype(dict)
            if self._model.has_rt_info(["framework"])
            else {}
        )
        self.metadata = {
            key: self._model.get_rt_info(["framework", key]).astype(str) for key in described
        }
        self.takes_whole_frames, self._has_run = len(self._model.inputs) == 2, False
        # A graph compiled for one size is much faster than one compiled for any.
        self._request_for: Callable[..., Any] = lru_cache(SIZES_KEPT)(self._compile)

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """The outputs, valid until the next call."""
        request = self._request_for(*(batch.shape for batch in inputs))
        with nullcontext() if self._has_run else _FIRST_RUN:
            outputs = list(request.infer(inputs, share_inputs=True, share_outputs=True).values())
        self._has_run = True
        return outputs

    def _compile(self, *shapes: tuple[int, ...]) -> Any:
        model = self._model.clone()
        model.reshape(dict(enumerate(map(list, shapes))))
        return self._core.compile_model(model, "CPU", self._settings).create_infer_request()


class OpenVinoBackend:
    def __init__(self, graph: Graph, info: ModelInfo) -> None:
        self.name, self.info, self._graph = graph.name, info, graph

    def __call__(self, image_bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boxes, logits = self._graph(image_bgr[None])
        return boxes[0], logits[0]


class OpenVinoRunner:
    """Runs the graph that is meant for a GPU, in FP32."""

    def __init__(self, graph: Graph) -> None:
        self.name, self._graph = f"{graph.name}, in FP32", graph

    def best_cells(self, frame_bgr: np.ndarray, grid: np.ndarray) -> np.ndarray:
        best, self._cells = self._graph(np.ascontiguousarray(frame_bgr), grid)
        return best

    def every_cell(self) -> np.ndarray:
        return self._cells
