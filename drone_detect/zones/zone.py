"""An area of the picture that is watched, or ignored."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from drone_detect.detection.groups import PERSON, RIDDEN
from drone_detect.detection.model_info import ModelInfo


@dataclass(frozen=True)
class Zone:
    name: str
    shape: shapely.Geometry
    units: Literal["pixels", "fraction"]  # from the top left; a fraction is of the width or height
    classes: frozenset[str] | None = None  # groups or labels in lower case; None is every group
    ignore: bool = False

    def contains(self, points_xy: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
        """Whether each point, in pixels, is inside or on the edge."""
        return np.asarray(shapely.intersects_xy(self.shape, points_xy / self.unit_px(size_wh)))

    def in_view(self, size_wh: tuple[int, int]) -> bool:
        right, bottom = np.array(size_wh) / self.unit_px(size_wh)
        return bool(self.shape.intersects(shapely.box(0, 0, right, bottom)))

    def applies_to(self, info: ModelInfo) -> np.ndarray:
        """For each of the model's classes, whether this zone is about it."""
        if self.classes is None:
            return np.array([group is not None or self.ignore for group in info.groups])
        riders = RIDDEN if PERSON in self.classes and not self.ignore else frozenset()
        return np.array(
            [
                label.lower() in self.classes | riders or group in self.classes
                for label, group in zip(info.classes, info.groups, strict=True)
            ]
        )

    def unit_px(self, size_wh: tuple[int, int]) -> tuple[int, int]:
        return size_wh if self.units == "fraction" else (1, 1)


WHOLE_VIEW = Zone("view", shapely.box(0, 0, 1, 1), "fraction")
