"""An alert is an episode: its `start` and its `end` share an id."""

import hashlib
from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Alert:
    id: str
    event: Literal["start", "end"]
    time_s: float | None
    rule: Literal["entry", "blind"]
    zone: str | None = None
    group: str | None = None
    label: str | None = None
    score: float | None = None
    track: int | None = None
    frame: int | None = None  # the frame of the start, as numbered in the detection records
    box_xyxy: tuple[float, ...] | None = None  # in that frame
    reason: str | None = None  # why the patrol is blind

    def summary(self) -> str:
        if self.rule == "blind":
            text = f"blind in {self.zone}: {self.reason}" if self.zone else f"blind: {self.reason}"
        else:
            text = f"{self.label} {self.track} in {self.zone}"
        return f"ended: {text}" if self.event == "end" else text

    def ended(self, time_s: float | None) -> "Alert":
        return replace(self, event="end", time_s=time_s)


class AlertIds:
    """Ids that repeat when a flight is replayed, and differ from one flight to the next."""

    def __init__(self) -> None:
        self._count = 0

    def new(self, *facts: object) -> str:
        self._count += 1
        return f"{self._count:06d}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:10]}"
