"""A run's progress and closing summary."""

from __future__ import annotations

import logging
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `train` must start where the patrol's libraries are absent
    from drone_detect.patrol import Step

log = logging.getLogger(__name__)

_REPORT_EVERY_S = 5.0


class Tally:
    def __init__(self) -> None:
        self.unreadable = 0
        self._frames = self._detections = self._truncated = 0
        self._alerts: Counter[str] = Counter()
        self._reported_at = time.monotonic()

    def add(self, step: Step) -> None:
        self._frames += 1
        self._detections += len(step.detections)
        self._truncated += step.detections.truncated
        for alert in step.alerts:
            if alert.event == "start":
                self._alerts[alert.rule if alert.rule == "blind" else alert.group or "other"] += 1
                if alert.rule == "blind":
                    log.warning(alert.summary())
        if time.monotonic() - self._reported_at >= _REPORT_EVERY_S:
            self._reported_at = time.monotonic()
            log.info("%d frames, %d alerts", self._frames, self._alerts.total())

    def summary(self, out: Path) -> str:
        kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(self._alerts.items()))
        parts = [
            f"frames: {self._frames}",
            f"detections: {self._detections}",
            f"alerts: {self._alerts.total()}" + (f" ({kinds})" if kinds else ""),
        ]
        if self.unreadable:
            parts.append(f"unreadable: {self.unreadable}")
        if self._truncated:
            parts.append(f"frames over max_boxes: {self._truncated}")
        return ", ".join(parts) + f"\nThe records are in {out}"
