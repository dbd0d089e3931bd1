"""Fitting a network's anchors to the objects that it will learn."""

import numpy as np
from scipy.cluster.vq import kmeans

MAX_RATIO = 4  # an anchor suits an object if neither side differs from its own by this factor
_SUITED_SHARE, _MUTATIONS, _MOST_OBJECTS = 0.98, 1000, 20_000


def fit_anchors(sizes_wh: np.ndarray, anchors_wh: np.ndarray, seed: int) -> np.ndarray:
    """Anchors of the same shape, smallest first; those given if they suit 98% of the objects."""
    rng, given = np.random.default_rng(seed), anchors_wh.reshape(-1, 2)
    sizes_wh = rng.permutation(sizes_wh)[:_MOST_OBJECTS]
    usable = sizes_wh[sizes_wh.max(1) >= 2]
    if _suited(sizes_wh, given) >= _SUITED_SHARE or not len(usable):
        return anchors_wh

    # Repeated with a little noise, so that even a handful of objects gives enough clusters.
    points = np.resize(usable, (max(len(usable), 50 * len(given)), 2))
    points = points * rng.normal(1, 0.02, points.shape)
    spread = points.std(0)
    best = np.resize(
        kmeans(points / spread, len(given), iter=5, seed=seed)[0] * spread, given.shape
    )
    best_fitness = _fitness(usable, best)
    for _ in range(_MUTATIONS):
        changes = rng.normal(0, 0.1 * rng.random(), best.shape) * (rng.random(best.shape) < 0.9)
        mutant = (best * (1 + changes)).clip(2)
        if (fitness := _fitness(usable, mutant)) > best_fitness:
            best, best_fitness = mutant, fitness
    if _suited(sizes_wh, best) <= _suited(sizes_wh, given):
        return anchors_wh
    return best[np.argsort(best.prod(1))].reshape(anchors_wh.shape)


def _likeness(sizes_wh: np.ndarray, anchors_wh: np.ndarray) -> np.ndarray:
    """For each object, the worse side's ratio (at most 1) to its best anchor."""
    sizes, anchors = np.log(sizes_wh.T, dtype=np.float32), np.log(anchors_wh.T, dtype=np.float32)
    return np.asarray(np.exp(-abs(sizes[:, None] - anchors[:, :, None]).max(0).min(0)))


def _suited(sizes_wh: np.ndarray, anchors_wh: np.ndarray) -> float:
    return float((_likeness(sizes_wh, anchors_wh) > 1 / MAX_RATIO).mean())


def _fitness(sizes_wh: np.ndarray, anchors_wh: np.ndarray) -> float:
    likeness = _likeness(sizes_wh, anchors_wh)
    return float((likeness * (likeness > 1 / MAX_RATIO)).mean())
