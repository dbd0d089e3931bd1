"""YOLOv7's scoring, which both papers use: one matching at IoU 0.5, and an interpolated curve."""

import numpy as np

from drone_detect.datasets import Dataset, Sample
from drone_detect.evaluation.matching import UNMATCHED, areas, iou_matrix, match_first_choice
from drone_detect.evaluation.predictions import Predicted
from drone_detect.evaluation.ranking import Judged, average_precisions, envelope, pool
from drone_detect.evaluation.scores import IOUS, Scores, summarise


def score_yolo(dataset: Dataset, predictions: list[Predicted], max_boxes: int) -> Scores:
    """`max_boxes` counts for each image."""
    ap = average_precisions(
        judge_yolo(dataset, predictions, max_boxes), len(dataset.classes), _integrate
    )
    return summarise(
        "yolo", len(predictions), max_boxes, dataset.classes, ap, np.ones(len(dataset.classes))
    )


def judge_yolo(dataset: Dataset, predictions: list[Predicted], max_boxes: int) -> Judged:
    return pool(
        [
            _judge(sample, found.ranked(max_boxes))
            for sample, found in zip(dataset.samples, predictions, strict=True)
        ]
    )


def _judge(sample: Sample, found: Predicted) -> Judged:
    overlap = iou_matrix(found.boxes_xyxy, sample.boxes_xyxy) * (
        found.class_ids[:, None] == sample.class_ids
    )
    matched = match_first_choice(overlap)
    rows = np.flatnonzero(matched != UNMATCHED)
    best, matched_areas = np.zeros((2, len(matched)))
    best[rows], matched_areas[rows] = (
        overlap[rows, matched[rows]],
        areas(sample.boxes_xyxy)[matched[rows]],
    )
    true = best[:, None] > IOUS
    sizes = np.where(true, matched_areas[:, None], areas(found.boxes_xyxy)[:, None])
    return Judged(
        found.scores,
        found.class_ids,
        true.astype(int),
        sizes,
        sample.class_ids,
        areas(sample.boxes_xyxy),
    )


def _integrate(recall: np.ndarray, precision: np.ndarray) -> float:
    """The trapezoid rule at 101 recalls, on an envelope that starts at 1 and falls within 0.01."""
    heights = np.interp(
        np.linspace(0, 1, 101), [0, *recall, recall[-1] + 0.01], envelope(np.r_[1, precision, 0])
    )
    return float((heights[1:] + heights[:-1]).mean() / 2)
