"""Data sets, read as their publishers lay them out."""

import logging
from pathlib import Path
from typing import Any

from drone_detect.datasets import coco, visdrone, voc, yolo
from drone_detect.datasets.dataset import Dataset, Sample
from drone_detect.errors import InputError

__all__ = ["SCORING_SPLITS", "Dataset", "Sample", "read_dataset", "split_names"]

SCORING_SPLITS = ("val", "holdout", "test", "test-dev")
_OTHER_NAMES = {"valid": "val", "validation": "val", "training": "train"}

log = logging.getLogger(__name__)


def split_names(root: Path) -> list[str]:
    return list(_find_splits(root)[1])


def read_dataset(root: Path, *wanted: str, or_only: bool = False) -> Dataset:
    """Read the first of the `wanted` splits that `root` holds.

    With `or_only`, a data set of a single split is read whatever that split is called, unless
    training data is wanted and its name says that it is for scoring.
    """
    reader, splits = _find_splits(root)
    names = [name for name in map(_usual_name, wanted) if name in splits]
    if or_only and len(splits) == 1 and not ("train" in wanted and splits.keys() & SCORING_SPLITS):
        names = list(splits)
    if not names:
        raise InputError(f"{root} has no {wanted[0]!r} split; it has {', '.join(splits)}")
    dataset: Dataset = reader.read(splits[names[0]])
    if len({name.lower() for name in dataset.classes}) < len(dataset.classes):
        raise InputError(f"{root} has two classes of one name: {', '.join(dataset.classes)}")
    if dataset.dropped:
        if not any(len(sample.class_ids) for sample in dataset.samples):
            raise InputError(f"{root} has no usable label: {dataset.dropped[0]}")
        log.warning(
            "Dropped %d bad label(s):\n  %s",
            len(dataset.dropped),
            "\n  ".join(dataset.dropped[:100]),
        )
    return dataset


def _find_splits(root: Path) -> tuple[Any, dict[str, Any]]:
    if not root.exists():
        raise InputError(f"{root} does not exist")
    for reader in (visdrone, yolo, coco, voc):
        if splits := reader.find_splits(root):
            return reader, {_usual_name(name): split for name, split in splits.items()}
    raise InputError(f"{root} is not laid out as a VisDrone, HIT-UAV, YOLO, COCO or VOC data set")


def _usual_name(split: str) -> str:
    return _OTHER_NAMES.get(split.lower(), split.lower())
