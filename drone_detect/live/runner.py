"""Three threads, so that no stage waits for another: detecting, patrolling and recording."""

import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from drone_detect.detection.detections import Detections
from drone_detect.errors import InputError, one_line
from drone_detect.frame import Frame
from drone_detect.live.health import Health
from drone_detect.live.newest import Newest
from drone_detect.outputs.recorder import Entry, Recorder, entry_for, entry_for_alerts
from drone_detect.patrol import Alert, Step
from drone_detect.pipeline import Pipeline

Message = TypeVar("Message")
Taken = TypeVar("Taken", contravariant=True)

_TICK_S = 0.1
_MAX_BACKLOG = 300  # frames waiting for a slow disk; past it, only alerts are kept


class Link(Protocol[Taken]):
    """Where a live patrol's frames come from and its results go."""

    def decode(self, message: Taken) -> Frame: ...

    def on_step(self, message: Taken, step: Step) -> None: ...

    def on_alerts(self, alerts: list[Alert]) -> None: ...

    def silence_reason(self) -> str: ...

    def now_s(self) -> float: ...


@dataclass(frozen=True)
class _Detected(Generic[Message]):
    message: Message
    received_at: float
    frame: Frame
    found: Detections


class LiveRunner(Generic[Message]):
    """The newest frame wins. Whatever goes wrong with one frame, the next is tried."""

    def __init__(self, pipeline: Pipeline, recorder: Recorder, link: Link[Message]) -> None:
        self.health = Health()
        self.blind: dict[str, Alert] = {}  # the open `blind` alerts by id; replaced, never changed
        self.model: str | None = None  # the one used for the last frame
        self.enabled = True
        self._pipeline, self._recorder, self._link = pipeline, recorder, link
        self._received: Newest[tuple[Message, float]] = Newest()
        self._detected: Newest[_Detected[Message]] = Newest()
        self._entries: queue.SimpleQueue[Entry | None] = queue.SimpleQueue()
        self._stopping = threading.Event()
        # The frames' clock need not be ours, so their time is carried forward from the last stamp.
        self._clock_offset_s = link.now_s() - time.monotonic()
        self._threads = [
            threading.Thread(target=work, name=work.__name__, daemon=True)
            for work in (self._detect_frames, self._patrol_frames, self._record_entries)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, message: Message) -> None:
        self.health.count("received")
        if self.enabled and self._received.put((message, time.monotonic())):
            self.health.count("dropped")

    def stop(self) -> None:
        """End the open alerts, and return once everything is on disk."""
        self._stopping.set()
        detecting, patrolling, recording = self._threads
        detecting.join(5)  # a back end that hangs must not keep the records open
        patrolling.join()
        self._entries.put(None)
        recording.join()

    def _detect_frames(self) -> None:
        while not self._stopping.is_set():
            if received := self._received.take(_TICK_S):
                self._guarded(self._detect, *received)

    def _detect(self, message: Message, received_at: float) -> None:
        frame = self._link.decode(message)
        found = self._pipeline.detect(frame)
        self.model = found.model
        if found.truncated:
            self.health.fault("truncated", "a frame held more objects than max_boxes")
        if self._detected.put(_Detected(message, received_at, frame, found)):
            self.health.count("dropped")

    def _patrol_frames(self) -> None:
        while not self._stopping.is_set():
            detected = self._detected.take(_TICK_S)
            if not (detected and self._guarded(self._step, detected)):
                self._guarded(self._tick)
        self._guarded(self._raise, self._pipeline.patrol.finish(self._frame_clock_s()))

    def _step(self, detected: _Detected[Message]) -> None:
        step = self._pipeline.patrol.step(detected.frame, detected.found)
        if step.frame.time_s is not None:
            self._clock_offset_s = step.frame.time_s - time.monotonic()
        try:
            self._link.on_step(detected.message, step)
            self.health.processed(time.monotonic() - detected.received_at)
        finally:
            self._raise(step.alerts, step)

    def _tick(self) -> None:
        faults = self.health.recent_faults()
        reason = faults.get("failures") or faults.get("bad_frames") or self._link.silence_reason()
        self._raise(
            self._pipeline.patrol.tick(
                self._frame_clock_s(), reason if self.enabled else "the patrol is disabled"
            )
        )

    def _raise(self, alerts: list[Alert], step: Step | None = None) -> None:
        try:
            if alerts:
                blind = self.blind | {alert.id: alert for alert in alerts if alert.rule == "blind"}
                self.blind = {key: alert for key, alert in blind.items() if alert.event == "start"}
                self._link.on_alerts(alerts)
        finally:
            if step and self._entries.qsize() >= _MAX_BACKLOG:
                self.health.fault("unrecorded", "the disk is too slow, so only alerts are recorded")
                step = None
            if step or alerts:
                self._entries.put(entry_for(step) if step else entry_for_alerts(alerts))

    def _record_entries(self) -> None:
        while (entry := self._entries.get()) is not None:
            self._guarded(self._recorder.write, entry)
        self._guarded(self._recorder.close)

    def _frame_clock_s(self) -> float:
        return time.monotonic() + self._clock_offset_s

    def _guarded(self, work: Callable[..., None], *arguments: Any) -> bool:
        try:
            work(*arguments)
        except InputError as error:
            self.health.fault("bad_frames", f"bad frame: {one_line(error)}")
        except OSError as error:
            self.health.fault("unrecorded", f"cannot record: {one_line(error)}")
        except Exception as error:
            self.health.fault(
                "failures", f"the detector failed: {type(error).__name__}: {one_line(error)}"
            )
        else:
            return True
        return False
