"""What is stored about frames and alerts: one JSON object for each."""

from typing import Any

import numpy as np

from drone_detect.patrol import Alert, Step

RECORD_VERSION = 1
DETECTIONS_FILE, ALERTS_FILE, EVIDENCE_FOLDER = "detections.jsonl", "alerts.jsonl", "evidence"

_NO_POSITION = {"lat": None, "lon": None, "error_m": None}
_NO_POSE = dict.fromkeys(["lat", "lon", "height_m", "yaw_deg", "pitch_deg", "roll_deg"])


def frame_record(step: Step) -> dict[str, Any]:
    frame, found = step.frame, step.detections
    columns = (
        found.labels,
        _rounded(found.scores, 3),
        _rounded(found.boxes_xyxy, 1),
        step.track_ids.tolist(),
    )
    return {
        "version": RECORD_VERSION,
        "frame": step.number,
        "time": frame.time_s,
        "name": frame.name,
        "size": list(frame.size_wh),
        "model": found.model,
        "truncated": found.truncated,
        "camera": None if frame.intrinsics is None else _NO_POSE | frame.intrinsics._asdict(),
        "detections": [
            {"label": label, "score": score, "box": box, "track": track or None, **_NO_POSITION}
            for label, score, box, track in zip(*columns, strict=True)
        ],
    }


def alert_record(alert: Alert) -> dict[str, Any]:
    return {
        "version": RECORD_VERSION,
        "id": alert.id,
        "event": alert.event,
        "time": alert.time_s,
        "rule": alert.rule,
        "zone": alert.zone,
        "group": alert.group,
        "label": alert.label,
        "score": None if alert.score is None else round(alert.score, 3),
        "track": alert.track,
        **_NO_POSITION,
        "frame": alert.frame,
        "box": None if alert.box_xyxy is None else _rounded(alert.box_xyxy, 1),
        "reason": alert.reason,
        "evidence": f"{EVIDENCE_FOLDER}/{alert.id}.jpg" if alert.box_xyxy else None,
    }


def _rounded(values: Any, digits: int) -> Any:
    return np.asarray(values, np.float64).round(digits).tolist()
