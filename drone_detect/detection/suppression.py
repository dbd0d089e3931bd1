"""Greedy non-maximum suppression, in time that follows the number of boxes and not its square."""

from typing import NamedTuple

import numpy as np

_MOST_PAIRS_PER_BOX = 40


class Vote(NamedTuple):
    survivors: np.ndarray
    boxes_xyxy: np.ndarray  # the mean of each one's voters, by score
    totals: np.ndarray  # of their scores


def survivors(
    boxes_xyxy: np.ndarray, scores: np.ndarray, kinds: np.ndarray, iou: float
) -> np.ndarray:
    """The indices of the boxes that no better survivor of their kind overlaps by over `iou`."""
    ranking, leaders = _leaders(boxes_xyxy, scores, kinds, iou)
    return np.asarray(ranking[leaders == np.arange(len(leaders))])


def voted(
    boxes_xyxy: np.ndarray, scores: np.ndarray, kinds: np.ndarray, iou: float, sure: float = 0.0
) -> Vote:
    """Each survivor's voters are itself and the boxes that it suppressed.

    Only sure boxes vote on one that scores `sure`, so asking for weaker ones does not move it.
    """
    ranking, leaders = _leaders(boxes_xyxy, scores, kinds, iou)
    kept, weights = leaders == np.arange(len(leaders)), scores[ranking].astype(np.float64)
    weights *= (weights >= sure) | (weights[leaders] < sure)
    sums = [np.bincount(leaders, weights * edge, len(kept)) for edge in boxes_xyxy[ranking].T]
    totals = np.bincount(leaders, weights, len(kept))[kept]
    means = np.stack(sums, 1)[kept] / totals[:, None]
    return Vote(ranking[kept], means.astype(boxes_xyxy.dtype), totals.astype(scores.dtype))


def _leaders(
    boxes_xyxy: np.ndarray, scores: np.ndarray, kinds: np.ndarray, iou: float
) -> tuple[np.ndarray, np.ndarray]:
    """The boxes best first, and in that order the rank of the first survivor that covers each."""
    ranking, leaders = np.argsort(-scores, kind="stable"), np.arange(len(scores))
    if len(scores) < 2:
        return ranking, leaders
    edges, kinds = boxes_xyxy[ranking].T.astype(np.float64, order="C"), kinds[ranking]
    if (pairs := _near_pairs(edges, kinds, iou)) is None:
        return ranking, _leaders_of_a_heap(edges, kinds, iou)
    clash = _clash(edges.take(pairs[0], 1), edges.take(pairs[1], 1), iou)
    better, worse = np.minimum(*pairs)[clash], np.maximum(*pairs)[clash]
    kept = np.ones(len(scores), bool)
    while True:  # a box that is suppressed suppresses no other
        again = np.ones(len(scores), bool)
        active = kept[better]
        again[worse[active]] = False
        if (again == kept).all():
            np.minimum.at(leaders, worse[active], better[active])
            return ranking, leaders
        kept = again


def _clash(first: np.ndarray, second: np.ndarray, iou: float) -> np.ndarray:
    """Whether boxes overlap by over `iou`, pair by pair. Each is a column of edges."""
    width, height = (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0)
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (first, second))
    return np.asarray(width * height * (1 + iou) > iou * areas)


def _near_pairs(edges: np.ndarray, kinds: np.ndarray, iou: float) -> tuple[np.ndarray, ...] | None:
    """Every pair whose centres are near enough for such an overlap; None if there are too many.

    The picture is cut into bands, and each box looks along its own band and the next.
    """
    x, y = (edges[:2] + edges[2:]) / 2
    reach_x, reach_y = abs(edges[2:] - edges[:2]) * ((1 - iou) / (2 * iou)) + 1e-3
    bands = (y - y.min()) // reach_y.max()
    span = x.max() - x.min() + 2 * reach_x.max() + 1
    places = (kinds * (bands.max() + 2) + bands) * span + x
    order = places.argsort()
    places, reach_x = places[order], reach_x[order]
    starts = np.append(np.arange(len(x)) + 1, places.searchsorted(places + span - reach_x))
    ends = places.searchsorted(np.append(places + reach_x, places + span + reach_x))
    counts = (ends - starts).clip(0)
    if (total := counts.sum()) > _MOST_PAIRS_PER_BOX * len(x):
        return None
    seconds = np.arange(total) + (starts + counts - counts.cumsum()).repeat(counts)
    return np.append(order, order).repeat(counts), order[seconds]


def _leaders_of_a_heap(edges: np.ndarray, kinds: np.ndarray, iou: float) -> np.ndarray:
    """Compares each survivor with every box that is left, which is quick when few survive."""
    leaders = np.arange(len(kinds))
    for kind in np.unique(kinds):
        left = np.flatnonzero(kinds == kind)
        while len(left) > 1:
            best, left = left[:1], left[1:]
            covered = _clash(edges[:, best], edges.take(left, 1), iou)
            leaders[left[covered]], left = best, left[~covered]
    return leaders
