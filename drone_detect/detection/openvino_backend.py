"""ONNX models on the CPU."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from drone_detect.detection.model_info import METADATA_KEY, ModelInfo
from drone_detect.errors import InputError
from drone_detect.telemetry import silence_telemetry

silence_telemetry()
import openvino  # noqa: E402

_SETTINGS = {
    "PERFORMANCE_HINT": "LATENCY",
    # The default is bf16 where the processor has it, which would round a box to 4 pixels.
    "INFERENCE_PRECISION_HINT": "f32",
    # Pinning would tie our caller's thread to one core, beside the decoder and the publisher.
    "ENABLE_CPU_PINNING": False,
}


class OpenVinoBackend:
    name = "OpenVINO on the CPU"

    def __init__(self, path: Path) -> None:
        self._core = openvino.Core()
        try:
            # From bytes, so that the file cannot point at other files for its weights.
            self._model = self._core.read_model(path.read_bytes())
        except RuntimeError as error:
            raise InputError("not a readable ONNX model") from error
        key = ["framework", METADATA_KEY]
        described = self._model.has_rt_info(key)
        self.info = ModelInfo.from_json(
            self._model.get_rt_info(key).astype(str) if described else None
        )
        # A graph compiled for one size is much faster than one compiled for any.
        self._request_for: Callable[[tuple[int, ...]], Any] = lru_cache(4)(self._compile)

    def __call__(self, image_bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        request = self._request_for(image_bgr.shape)
        outputs = request.infer(image_bgr[None], share_inputs=True, share_outputs=True)
        return outputs[0][0], outputs[1][0]

    def _compile(self, shape: tuple[int, ...]) -> Any:
        model = self._model.clone()
        model.reshape([1, *shape])
        return self._core.compile_model(model, "CPU", _SETTINGS).create_infer_request()
