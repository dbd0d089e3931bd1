"""Counts, rates and faults of a live patrol."""

import logging
import threading
import time
from collections import Counter, deque
from statistics import median
from typing import Literal, get_args

log = logging.getLogger(__name__)

Event = Literal[
    "received", "processed", "dropped", "bad_frames", "truncated", "failures", "unrecorded"
]

_FAULT_SHOWN_S = 3.0


class Health:
    """Safe to use from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[Event] = Counter()
        self._counts_before, self._reported_at = self._counts.copy(), time.monotonic()
        self._latencies_s: deque[float] = deque(maxlen=1000)
        self._faults: dict[Event, tuple[float, str]] = {}
        self._logged_at: dict[Event, float] = {}
        self._last_fault = ""

    def count(self, event: Event) -> None:
        with self._lock:
            self._counts[event] += 1

    def processed(self, latency_s: float) -> None:
        with self._lock:
            self._counts["processed"] += 1
            self._latencies_s.append(latency_s)

    def fault(self, event: Event, message: str) -> None:
        """Count it always, and log it unless one of its kind was just logged."""
        now = time.monotonic()
        with self._lock:
            self._counts[event] += 1
            self._faults[event], self._last_fault = (now, message), message
            if quiet := now - self._logged_at.get(event, -_FAULT_SHOWN_S) >= _FAULT_SHOWN_S:
                self._logged_at[event] = now
        if quiet:
            log.error(message)

    def recent_faults(self) -> dict[Event, str]:
        with self._lock:
            return {
                event: text
                for event, (at, text) in self._faults.items()
                if time.monotonic() - at < _FAULT_SHOWN_S
            }

    def report(self) -> dict[str, object]:
        """Totals, with rates and latency since the last report."""
        with self._lock:
            now = time.monotonic()
            new, elapsed_s = self._counts - self._counts_before, max(now - self._reported_at, 1e-3)
            report: dict[str, object] = {
                **{event: self._counts[event] for event in get_args(Event)},
                "received_hz": round(new["received"] / elapsed_s, 1),
                "processed_hz": round(new["processed"] / elapsed_s, 1),
                "latency_ms": round(median(self._latencies_s) * 1000, 1)
                if self._latencies_s
                else None,
                "last_fault": self._last_fault,
            }
            self._counts_before, self._reported_at = self._counts.copy(), now
            self._latencies_s.clear()
        return report
