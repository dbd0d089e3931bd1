"""One picture from a camera or a file, with what is known about it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Intrinsics(NamedTuple):
    """A pinhole camera, in the frame's own pixels."""

    fx: float
    fy: float
    cx: float
    cy: float


@dataclass(frozen=True)
class Frame:
    image_bgr: np.ndarray
    time_s: float | None  # the frame's own stamp; a photo may have none
    name: str | None = None
    photo: bool = False  # taken alone, so what it shows may never be seen again
    live: bool = False  # straight from a camera, so a black or frozen picture is a fault
    intrinsics: Intrinsics | None = None

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.image_bgr.shape[1], self.image_bgr.shape[0]
