"""A configuration in, a running patrol out. Every front end runs frames through this."""

import logging
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from drone_detect.config import AUTOPILOT_FENCE, Config
from drone_detect.detection.detections import Detections
from drone_detect.detection.detector import Detector
from drone_detect.detection.model_info import ModelInfo
from drone_detect.detection.pool import DetectorPool
from drone_detect.errors import InputError
from drone_detect.frame import Frame
from drone_detect.outputs.recorder import Entry, Recorder
from drone_detect.outputs.timing import Timing
from drone_detect.patrol import Patrol, Step
from drone_detect.poses.poser import Poser
from drone_detect.sources.shot import Shot
from drone_detect.zones import read_zones
from drone_detect.zones.zone import Zone

log = logging.getLogger(__name__)

T = TypeVar("T")

_WRITES_WAITING = 4


def make_detector(config: Config) -> Detector:
    return Detector(
        config.model,
        config.threshold,
        max_boxes=config.max_boxes,
        input_px=config.input_px,
        device=config.device,
        threads=config.threads,
        thorough=config.thorough,
    )


class Pipeline:
    def __init__(self, config: Config, finder: Detector | ModelInfo | None = None) -> None:
        """Where the detections are recorded already, `finder` only describes them."""
        self.config, self.poser = config, Poser(config)
        zones = self.read_zones() if config.zones not in (None, AUTOPILOT_FENCE) else []
        finder = finder or make_detector(config)
        self.detector = finder if isinstance(finder, Detector) else None
        self._pool = DetectorPool(finder) if isinstance(finder, Detector) else None
        self._infos = finder.infos if isinstance(finder, Detector) else [finder]
        self.accept(zones)
        self.patrol = Patrol(config, zones, self.poser.terrain)

    def read_zones(self) -> list[Zone]:
        assert self.config.zones
        return read_zones(self.config.zones, self.config.fence_shapes)

    def accept(self, zones: Sequence[Zone]) -> None:
        """Refuse zones that name what the model cannot find, and list the others."""
        known = {
            name.lower() for info in self._infos for name in (*info.classes, *info.groups) if name
        }
        for zone in zones:
            if unknown := sorted((zone.classes or set()) - known):
                raise InputError(
                    f"the zone {zone.name!r} names {unknown[0]!r}, which the model cannot find; "
                    f"it finds {', '.join(sorted(known))}"
                )
        for zone in zones:
            log.info("%s the zone %s", "Ignoring" if zone.ignore else "Watching", zone.describe())

    def detect(self, frame: Frame) -> Detections:
        assert self.detector and frame.image_bgr is not None
        return self.detector(frame.image_bgr, in_stream=not frame.photo, with_weak=not frame.photo)

    def replay(self, shots: Iterable[Shot], recorder: Recorder) -> Iterator[Step]:
        """Run and record every frame. Reading, detecting and the rest overlap."""
        timing = Timing()
        if self._pool:
            detected = self._pool.detect(_one_ahead(shots), lambda shot: shot.frame)
        else:
            detected = ((shot, shot.found, 0.0) for shot in shots if shot.found is not None)
        writes: deque[Future[None]] = deque()
        try:
            with ThreadPoolExecutor(1) as disk:  # which waits for every alert to be synced
                for shot, found, spent_s in detected:
                    started_s = time.perf_counter()
                    gap = self.patrol.notice_gap(shot.frame) if shot.frame.live else []
                    step = self.patrol.step(shot.frame, found, shot.pose)
                    step = replace(step, alerts=gap + step.alerts) if gap else step
                    timing.add(spent_s + time.perf_counter() - started_s)
                    writes.append(disk.submit(recorder.write, Entry(step.alerts, step)))
                    if len(writes) > _WRITES_WAITING:
                        writes.popleft().result()
                    yield step
            for write in writes:
                write.result()
        finally:
            try:
                recorder.write(Entry(self.patrol.finish()))
                timing.save(recorder.folder)
            finally:
                recorder.close()


def _one_ahead(items: Iterable[T]) -> Iterator[T]:
    """Make each item in another thread while the caller works on the one before."""
    iterator = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, iterator, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, iterator, None)
            yield item
