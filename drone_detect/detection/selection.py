"""From a network's score for every cell and class to one box for each object."""

import math

import cv2
import numpy as np

_SAME_CLASS_IOU = 0.55
_SAME_OBJECT_IOU = 0.7
_CANDIDATES_PER_BOX = 12  # an object is taught to 7 cells, and may get a second class
_SECOND_GUESS_SHARE = 0.1


def select_boxes(
    boxes_xyxy: np.ndarray,
    logits: np.ndarray,
    group_ids: np.ndarray,
    threshold: float,
    max_boxes: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Boxes, scores and class ids, best first, and whether any were dropped for `max_boxes`.

    `boxes_xyxy` is (cells, 4) and `logits` is (cells, classes).
    """
    flat = logits.ravel()
    # Negated, so that NaN is selected and then refused.
    candidates = np.flatnonzero(~(flat < math.log(threshold / (1 - threshold))))
    most = max(max_boxes, 1000) * _CANDIDATES_PER_BOX
    truncated = len(candidates) > most
    if truncated:
        candidates = candidates[np.argpartition(flat[candidates], -most)[-most:]]
    cells, class_ids = np.divmod(candidates, logits.shape[1])
    boxes, chosen = boxes_xyxy[cells], flat[candidates]
    if not (np.isfinite(chosen).all() and np.isfinite(boxes).all()):
        raise RuntimeError("the network's output is not finite")
    scores = 1 / (1 + np.exp(-chosen))

    kept = _suppress(boxes, scores, class_ids, _SAME_CLASS_IOU)
    boxes, scores, class_ids = boxes[kept], scores[kept], class_ids[kept]
    # A car that may also be a van is one object: its second guess falls below a working threshold.
    share = np.full(len(scores), _SECOND_GUESS_SHARE, np.float32)
    share[_suppress(boxes, scores, group_ids[class_ids], _SAME_OBJECT_IOU)] = 1
    scores = scores * share
    order = np.argsort(-scores, kind="stable")[
        : np.count_nonzero((share == 1) | (scores >= threshold))
    ]
    kept = order[:max_boxes]
    return boxes[kept], scores[kept], class_ids[kept], truncated or len(order) > max_boxes


def _suppress(
    boxes_xyxy: np.ndarray, scores: np.ndarray, kinds: np.ndarray, iou: float
) -> np.ndarray:
    """The indices of the boxes that no better box of their kind overlaps by more than `iou`."""
    xywh = boxes_xyxy.astype(np.float64)
    xywh[:, 2:] -= xywh[:, :2]
    kept = [np.empty(0, np.intp)]
    for kind in np.unique(kinds):
        members = np.flatnonzero(kinds == kind)
        best = cv2.dnn.NMSBoxes(xywh[members].tolist(), scores[members].tolist(), 0.0, iou)
        kept.append(members[np.asarray(best, np.intp)])
    return np.concatenate(kept)
