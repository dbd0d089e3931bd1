"""The blind rule: silence must never pass for "all clear"."""

import numpy as np

from drone_detect.patrol.alerts import Alert, AlertIds

_BLACK_LEVEL = 20  # video's black is 16


class BlindRule:
    """Keeps one episode open for each thing that cannot be watched: the camera, or a zone."""

    def __init__(self, blind_s: float, ids: AlertIds) -> None:
        self._blind_s, self._ids = blind_s, ids
        self._open: dict[str | None, Alert] = {}
        self._useless_s = 0.0

    def check_picture(
        self, before: np.ndarray | None, after: np.ndarray, elapsed_s: float, time_s: float | None
    ) -> list[Alert]:
        """Judge a live camera by its last two thumbnails."""
        black, frozen = (
            after.max() <= _BLACK_LEVEL,
            before is not None and np.array_equal(before, after),
        )
        self._useless_s = self._useless_s + elapsed_s if black or frozen else 0
        reason = (
            f"the picture is {'black' if black else 'frozen'}"
            if self._useless_s >= self._blind_s
            else None
        )
        return self.set(None, reason, time_s)

    def set(self, zone: str | None, reason: str | None, time_s: float | None) -> list[Alert]:
        """Say why a zone (None for the camera) cannot be watched. No reason means that it can."""
        if reason is None:
            return [self._open.pop(zone).ended(time_s)] if zone in self._open else []
        if zone in self._open:
            return []
        self._open[zone] = Alert(
            self._ids.new(time_s, zone), "start", time_s, "blind", zone, reason=reason
        )
        return [self._open[zone]]

    def end_all(self, time_s: float | None) -> list[Alert]:
        return [self._open.pop(zone).ended(time_s) for zone in list(self._open)]
