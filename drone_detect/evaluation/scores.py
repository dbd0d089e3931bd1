"""What every protocol reports."""

import math
from dataclasses import dataclass

import numpy as np

IOUS = np.arange(50, 100, 5) / 100
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, math.inf)}  # areas in px


@dataclass(frozen=True)
class Scores:
    """In percent. A class or size with no labelled object has no AP, and no part in a mean."""

    protocol: str
    images: int
    max_boxes: int
    map50: float
    map50_95: float
    per_class: dict[str, float | None]  # AP50
    per_class_50_95: dict[str, float | None]
    by_size: dict[str, dict[str, float | None]]  # map50 and map50_95 for each of SIZES


def summarise(
    protocol: str,
    images: int,
    max_boxes: int,
    classes: list[str],
    ap: np.ndarray,
    weights: np.ndarray,
) -> Scores:
    """`ap` is (all and then SIZES, classes, IOUS) from 0 to 1, and NaN where there is no truth."""

    def percent(value: float) -> float | None:
        return None if math.isnan(value) else 100 * float(value)

    def means(band: np.ndarray) -> dict[str, float | None]:
        present = ~np.isnan(band[:, 0])
        by_iou = np.average(band[present], 0, weights[present]) if present.any() else band[0]
        return {"map50": percent(by_iou[0]), "map50_95": percent(by_iou.mean())}

    map50, map50_95 = (value or 0.0 for value in means(ap[0]).values())
    return Scores(
        protocol,
        images,
        max_boxes,
        map50,
        map50_95,
        dict(zip(classes, map(percent, ap[0, :, 0]), strict=True)),
        dict(zip(classes, map(percent, ap[0].mean(1)), strict=True)),
        dict(zip(SIZES, map(means, ap[1:]), strict=True)),
    )
