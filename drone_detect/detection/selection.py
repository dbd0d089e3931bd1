"""From a network's score for every cell and class to one box for each object."""

import math
from typing import NamedTuple

import numpy as np

from drone_detect.detection.model_info import ModelInfo
from drone_detect.detection.suppression import survivors, voted

_SAME_CLASS_IOU = 0.55
_SAME_OBJECT_IOU = 0.7
_PAPER_IOU = 0.65
_CANDIDATES_PER_BOX = 12  # an object is taught to 7 cells, and may get a second class


class Selected(NamedTuple):
    boxes_xyxy: np.ndarray
    scores: np.ndarray
    class_ids: np.ndarray
    truncated: bool  # some were dropped only because there were too many

    def take(self, which: np.ndarray) -> "Selected":
        return Selected(
            self.boxes_xyxy[which], self.scores[which], self.class_ids[which], self.truncated
        )

    def best(self, count: int) -> "Selected":
        """At most `count`, best first."""
        kept = self.take(np.argsort(-self.scores, kind="stable")[:count])
        return kept._replace(truncated=self.truncated or len(self.scores) > count)

    def suppressed(self, iou: float) -> "Selected":
        """After non-maximum suppression within each class."""
        return self.take(survivors(self.boxes_xyxy, self.scores, self.class_ids, iou))


def select_boxes(
    boxes_xyxy: np.ndarray,
    logits: np.ndarray,
    threshold: float,
    max_boxes: int,
    info: ModelInfo,
    sure: float = 0.0,
) -> Selected:
    """`boxes_xyxy` is (cells, 4) and `logits` is (cells, classes)."""
    found = select_by_class(boxes_xyxy, logits, threshold, max_boxes, sure)
    return _one_for_each_object(found, info, threshold, max_boxes)


def select_by_class(
    boxes_xyxy: np.ndarray, logits: np.ndarray, threshold: float, max_boxes: int, sure: float = 0.0
) -> Selected:
    """An object may keep a box of every class. The cells that found it vote on the box."""
    found = _candidates(boxes_xyxy, logits, threshold, max_boxes)
    vote = voted(found.boxes_xyxy, found.scores, found.class_ids, _SAME_CLASS_IOU, sure)
    return found.take(vote.survivors)._replace(boxes_xyxy=vote.boxes_xyxy)


def select_from_looks(
    looks: list[Selected], threshold: float, max_boxes: int, info: ModelInfo
) -> Selected:
    """Each is `select_by_class` on one picture. A score is the mean over all, with 0 for a miss."""
    boxes_xyxy, scores, class_ids = (np.concatenate([one[at] for one in looks]) for at in range(3))
    kept, boxes_xyxy, totals = voted(boxes_xyxy, scores, class_ids, _SAME_CLASS_IOU)
    scores = np.minimum(totals / len(looks), scores[kept])  # a look may vote twice, in a crowd
    found = Selected(boxes_xyxy, scores, class_ids[kept], any(one.truncated for one in looks))
    return _one_for_each_object(found.take(scores >= threshold), info, threshold, max_boxes)


def _one_for_each_object(
    found: Selected, info: ModelInfo, threshold: float, max_boxes: int
) -> Selected:
    # A car that may be a van is one object: its second guess falls below the default threshold.
    share = np.full(len(found.scores), info.threshold, np.float32)
    groups = info.group_ids[found.class_ids]
    share[survivors(found.boxes_xyxy, found.scores, groups, _SAME_OBJECT_IOU)] = 1
    found = found._replace(scores=found.scores * share)
    return found.take((share == 1) | (found.scores >= threshold)).best(max_boxes)


def select_by_paper_rules(
    boxes_xyxy: np.ndarray, logits: np.ndarray, threshold: float, max_boxes: int
) -> Selected:
    """As YOLOv7's evaluation does: an object may keep a box of every class."""
    return (
        _candidates(boxes_xyxy, logits, threshold, max_boxes).suppressed(_PAPER_IOU).best(max_boxes)
    )


def logit_of(score: float) -> float:
    return math.log(score / (1 - score))


def require_finite(*outputs: np.ndarray) -> None:
    if not all(np.isfinite(output).all() for output in outputs):
        raise RuntimeError("the network's output is not finite")


def _candidates(
    boxes_xyxy: np.ndarray, logits: np.ndarray, threshold: float, max_boxes: int
) -> Selected:
    flat = logits.ravel()
    # Negated, so that NaN is selected and then refused.
    chosen = np.flatnonzero(~(flat < logit_of(threshold)))
    most = max(max_boxes, 1000) * _CANDIDATES_PER_BOX
    if truncated := len(chosen) > most:
        chosen = chosen[np.argpartition(flat[chosen], -most)[-most:]]
    cells, class_ids = np.divmod(chosen, logits.shape[1])
    require_finite(flat[chosen], boxes_xyxy[cells])
    return Selected(boxes_xyxy[cells], 1 / (1 + np.exp(-flat[chosen])), class_ids, truncated)
