"""The VisDrone toolkit's scoring, quirks included.

Whatever lies mostly in ignored regions is deleted first. AP is the exact area under the envelope,
and the mean weighs each class by the images that hold it.
"""

from dataclasses import replace

import cv2
import numpy as np

from drone_detect.datasets import Dataset, Sample
from drone_detect.datasets.dataset import REGION
from drone_detect.evaluation.matching import (
    UNMATCHED,
    areas,
    iou_matrix,
    match_best_free,
    shared_areas,
)
from drone_detect.evaluation.predictions import Predicted
from drone_detect.evaluation.ranking import (
    FALSE,
    IGNORED,
    TRUE,
    Judged,
    average_precisions,
    envelope,
    pool,
)
from drone_detect.evaluation.scores import IOUS, Scores, summarise
from drone_detect.sources.images import image_size


def score_visdrone(dataset: Dataset, predictions: list[Predicted], max_boxes: int) -> Scores:
    """`max_boxes` takes an image's first detections in the order given, whatever their scores."""
    images = []
    for sample, found in zip(dataset.samples, predictions, strict=True):
        sample, found = _outside_regions(sample, found)
        images.append(
            _judge(sample, found.take(np.arange(len(found.scores))[:max_boxes]).ranked(max_boxes))
        )
    holders = np.bincount(
        np.concatenate([np.unique(image.true_class_ids) for image in images]),
        minlength=len(dataset.classes),
    )
    ap = average_precisions(pool(images), len(dataset.classes), _integrate)
    return summarise("visdrone", len(images), max_boxes, dataset.classes, ap, holders)


def _outside_regions(sample: Sample, found: Predicted) -> tuple[Sample, Predicted]:
    regions = sample.ignored_xyxy[sample.ignored_ids == REGION]
    if not len(regions):
        return sample, found
    size_wh = image_size(sample.path)
    mask = np.zeros(size_wh[::-1], np.uint8)
    for x, y, width, height in _whole_xywh(regions):  # counted from 1, with both ends included
        mask[y - 1 : y + height, x - 1 : x + width] = 1
    totals = cv2.integral(mask)

    def outside(boxes_xyxy: np.ndarray) -> np.ndarray:
        xywh = _whole_xywh(boxes_xyxy)
        first = np.minimum(xywh[:, :2], size_wh)
        (left, top), (right, bottom) = first.T, np.minimum(first + xywh[:, 2:], size_wh).T
        covered = (
            totals[bottom, right] - totals[top, right] - totals[bottom, left] + totals[top, left]
        )
        return np.asarray(covered / xywh[:, 2:].prod(1) < 0.5)

    true, ignored = outside(sample.boxes_xyxy), outside(sample.ignored_xyxy)
    kept = replace(
        sample,
        boxes_xyxy=sample.boxes_xyxy[true],
        class_ids=sample.class_ids[true],
        ignored_xyxy=sample.ignored_xyxy[ignored],
        ignored_ids=sample.ignored_ids[ignored],
    )
    return kept, found.take(outside(found.boxes_xyxy))


def _whole_xywh(boxes_xyxy: np.ndarray) -> np.ndarray:
    """Rounded as MATLAB does, with halves upward, and at least 1."""
    xywh = np.hstack([boxes_xyxy[:, :2], boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]])
    return np.floor(xywh.round(6) + 0.5).clip(1).astype(int)


def _judge(sample: Sample, found: Predicted) -> Judged:
    overlap = iou_matrix(found.boxes_xyxy, sample.boxes_xyxy) * (
        found.class_ids[:, None] == sample.class_ids
    )
    matched = np.stack([match_best_free(overlap, least) for least in IOUS], 1)
    own_areas = areas(found.boxes_xyxy)[:, None]
    # A label marked "do not count" absorbs detections, yet counts against recall.
    absorbed = shared_areas(found.boxes_xyxy, sample.ignored_xyxy) * (
        found.class_ids[:, None] == sample.ignored_ids
    )
    absorbed = absorbed.max(1, initial=0)[:, None] / own_areas.clip(1e-9) >= IOUS
    uncounted = sample.ignored_ids >= 0
    true_areas = np.r_[areas(sample.boxes_xyxy), areas(sample.ignored_xyxy[uncounted])]
    return Judged(
        found.scores,
        found.class_ids,
        np.where(matched != UNMATCHED, TRUE, np.where(absorbed, IGNORED, FALSE)),
        np.where(matched != UNMATCHED, np.r_[true_areas, 0][matched], own_areas),
        np.r_[sample.class_ids, sample.ignored_ids[uncounted]],
        true_areas,
    )


def _integrate(recall: np.ndarray, precision: np.ndarray) -> float:
    return float(np.diff(recall, prepend=0) @ envelope(precision))
