"""A model is a back end, with its way of preparing a picture and of choosing boxes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from drone_detect.detection.model_info import ModelInfo
from drone_detect.detection.scaling import fit_to_network, network_scale
from drone_detect.detection.selection import (
    Selected,
    logit_of,
    select_boxes,
    select_by_class,
    select_by_paper_rules,
    select_from_looks,
)

# A thorough detection's looks: each one's share of the usual size, and whether it is mirrored.
# None is larger, so a TensorRT engine that serves one look serves them all.
LOOKS = ((1.0, False), (0.85, True), (0.7, False))
SIZES_KEPT = len(LOOKS) + 1  # for which a back end stays prepared
_LEAST_SHARE = 0.4  # of the threshold: a look that gives less counts as a miss


class Request(NamedTuple):
    threshold: float
    max_boxes: int
    input_px: int
    paper_rules: bool = False
    thorough: bool = False
    with_weak: bool = False

    @property
    def least_score(self) -> float:
        return self.threshold / 2 if self.with_weak else self.threshold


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


class Cells(NamedTuple):
    boxes_xyxy: np.ndarray  # in the network's pixels
    logits: np.ndarray
    scale_xy: np.ndarray  # from the picture's pixels to those


class OwnModel:
    """One of our networks, however it is run."""

    name: str
    info: ModelInfo

    def cells(self, image_bgr: np.ndarray, scale: float, least_logit: float) -> Cells:
        """At least the cells that reach `least_logit`. If that is every cell, they are in order."""
        raise NotImplementedError

    def detect(self, image_bgr: np.ndarray, request: Request) -> Selected:
        height, width = image_bgr.shape[:2]
        least, most = request.least_score, request.max_boxes
        if request.paper_rules:
            scale = request.input_px / max(width, height)
            return self._look(image_bgr, scale, least, most, select_by_paper_rules)
        scale = network_scale(width, height, request.input_px)
        if not request.thorough:
            select = partial(select_boxes, info=self.info, sure=request.threshold)
            return self._look(image_bgr, scale, least, most, select)
        looks, faintest = [], request.threshold * _LEAST_SHARE
        for zoom, mirror in LOOKS:
            picture = cv2.flip(image_bgr, 1) if mirror else image_bgr
            found = self._look(picture, scale * zoom, faintest, most, select_by_class)
            if mirror:
                found.boxes_xyxy[:, [0, 2]] = width - found.boxes_xyxy[:, [2, 0]]
            looks.append(found)
        return select_from_looks(looks, least, most, self.info)

    def _look(
        self,
        image_bgr: np.ndarray,
        scale: float,
        least_score: float,
        max_boxes: int,
        select: Callable[[np.ndarray, np.ndarray, float, int], Selected],
    ) -> Selected:
        boxes, logits, scale_xy = self.cells(image_bgr, scale, logit_of(least_score))
        found = select(boxes, logits, least_score, max_boxes)
        return found._replace(boxes_xyxy=found.boxes_xyxy / np.tile(scale_xy, 2))


class ResizedModel(OwnModel):
    """The picture is resized here, and the back end runs only the network."""

    def __init__(self, backend: Backend) -> None:
        self.name, self.info, self._backend = backend.name, backend.info, backend

    def cells(self, image_bgr: np.ndarray, scale: float, least_logit: float) -> Cells:
        canvas, scale_xy = fit_to_network(image_bgr, scale)
        return Cells(*self._backend(canvas), scale_xy)
