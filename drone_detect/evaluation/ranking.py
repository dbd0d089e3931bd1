"""Detections of a whole data set, ranked and judged, and the precision and recall along them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from drone_detect.evaluation.scores import IOUS, SIZES


class Judged(NamedTuple):
    """One image's detections and labels under some protocol, or several images' joined."""

    scores: np.ndarray  # (N,)
    class_ids: np.ndarray  # (N,)
    outcomes: np.ndarray  # (N, IOUS): TRUE, FALSE or IGNORED
    areas: np.ndarray  # (N, IOUS): the matched label's area, or else the detection's own
    true_class_ids: np.ndarray  # (M,)
    true_areas: np.ndarray  # (M,)


TRUE, FALSE, IGNORED = 1, 0, -1
_ALL_SIZES = (0, np.inf)


def pool(images: Sequence[Judged]) -> Judged:
    """Join the images, best score first."""
    joined = Judged(*map(np.concatenate, zip(*images, strict=True)))
    order = np.argsort(-joined.scores, kind="stable")
    return Judged._make([*(column[order] for column in joined[:4]), *joined[4:]])


def curve(
    pooled: Judged, class_id: int, iou: int = 0, band: tuple[float, float] = _ALL_SIZES
) -> tuple[np.ndarray, np.ndarray] | None:
    """Recall and precision after each detection, at `IOUS[iou]`. None if there is no truth."""
    total = np.count_nonzero(
        (pooled.true_class_ids == class_id)
        & (pooled.true_areas >= band[0])
        & (pooled.true_areas < band[1])
    )
    if not total:
        return None
    rows = np.flatnonzero(pooled.class_ids == class_id)
    outcomes, areas = pooled.outcomes[rows, iou], pooled.areas[rows, iou]
    found = np.cumsum(outcomes[(outcomes != IGNORED) & (areas >= band[0]) & (areas < band[1])])
    return found / total, found / np.arange(1, len(found) + 1)


def average_precisions(
    pooled: Judged, classes: int, integrate: Callable[[np.ndarray, np.ndarray], float]
) -> np.ndarray:
    """In the form that `summarise` takes."""
    bands = [_ALL_SIZES, *SIZES.values()]
    ap = np.full((len(bands), classes, len(IOUS)), np.nan)
    for band, class_id, iou in np.ndindex(ap.shape):
        if points := curve(pooled, class_id, iou, bands[band]):
            ap[band, class_id, iou] = integrate(*points) if len(points[0]) else 0
    return ap


def envelope(precision: np.ndarray) -> np.ndarray:
    """Each precision raised to the highest at or after it."""
    return np.maximum.accumulate(precision[::-1])[::-1]
