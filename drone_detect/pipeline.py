"""A configuration in, a detector and a patrol out. Every front end runs frames through these."""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from drone_detect.config import Config
from drone_detect.detection.detections import Detections
from drone_detect.detection.detector import Detector
from drone_detect.errors import InputError
from drone_detect.frame import Frame
from drone_detect.outputs.recorder import Recorder, entry_for, entry_for_alerts
from drone_detect.patrol import Patrol, Step
from drone_detect.zones.geojson import read_zones
from drone_detect.zones.zone import Zone

log = logging.getLogger(__name__)

T = TypeVar("T")


class Pipeline:
    def __init__(self, config: Config, detector: Detector | None = None) -> None:
        self.zones = read_zones(config.zones) if config.zones else []
        self.detector = detector or Detector(
            config.model,
            config.threshold,
            max_boxes=config.max_boxes,
            input_px=config.input_px,
            device=config.device,
        )
        for zone in self.zones:
            self._check_classes(zone)
            log.info("%s the zone %r", "Ignoring" if zone.ignore else "Watching", zone.name)
        self.patrol = Patrol(config, self.zones)

    def detect(self, frame: Frame) -> Detections:
        return self.detector(frame.image_bgr, in_stream=not frame.photo)

    def replay(self, frames: Iterable[Frame], recorder: Recorder) -> Iterator[Step]:
        """Run and record every frame. Reading, detecting and the rest overlap."""
        detected = _one_ahead((frame, self.detect(frame)) for frame in _one_ahead(frames))
        try:
            for frame, found in detected:
                step = self.patrol.step(frame, found)
                recorder.write(entry_for(step))
                yield step
        finally:
            try:
                recorder.write(entry_for_alerts(self.patrol.finish()))
            finally:
                recorder.close()

    def _check_classes(self, zone: Zone) -> None:
        known = {
            name.lower()
            for info in self.detector.infos
            for name in (*info.classes, *info.groups)
            if name
        }
        if unknown := sorted((zone.classes or set()) - known):
            raise InputError(
                f"the zone {zone.name!r} names {unknown[0]!r}, which the model cannot find; "
                f"it finds {', '.join(sorted(known))}"
            )


def _one_ahead(items: Iterable[T]) -> Iterator[T]:
    """Make each item in another thread while the caller works on the one before."""
    iterator = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, iterator, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, iterator, None)
            yield item
