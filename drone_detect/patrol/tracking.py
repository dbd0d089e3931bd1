"""Following objects from frame to frame.

Small objects often do not overlap between frames, so matching is by distance, in units of an
object's size, after the camera's motion and the object's own are allowed for.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

_TRACK = np.dtype(
    [
        ("id", np.int64),  # 0 until confirmed
        ("group", np.int64),
        ("centre", np.float32, 2),  # where it is expected now
        ("velocity", np.float32, 2),  # pixels a second, over the ground
        ("size", np.float32),
        ("sightings", np.int64),
        ("missed", np.int64),  # frames in a row
        ("unseen_s", np.float32),
    ]
)
_MAX_TRACKS = 6000
_MISSES_ALLOWED = 3  # frames that any track survives, however slow the stream
_SIZES_PER_S = (
    6.0  # how fast an object of unknown velocity may move: a running person, a car in town
)
_COASTING_S = 1.0  # an unseen object is taken to slow down over this time


class Tracker:
    def __init__(self, lost_s: float) -> None:
        self._lost_s = lost_s
        self._tracks = np.zeros(0, _TRACK)
        self._last_id = 0

    @property
    def ids(self) -> set[int]:
        """The confirmed tracks that are alive, seen in the last frame or not."""
        return set(self._tracks["id"].tolist()) - {0}

    def forget(self) -> None:
        self._tracks = self._tracks[:0]

    def update(
        self,
        boxes_xyxy: np.ndarray,
        groups: np.ndarray,
        motion: np.ndarray,
        elapsed_s: float,
        confirm_at: int,
    ) -> np.ndarray:
        """Each box's track id, or 0 while it has been seen fewer than `confirm_at` times.

        `motion` is the 2x3 map from the last frame's pixels to this one's.
        """
        self._predict(motion, elapsed_s)
        seen = np.zeros(len(boxes_xyxy), _TRACK)
        seen["group"], seen["sightings"] = groups, 1
        seen["centre"] = (boxes_xyxy[:, :2] + boxes_xyxy[:, 2:]) / 2
        seen["size"] = np.sqrt((boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).prod(1)).clip(4)

        rows, columns = self._match(seen)
        old = self._tracks[rows]
        surprise = (seen["centre"][columns] - old["centre"]) / old["unseen_s"][:, None]
        gain = np.maximum(1 / old["sightings"], 0.25)[:, None]
        seen["velocity"][columns] = old["velocity"] + gain * surprise
        seen["size"][columns] = (seen["size"][columns] + old["size"]) / 2
        seen["id"][columns], seen["sightings"][columns] = old["id"], old["sightings"] + 1

        confirmed = np.flatnonzero((seen["id"] == 0) & (seen["sightings"] >= confirm_at))
        seen["id"][confirmed] = self._last_id + 1 + np.arange(len(confirmed))
        self._last_id += len(confirmed)

        unseen = np.delete(self._tracks, rows)
        unseen["missed"] += 1
        remembered = (unseen["id"] > 0) & (unseen["unseen_s"] < self._lost_s)
        unseen = unseen[remembered | (unseen["missed"] <= _MISSES_ALLOWED)]
        self._tracks = np.concatenate([seen, unseen])[:_MAX_TRACKS]
        return seen["id"].copy()

    def _predict(self, motion: np.ndarray, elapsed_s: float) -> None:
        tracks, linear = self._tracks, motion[:, :2].T
        coasting = np.where(tracks["missed"] > 0, np.exp(-elapsed_s / _COASTING_S), 1)
        tracks["velocity"] = tracks["velocity"] @ linear * coasting[:, None]
        tracks["centre"] = (
            tracks["centre"] @ linear
            + motion[:, 2]
            + tracks["velocity"] * min(elapsed_s, _COASTING_S)
        )
        tracks["unseen_s"] += elapsed_s

    def _match(self, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Indices of the tracks and of the boxes that continue them."""
        pairs = [np.empty((2, 0), np.intp)]
        for group in np.unique(seen["group"]):
            rows, columns = (
                np.flatnonzero(self._tracks["group"] == group),
                np.flatnonzero(seen["group"] == group),
            )
            gain = _gain(self._tracks[rows], seen[columns])
            chosen = linear_sum_assignment(gain, maximize=True)
            pairs.append(np.stack([rows[chosen[0]], columns[chosen[1]]])[:, gain[chosen] > 0])
        rows, columns = np.concatenate(pairs, 1)
        return rows, columns


def _gain(tracks: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(tracks, boxes): how well each box continues each track, and 0 where it cannot."""
    doubt = np.where(tracks["sightings"] == 1, _SIZES_PER_S, 1) * tracks["unseen_s"]
    reach = (tracks["size"] * (1.2 + doubt.clip(0, 2.5))).astype(np.float32)
    apart = np.hypot(
        *(tracks["centre"][:, None, axis] - seen["centre"][:, axis] for axis in (0, 1))
    )
    unlike = abs(np.log(tracks["size"])[:, None] - np.log(seen["size"]))
    closeness = (1 - apart / reach[:, None]).clip(0) ** 2 * (1 - unlike / 1.2).clip(0)
    # A confirmed track has the first claim, and of those, one that was just seen.
    priority = np.where(tracks["id"] > 0, 1, 0.3) * np.where(
        tracks["missed"] > _MISSES_ALLOWED, 0.6, 1
    )
    return np.asarray(closeness * priority[:, None].astype(np.float32))
