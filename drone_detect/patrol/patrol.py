"""The core: frames and their detections in, tracks and alerts out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drone_detect.config import Config
from drone_detect.detection.detections import Detections
from drone_detect.frame import Frame
from drone_detect.patrol.alerts import Alert, AlertIds
from drone_detect.patrol.blindness import BlindRule
from drone_detect.patrol.entries import EntryRule
from drone_detect.patrol.motion import has_detail, picture_motion, thumbnail
from drone_detect.patrol.tracking import Tracker
from drone_detect.zones.zone import WHOLE_VIEW, Zone

_PHOTO_INTERVAL_S = 1.0  # frames this far apart are photos: an object may be gone by the next
_USUAL_INTERVAL_S = 1 / 30  # for a camera whose stamps do not advance
_JUMP_BACK_S = 1.0


@dataclass(frozen=True)
class Step:
    """What one frame gave."""

    number: int
    frame: Frame
    detections: Detections
    track_ids: np.ndarray  # for each detection; 0 until it is confirmed
    alerts: list[Alert]


class Patrol:
    def __init__(self, config: Config | None = None, zones: Sequence[Zone] = ()) -> None:
        self._config = config or Config()
        self._zones = (
            list(zones) if any(not zone.ignore for zone in zones) else [WHOLE_VIEW, *zones]
        )
        ids = AlertIds()
        self._tracker = Tracker(self._config.lost_s)
        self._entries = EntryRule(self._zones, self._config.exit_s, ids)
        self._blind = BlindRule(self._config.blind_s, ids)
        self._frames = 0
        self._time_s: float | None = None  # of the last frame, or of the first tick before any
        self._view: tuple[tuple[int, int], str] | None = None  # the last frame's size and model
        self._thumbnail: np.ndarray | None = None
        self._after_cut = False

    def step(self, frame: Frame, detections: Detections) -> Step:
        alerts: list[Alert] = []
        elapsed_s = self._elapsed_s(frame)
        before, after = self._thumbnail, thumbnail(frame.image_bgr)
        view, motion = (frame.size_wh, detections.model), None
        if view != self._view:
            alerts += self._check_zones(frame, detections)
        elif before is not None and elapsed_s > 0:
            motion = picture_motion(before, after, frame.size_wh)
            if (
                motion is None
                and not frame.photo
                and not (has_detail(before) and has_detail(after))
            ):
                motion = np.eye(2, 3)
        if frame.live:
            alerts += self._blind.check_picture(before, after, elapsed_s, frame.time_s)
        else:
            alerts += self._blind.set(None, None, frame.time_s)

        # One cut is a change of scene. A second in a row is a run of unrelated pictures.
        cut = motion is None and before is not None
        alone = frame.photo or elapsed_s >= _PHOTO_INTERVAL_S or (cut and self._after_cut)
        if motion is None:
            self._tracker.forget()
            motion = np.eye(2, 3)
        track_ids = self._tracker.update(
            detections.boxes_xyxy,
            detections.info.group_ids[detections.class_ids],
            motion,
            max(elapsed_s, 1e-3),
            confirm_at=1 if alone else self._config.confirm_frames,
        )
        alerts += self._entries.end_all_but(
            self._tracker.ids, self._time_s if cut else frame.time_s
        )
        alerts += self._entries.update(frame, self._frames, detections, track_ids, elapsed_s)

        self._time_s, self._view, self._thumbnail, self._after_cut = frame.time_s, view, after, cut
        self._frames += 1
        return Step(self._frames - 1, frame, detections, track_ids, alerts)

    def tick(self, time_s: float, reason: str = "no frames arrive") -> list[Alert]:
        """Let time pass, by the frames' clock, so that a live camera that stops is noticed."""
        if self._time_s is None:
            self._time_s = time_s
        return (
            self._blind.set(None, reason, time_s)
            if time_s - self._time_s >= self._config.blind_s
            else []
        )

    def finish(self, time_s: float | None = None) -> list[Alert]:
        """End every open episode, by default at the last frame's time."""
        time_s = self._time_s if time_s is None else time_s
        return self._entries.end_all_but(set(), time_s) + self._blind.end_all(time_s)

    def _elapsed_s(self, frame: Frame) -> float:
        """Time since the last frame, and 0 if the clock jumped back."""
        if frame.photo:
            return _PHOTO_INTERVAL_S
        if not self._frames or frame.time_s is None or self._time_s is None:
            return _USUAL_INTERVAL_S
        elapsed_s = frame.time_s - self._time_s
        return 0 if elapsed_s < -_JUMP_BACK_S else elapsed_s if elapsed_s > 0 else _USUAL_INTERVAL_S

    def _check_zones(self, frame: Frame, detections: Detections) -> list[Alert]:
        alerts = []
        for zone in (zone for zone in self._zones if not zone.ignore):
            reason = None
            if not zone.in_view(frame.size_wh):
                reason = "the zone lies outside the {}x{} picture".format(*frame.size_wh)
            elif not zone.applies_to(detections.info).any():
                reason = f"the {detections.model} model has none of the zone's classes"
            alerts += self._blind.set(zone.name, reason, frame.time_s)
        return alerts
