"""Choosing a model's default threshold. It needs only NumPy, so it runs wherever training does."""

from typing import NamedTuple

import numpy as np

from drone_detect.datasets import Dataset
from drone_detect.detection.groups import group_of, number_groups
from drone_detect.evaluation.matching import UNMATCHED, iou_matrix, match_best_free
from drone_detect.evaluation.predictions import Predicted

_THRESHOLDS = np.arange(10, 71) / 100


class OperatingPoint(NamedTuple):
    threshold: float
    precision: float
    recall: float


def best_operating_point(dataset: Dataset, predictions: list[Predicted]) -> OperatingPoint:
    """The threshold with the best F1 at IoU 0.5. A van called a car counts as found."""
    group_ids, hits = number_groups(list(map(group_of, dataset.classes))), []
    for sample, found in zip(dataset.samples, predictions, strict=True):
        overlap = iou_matrix(found.boxes_xyxy, sample.boxes_xyxy)
        overlap *= group_ids[found.class_ids][:, None] == group_ids[sample.class_ids]
        hits.append(match_best_free(overlap, 0.5) != UNMATCHED)
    above = np.concatenate([found.scores for found in predictions]) >= _THRESHOLDS[:, None]
    true, reported = (above & np.concatenate(hits)).sum(1), above.sum(1)
    objects = max(1, sum(len(sample.class_ids) for sample in dataset.samples))
    best = np.argmax(true / (reported + objects))
    return OperatingPoint(
        float(_THRESHOLDS[best]),
        float(true[best] / max(1, reported[best])),
        float(true[best] / objects),
    )
