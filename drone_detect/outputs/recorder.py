"""A run's folder: the two record files and the evidence."""

import itertools
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from drone_detect.errors import InputError, naming
from drone_detect.files import write_atomically
from drone_detect.outputs.drawing import evidence_crop, to_jpeg
from drone_detect.patrol import Alert, Step
from drone_detect.records import (
    ALERTS_FILE,
    DETECTIONS_FILE,
    EVIDENCE_FOLDER,
    alert_record,
    frame_record,
)

_RESERVE_BYTES = 128 << 20  # the disk's last space is kept for alerts


class Entry(NamedTuple):
    """What is to be written for one frame. It holds no frame, so many can wait in little memory."""

    frame: dict[str, Any] | None
    alerts: list[dict[str, Any]]
    evidence: dict[str, bytes]  # JPEG files by their path in the run's folder


def entry_for(step: Step) -> Entry:
    entry = Entry(frame_record(step), [alert_record(alert) for alert in step.alerts], {})
    for alert, record in zip(step.alerts, entry.alerts, strict=True):
        if alert.event == "start" and alert.box_xyxy:
            entry.evidence[record["evidence"]] = to_jpeg(
                evidence_crop(step.frame.image_bgr, alert.box_xyxy, alert.group)
            )
    return entry


def entry_for_alerts(alerts: list[Alert]) -> Entry:
    return Entry(None, [alert_record(alert) for alert in alerts], {})


def holds_a_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in (DETECTIONS_FILE, ALERTS_FILE))


def unused_folder(folder: Path) -> Path:
    """`folder`, or if it holds a run, the first of `folder/run-2`, `run-3`... that does not."""
    others = (folder / f"run-{number}" for number in itertools.count(2))
    return next(choice for choice in itertools.chain([folder], others) if not holds_a_run(choice))


class Recorder:
    def __init__(self, folder: Path) -> None:
        if holds_a_run(folder):
            raise InputError(f"{folder} holds an earlier run; choose another folder")
        self.folder = folder
        with naming(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / EVIDENCE_FOLDER).mkdir(mode=0o700, exist_ok=True)
            self._frames = (folder / DETECTIONS_FILE).open("xb", buffering=0)
            self._alerts = (folder / ALERTS_FILE).open("xb", buffering=0)
        self._unwritten_alerts: list[dict[str, Any]] = []

    def write(self, entry: Entry) -> None:
        """Raises OSError when the disk is full. Unwritten alerts are tried again."""
        self._unwritten_alerts += entry.alerts
        self._write_alerts()
        if shutil.disk_usage(self.folder).free < _RESERVE_BYTES:
            raise OSError(f"the disk of {self.folder} is nearly full, so only alerts are recorded")
        for name, jpeg in entry.evidence.items():
            write_atomically(self.folder / name, jpeg)
        if entry.frame is not None:
            _append(self._frames, [entry.frame])

    def close(self) -> None:
        with self._frames, self._alerts:
            self._write_alerts()
            os.fsync(self._frames.fileno())

    def _write_alerts(self) -> None:
        if self._unwritten_alerts:
            _append(self._alerts, self._unwritten_alerts)
            self._unwritten_alerts = []
            os.fsync(self._alerts.fileno())


def _append(file: BinaryIO, records: list[dict[str, Any]]) -> None:
    """Add whole lines or nothing."""
    lines = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()
    start, written = file.tell(), 0
    try:
        while written < len(lines):
            written += file.write(lines[written:])
    except OSError:
        with suppress(OSError):
            file.truncate(file.seek(start))
        raise
