"""Models whose graph takes the frame as it is, which is how a GPU runs them."""

from functools import lru_cache
from typing import Protocol

import cv2
import numpy as np

from drone_detect.detection.model import SIZES_KEPT, Cells, OwnModel
from drone_detect.detection.model_info import ModelInfo
from drone_detect.detection.scaling import Fit, halved_towards
from drone_detect.detection.selection import require_finite

MAX_FRAME_PX = 4096  # a longer frame is shrunk before it goes up
_OUTSIDE = -3.0  # a place in the grid that reads as black


class Runner(Protocol):
    """Runs `networks.whole_frame.WholeFrame`. Results are valid until the next call."""

    name: str

    def best_cells(self, frame_bgr: np.ndarray, grid: np.ndarray) -> np.ndarray:
        """`grid` is the same object for as long as it has the same values."""

    def every_cell(self) -> np.ndarray:
        """Of the last frame."""


class WholeFrameModel(OwnModel):
    def __init__(self, runner: Runner, info: ModelInfo) -> None:
        self.name, self.info, self._runner = runner.name, info, runner

    def cells(self, image_bgr: np.ndarray, scale: float, least_logit: float) -> Cells:
        fit = Fit.of(image_bgr, scale)
        frame = halved_towards(image_bgr, fit.size_wh[0])
        if max(frame.shape) > MAX_FRAME_PX:
            frame = cv2.resize(frame, fit.size_wh)
        rows = self._runner.best_cells(frame[None], _grid(frame.shape[1::-1], fit))
        require_finite(rows)
        if rows[-1, 4:].max() >= least_logit:
            rows = self._runner.every_cell()
        return Cells(rows[:, :4], rows[:, 4:], fit.scale_xy)


@lru_cache(SIZES_KEPT)
def _grid(frame_wh: tuple[int, int], fit: Fit) -> np.ndarray:
    """(1, H, W, 2) from -1 to 1: the places at which `fit_to_network` reads the frame."""
    axes = []
    for source, size, padded in zip(frame_wh, fit.size_wh, fit.padded_wh, strict=True):
        axis = np.full(padded, _OUTSIDE, np.float32)
        axis[:size] = ((2 * np.arange(size) + 1) / size - 1).clip(1 / source - 1, 1 - 1 / source)
        axes.append(axis)
    return np.stack(np.meshgrid(*axes), -1)[None]
