"""The entry rule: one episode for each confirmed object in each zone."""

from dataclasses import dataclass

import numpy as np

from drone_detect.detection.detections import Detections
from drone_detect.frame import Frame
from drone_detect.patrol.alerts import Alert, AlertIds
from drone_detect.zones.zone import Zone


@dataclass
class _Episode:
    start: Alert
    outside_s: float = 0.0


class EntryRule:
    def __init__(self, zones: list[Zone], exit_s: float, ids: AlertIds) -> None:
        self._watched = [zone for zone in zones if not zone.ignore]
        self._ignored = [zone for zone in zones if zone.ignore]
        self._exit_s, self._ids = exit_s, ids
        self._open: dict[str, dict[int, _Episode]] = {zone.name: {} for zone in self._watched}

    def update(
        self, frame: Frame, number: int, found: Detections, track_ids: np.ndarray, elapsed_s: float
    ) -> list[Alert]:
        boxes = found.boxes_xyxy
        feet = np.column_stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]])

        def within(zone: Zone) -> np.ndarray:
            return zone.contains(feet, frame.size_wh) & zone.applies_to(found.info)[found.class_ids]

        counted = track_ids > 0
        for zone in self._ignored:
            counted &= ~within(zone)
        alerts = []
        for zone in self._watched:
            episodes = self._open[zone.name]
            for index, (track, inside) in enumerate(
                zip(track_ids.tolist(), (counted & within(zone)).tolist(), strict=True)
            ):
                if episode := episodes.get(track):
                    episode.outside_s = 0 if inside else episode.outside_s + elapsed_s
                    if episode.outside_s > self._exit_s:
                        alerts.append(episodes.pop(track).start.ended(frame.time_s))
                elif inside:
                    alerts.append(self._start(zone, frame, number, found, index, track))
                    episodes[track] = _Episode(alerts[-1])
        return alerts

    def end_all_but(self, tracks: set[int], time_s: float | None) -> list[Alert]:
        return [
            episodes.pop(track).start.ended(time_s)
            for episodes in self._open.values()
            for track in sorted(episodes.keys() - tracks)
        ]

    def _start(
        self, zone: Zone, frame: Frame, number: int, found: Detections, index: int, track: int
    ) -> Alert:
        box, class_id = tuple(found.boxes_xyxy[index].tolist()), found.class_ids[index]
        return Alert(
            id=self._ids.new(frame.time_s, frame.name, zone.name, box),
            event="start",
            time_s=frame.time_s,
            rule="entry",
            zone=zone.name,
            group=found.info.groups[class_id],
            label=found.info.classes[class_id],
            score=float(found.scores[index]),
            track=track,
            frame=number,
            box_xyxy=box,
        )
