"""How large a picture is when the network sees it, in training and in flight alike."""

import math

import cv2
import numpy as np

STRIDE_PX = 32  # a network input's sides are multiples of this
_FULL_HD_PX = 1920


def network_scale(width: int, height: int, input_px: int) -> float:
    """The factor that brings a picture's long side to `input_px`, within three limits.

    No frame shrinks more than 1080p does, so 4K keeps its small people. A small one grows at
    most fourfold. The result has at most 4 * input_px^2 pixels, which bounds time and memory.
    """
    scale = min(input_px / min(max(width, height), _FULL_HD_PX), 4.0)
    return min(scale, 2 * input_px / math.sqrt(width * height))


def fit_to_network(image_bgr: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """The network's input, padded below and to the right, and the x and y scales applied."""
    height, width = image_bgr.shape[:2]
    new_width, new_height = max(1, round(width * scale)), max(1, round(height * scale))
    padded_hw = (new_height + -new_height % STRIDE_PX, new_width + -new_width % STRIDE_PX)
    if padded_hw == (new_height, new_width) == (height, width):
        return np.ascontiguousarray(image_bgr), np.ones(2, np.float32)
    canvas = np.empty((*padded_hw, 3), np.uint8)
    canvas[new_height:], canvas[:, new_width:] = 0, 0
    while (
        image_bgr.shape[1] > 2.5 * new_width
    ):  # bilinear alone would skip pixels, and small people
        image_bgr = cv2.pyrDown(image_bgr)
    cv2.resize(image_bgr, (new_width, new_height), dst=canvas[:new_height, :new_width])
    return canvas, np.array([new_width / width, new_height / height], np.float32)
