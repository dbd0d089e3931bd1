"""Pairing one image's detections with its labels. Detections come best score first."""

import numpy as np

UNMATCHED = -1


def areas(boxes_xyxy: np.ndarray) -> np.ndarray:
    return np.asarray((boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).prod(1))


def shared_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, 4) and (M, 4) xyxy boxes to (N, M)."""
    low, high = (
        np.maximum(first[:, None, :2], second[:, :2]),
        np.minimum(first[:, None, 2:], second[:, 2:]),
    )
    return np.asarray((high - low).clip(0).prod(2))


def iou_matrix(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = shared_areas(first, second)
    return np.asarray(shared / (areas(first)[:, None] + areas(second) - shared))


def match_best_free(overlap: np.ndarray, least: float) -> np.ndarray:
    """For each row, the column of highest overlap that no earlier row took; of equals, the last."""
    overlap = overlap[:, ::-1].copy()
    matched = np.full(len(overlap), UNMATCHED)
    for row in np.flatnonzero((overlap >= least).any(1)):
        column = overlap[row].argmax()
        if overlap[row, column] >= least:
            matched[row], overlap[:, column] = overlap.shape[1] - 1 - column, 0
    return matched


def match_first_choice(overlap: np.ndarray) -> np.ndarray:
    """YOLOv7's rule: a row takes its best column, if that is over 0.5 and free, or nothing."""
    matched = np.full(len(overlap), UNMATCHED)
    if len(rows := np.flatnonzero((overlap > 0.5).any(1))):
        columns, first = np.unique(overlap[rows].argmax(1), return_index=True)
        matched[rows[first]] = columns
    return matched
