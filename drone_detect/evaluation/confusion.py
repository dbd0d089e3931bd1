"""Which classes a model takes for which."""

import numpy as np

from drone_detect.datasets import Dataset
from drone_detect.evaluation.matching import UNMATCHED, iou_matrix, match_best_free
from drone_detect.evaluation.predictions import Predicted


def confusion_matrix(
    dataset: Dataset, predictions: list[Predicted], threshold: float
) -> np.ndarray:
    """Counts by predicted class (rows) and true class, at IoU 0.5. Background comes last."""
    counts = np.zeros((len(dataset.classes) + 1,) * 2, int)
    for sample, found in zip(dataset.samples, predictions, strict=True):
        found = found.take(found.scores >= threshold).ranked()
        matched = match_best_free(iou_matrix(found.boxes_xyxy, sample.boxes_xyxy), 0.5)
        np.add.at(counts, (found.class_ids, np.r_[sample.class_ids, -1][matched]), 1)
        np.add.at(counts[-1], np.delete(sample.class_ids, matched[matched != UNMATCHED]), 1)
    return counts
