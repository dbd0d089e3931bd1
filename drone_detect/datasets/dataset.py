"""Labelled images, in the one form that every reader produces."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Sample:
    """One image and its labels, in the image's own pixels."""

    path: Path
    boxes_xyxy: np.ndarray  # (N, 4) float32
    class_ids: np.ndarray  # (N,) int64, into Dataset.classes
    ignored_xyxy: np.ndarray  # (M, 4) float32: neither object nor background
    flight: str  # images of one flight look alike, so they stay in one split
    image_id: int | None = None  # the number that the data set gives it, if any


@dataclass
class Dataset:
    """One split of a data set."""

    classes: list[str]
    first_category: int  # the number that the data set's own files give classes[0]
    samples: list[Sample] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)  # "place: reason" for each bad label

    def add(
        self,
        path: Path,
        flight: str,
        labels: list[tuple[str, int, list[float]]],
        ignored_xywh: list[list[float]] | None = None,
        image_id: int | None = None,
    ) -> None:
        """Add an image with its (place in the file, category, xywh) labels."""
        boxes, class_ids = [], []
        for place, category, xywh in labels:
            if not 0 <= category - self.first_category < len(self.classes):
                self.dropped.append(f"{place}: unknown category {category}")
            elif not _is_box(xywh):
                self.dropped.append(f"{place}: the box is empty or out of range")
            else:
                boxes.append(xywh)
                class_ids.append(category - self.first_category)
        ids = np.array(class_ids, np.int64)
        ignored = _corners(list(filter(_is_box, ignored_xywh or [])))
        self.samples.append(Sample(path, _corners(boxes), ids, ignored, flight, image_id))


def _is_box(xywh: list[float]) -> bool:
    return all(abs(number) < 1e5 for number in xywh) and min(xywh[2:]) > 0.01


def _corners(xywh: list[list[float]]) -> np.ndarray:
    boxes = np.array(xywh, np.float32).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes
