"""A picture in, its people and vehicles out."""

import logging
import os
import threading

import numpy as np

from drone_detect.detection.backends import SHIPPED, Backend, Device, open_backend
from drone_detect.detection.detections import Detections
from drone_detect.detection.modality import LensFollower
from drone_detect.detection.model_info import MAX_INPUT_PX, ModelInfo
from drone_detect.detection.scaling import fit_to_network
from drone_detect.detection.selection import select_boxes
from drone_detect.errors import InputError
from drone_detect.pictures import to_bgr8

log = logging.getLogger(__name__)


class Detector:
    """Finds objects in pictures of any size.

    Args:
        model: `rgb`, `thermal`, `auto` (whichever of those suits each picture), or a model file.
        threshold: the lowest score reported; by default the model's own.
        max_boxes: the most boxes reported for one picture.
        input_px: the long side at which the network sees a frame; by default the model's own.
        device: `auto` takes a CUDA GPU when torch can use one.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Backend = "auto",
        threshold: float | None = None,
        *,
        max_boxes: int = 1000,
        input_px: int | None = None,
        device: Device = "auto",
    ) -> None:
        if threshold is not None and not 0 < threshold < 1:
            raise InputError(f"threshold must be between 0 and 1, not {threshold}")
        if max_boxes < 1:
            raise InputError(f"max_boxes must be at least 1, not {max_boxes}")
        if input_px is not None and not 32 <= input_px <= MAX_INPUT_PX:
            raise InputError(f"input_px must be from 32 to {MAX_INPUT_PX}, not {input_px}")
        self._threshold, self._max_boxes, self._input_px = threshold, max_boxes, input_px
        if isinstance(model, str | os.PathLike):
            names = SHIPPED if model == "auto" else [os.fspath(model)]
            self._backends = {name: open_backend(name, device) for name in names}
        else:
            self._backends = {model.name: model}
        self._lens = LensFollower()
        self._last_model: str | None = None
        self._lock = threading.Lock()  # a back end reuses its buffers

    @property
    def infos(self) -> list[ModelInfo]:
        """The description of each model that may be used."""
        return [backend.info for backend in self._backends.values()]

    @property
    def backend_name(self) -> str:
        return next(iter(self._backends.values())).name

    def __call__(self, image_bgr: np.ndarray, *, in_stream: bool = False) -> Detections:
        """Detect in BGR, BGRA or grey, of 8 or 16 bits.

        With `in_stream`, `auto` changes its model only when several frames in a row agree.
        """
        image_bgr = to_bgr8(image_bgr)
        with self._lock:
            model = self._choose_model(image_bgr, in_stream)
            backend = self._backends[model]
            info = backend.info
            canvas, scale_xy = fit_to_network(image_bgr, self._input_px or info.input_px)
            boxes, scores, class_ids, truncated = select_boxes(
                *backend(canvas), info.group_ids, self._threshold or info.threshold, self._max_boxes
            )
        corners = (boxes.reshape(-1, 2, 2) / scale_xy).clip(
            0, np.array(image_bgr.shape[1::-1], np.float32)
        )
        seen = (corners[:, 1] > corners[:, 0]).all(1)  # not wholly in the padding
        return Detections(
            corners[seen].reshape(-1, 4), scores[seen], class_ids[seen], info, model, truncated
        )

    def _choose_model(self, image_bgr: np.ndarray, in_stream: bool) -> str:
        if len(self._backends) == 1:
            return next(iter(self._backends))
        model = "thermal" if self._lens.is_thermal(image_bgr, in_stream) else "rgb"
        if model != self._last_model:
            log.info("Chose the %s model for these pictures", model)
        self._last_model = model
        return model
