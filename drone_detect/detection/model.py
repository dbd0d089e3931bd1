"""A model is a back end, with its way of preparing a picture and of choosing boxes."""

from typing import NamedTuple, Protocol

import numpy as np

from drone_detect.detection.model_info import ModelInfo
from drone_detect.detection.scaling import fit_to_network, network_scale
from drone_detect.detection.selection import Selected, select_boxes, select_by_paper_rules


class Request(NamedTuple):
    threshold: float
    max_boxes: int
    input_px: int
    paper_rules: bool


class Model(Protocol):
    name: str  # of what runs it
    info: ModelInfo

    def detect(self, image_bgr: np.ndarray, request: Request) -> Selected:
        """Boxes are in the picture's pixels, and may reach beyond it."""


class Backend(Protocol):
    """Runs one of our networks."""

    name: str
    info: ModelInfo

    def __call__(self, image_bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Boxes (cells, 4) and logits (cells, classes), valid until the next call."""


class OwnModel:
    def __init__(self, backend: Backend) -> None:
        self.name, self.info, self._backend = backend.name, backend.info, backend

    def detect(self, image_bgr: np.ndarray, request: Request) -> Selected:
        height, width = image_bgr.shape[:2]
        if request.paper_rules:
            canvas, scale_xy = fit_to_network(image_bgr, request.input_px / max(width, height))
            found = select_by_paper_rules(
                *self._backend(canvas), request.threshold, request.max_boxes
            )
        else:
            canvas, scale_xy = fit_to_network(
                image_bgr, network_scale(width, height, request.input_px)
            )
            found = select_boxes(
                *self._backend(canvas), self.info, request.threshold, request.max_boxes
            )
        return found._replace(boxes_xyxy=found.boxes_xyxy / np.tile(scale_xy, 2))
