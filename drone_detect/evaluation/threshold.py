"""Choosing a model's default threshold. It needs only NumPy, so it runs wherever training does."""

from typing import NamedTuple

import numpy as np

from drone_detect.datasets import Dataset
from drone_detect.evaluation.predictions import Predicted

_THRESHOLDS = np.arange(15, 61) / 100


class OperatingPoint(NamedTuple):
    threshold: float
    precision: float
    recall: float


def best_operating_point(
    dataset: Dataset, predictions: list[Predicted], group_ids: np.ndarray
) -> OperatingPoint:
    """The threshold with the best F1 at IoU 0.5. A van called a car counts as found."""
    hits = []
    for sample, found in zip(dataset.samples, predictions, strict=True):
        overlap = _iou(found.boxes_xyxy, sample.boxes_xyxy)
        overlap *= group_ids[found.class_ids][:, None] == group_ids[sample.class_ids]
        hits.append(_match(overlap))
    above = np.concatenate([found.scores for found in predictions]) >= _THRESHOLDS[:, None]
    true, reported = (above & np.concatenate(hits)).sum(1), above.sum(1)
    objects = max(1, sum(len(sample.class_ids) for sample in dataset.samples))
    best = np.argmax(true / (reported + objects))
    return OperatingPoint(
        float(_THRESHOLDS[best]),
        float(true[best] / max(1, reported[best])),
        float(true[best] / objects),
    )


def _match(overlap: np.ndarray) -> np.ndarray:
    """Whether each row, best score first, finds a column that no earlier row took."""
    hit = np.zeros(len(overlap), bool)
    for row in np.flatnonzero((overlap >= 0.5).any(1)):
        column = overlap[row].argmax()
        if overlap[row, column] >= 0.5:
            hit[row], overlap[:, column] = True, 0
    return hit


def _iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, 4) and (M, 4) xyxy boxes to (N, M)."""
    low, high = (
        np.maximum(first[:, None, :2], second[:, :2]),
        np.minimum(first[:, None, 2:], second[:, 2:]),
    )
    shared = (high - low).clip(0).prod(2)
    first_area, second_area = ((boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (first, second))
    return np.asarray(shared / (first_area[:, None] + second_area - shared))
