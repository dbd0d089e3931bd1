"""A short thermal patrol along a road, past people and cars."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from drone_detect.detection.groups import PERSON, VEHICLE
from drone_detect.frame import Frame
from drone_detect.simulator import sprites
from drone_detect.simulator.ground import ROAD_Y, render_ground

_SIZE_WH = (640, 512)
_RATE_HZ = 15


@dataclass(frozen=True)
class Actor:
    group: str
    start_xy: tuple[float, float]  # on the ground, in its pixels
    velocity_xy: tuple[float, float] = (0, 0)  # pixels a second
    heading_deg: float = 0


class Flight:
    duration_s = 10.0
    actors = (
        Actor(PERSON, (420, 415), (16, 0)),
        Actor(PERSON, (700, 500), (6, -12)),
        Actor(PERSON, (1000, 235), (-14, 3)),
        Actor(PERSON, (1085, 420), (-15, 0)),
        Actor(PERSON, (1330, 215), (-8, 5)),
        Actor(VEHICLE, (330, ROAD_Y + 28), (105, 0)),
        Actor(VEHICLE, (1500, ROAD_Y - 28), (-90, 0), 180),
        Actor(VEHICLE, (760, 185), heading_deg=90),
        Actor(VEHICLE, (812, 187), heading_deg=93),
    )

    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)
        self._ground = render_ground(self._rng)
        self._noise = self._rng.standard_normal((2 * _SIZE_WH[1], _SIZE_WH[0]), np.float32) * 2

    def count(self, group: str) -> int:
        return sum(actor.group == group for actor in self.actors)

    def position_px(self, actor: Actor, time_s: float) -> np.ndarray:
        """Where the actor's centre truly is in the frame of this time."""
        return np.asarray(
            _view(time_s) @ [*np.add(actor.start_xy, np.multiply(actor.velocity_xy, time_s)), 1]
        )

    def frames(self) -> Iterator[Frame]:
        for number in range(round(self.duration_s * _RATE_HZ)):
            time_s = number / _RATE_HZ
            picture: np.ndarray = cv2.warpAffine(
                self._ground, _view(time_s), _SIZE_WH, borderMode=cv2.BORDER_REFLECT
            )
            for actor in self.actors:
                self._draw(picture, actor, time_s)
            picture += self._noise[self._rng.integers(_SIZE_WH[1]) :][: _SIZE_WH[1]]
            # Thermal cameras sharpen their pictures, which leaves a dark rim around warm things.
            picture = cv2.addWeighted(
                picture, 1.4, cv2.GaussianBlur(picture, (7, 7), 0), -0.4, 0, dtype=cv2.CV_8U
            )
            yield Frame(cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR), time_s, "simulated")

    def _draw(self, picture: np.ndarray, actor: Actor, time_s: float) -> None:
        if actor.group == PERSON:
            sprite, turn_deg = sprites.person(6 * time_s + actor.start_xy[0]), 0.0
        else:
            sprite, turn_deg = (
                sprites.car(running=any(actor.velocity_xy)),
                actor.heading_deg + _yaw_deg(time_s),
            )
        centre = np.array(sprite.shape[::-1]) / 2
        matrix = cv2.getRotationMatrix2D(centre.tolist(), turn_deg, 1 / sprites.OVERSAMPLING)
        position = self.position_px(actor, time_s)
        corner, end = ((position + reach).astype(int).clip(0, _SIZE_WH) for reach in (-40, 40))
        if (end > corner).all():
            matrix[:, 2] += position - centre - corner
            layers = cv2.blur(np.dstack([sprite, sprite > 0]).astype(np.float32), (5, 5))
            level, cover = cv2.split(cv2.warpAffine(layers, matrix, (end - corner).tolist()))
            patch = picture[corner[1] : end[1], corner[0] : end[0]]
            patch[:] = patch * (1 - cover) + level


def _yaw_deg(time_s: float) -> float:
    return 8 + 5 * math.sin(time_s / 2)


def _view(time_s: float) -> np.ndarray:
    """The 2x3 map from the ground to the frame."""
    below = np.array([370 + 92 * time_s, 365 + 12 * math.sin(time_s)])
    matrix = cv2.getRotationMatrix2D(below.tolist(), _yaw_deg(time_s), 1)
    matrix[:, 2] += np.array(_SIZE_WH) / 2 - below
    return matrix
