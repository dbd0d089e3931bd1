"""Detections to be scored, from a model or from a file of COCO results."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drone_detect.datasets import Dataset
from drone_detect.detection.detector import Detector
from drone_detect.detection.model_info import fingerprint
from drone_detect.errors import InputError, naming
from drone_detect.files import read_json
from drone_detect.sources.images import read_image

log = logging.getLogger(__name__)

LOWEST_SCORE = 0.001


class Predicted(NamedTuple):
    """One image's detections."""

    boxes_xyxy: np.ndarray
    scores: np.ndarray
    class_ids: np.ndarray  # into the data set's classes


def predict(detector: Detector, dataset: Dataset) -> list[Predicted]:
    """Classes are matched by name, and those that the data set lacks are left out."""
    ids = {name.lower(): index for index, name in enumerate(dataset.classes)}
    known = {name.lower() for info in detector.infos for name in info.classes}
    if not known & ids.keys():
        raise InputError(
            f"the model has none of the data set's classes: {', '.join(dataset.classes)}"
        )
    if missing := ids.keys() - known:
        log.warning("The model has no class %s, which will score 0", ", ".join(sorted(missing)))
    trained_on = {image for info in detector.infos for image in info.trained_on}
    if seen := sum(fingerprint(sample.path) in trained_on for sample in dataset.samples):
        log.warning(
            "The model was trained on %d of these %d images, so its scores flatter it",
            seen,
            len(dataset.samples),
        )

    predictions = []
    for sample in dataset.samples:
        found = detector(read_image(sample.path))
        class_ids = np.array([ids.get(name.lower(), -1) for name in found.info.classes])[
            found.class_ids
        ]
        kept = class_ids >= 0
        predictions.append(Predicted(found.boxes_xyxy[kept], found.scores[kept], class_ids[kept]))
    return predictions


def read_predictions(path: Path, dataset: Dataset) -> list[Predicted]:
    """`image_id` is an image's file stem, or the number that the data set gives it."""
    images: dict[object, int] = {}
    for index, sample in enumerate(dataset.samples):
        images[sample.path.stem] = images[sample.path.name] = index
        if sample.image_id is not None:
            images[sample.image_id] = index
    rows = defaultdict(list)
    results = read_json(path)
    with naming(path):
        if not isinstance(results, list):
            raise InputError("COCO results are a list of objects")
        for number, result in enumerate(results):
            with naming(f"result {number}"):
                image, row = _read_result(result, images, dataset)
            rows[image].append(row)
    tables = (np.array(rows[index]).reshape(-1, 6) for index in range(len(dataset.samples)))
    return [Predicted(table[:, :4], table[:, 4], table[:, 5].astype(int)) for table in tables]


def _read_result(
    result: dict, images: dict[object, int], dataset: Dataset
) -> tuple[int, list[float]]:
    try:
        left, top, width, height = map(float, result["bbox"])
        class_id = int(result["category_id"]) - dataset.first_category
        row = [left, top, left + width, top + height, float(result["score"]), class_id]
        image = images.get(result["image_id"])
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            "it needs image_id, category_id, score, and a bbox of 4 numbers"
        ) from error
    if image is None:
        raise InputError(f"the split has no image {result['image_id']!r}")
    if not 0 <= class_id < len(dataset.classes):
        first, last = dataset.first_category, dataset.first_category + len(dataset.classes) - 1
        raise InputError(f"category_id {result['category_id']} is not from {first} to {last}")
    if not np.isfinite(row).all():
        raise InputError("a number is not finite")
    return image, row
