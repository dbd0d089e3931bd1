"""Data sets, read as their publishers lay them out."""

import logging
from pathlib import Path

from drone_detect.datasets import hit_uav, visdrone, yolo
from drone_detect.datasets.dataset import Dataset, Sample
from drone_detect.errors import InputError

__all__ = ["SCORING_SPLITS", "Dataset", "Sample", "read_dataset"]

SCORING_SPLITS = ("val", "holdout", "test", "test-dev")

log = logging.getLogger(__name__)


def read_dataset(root: Path, *wanted: str, or_only: bool = False) -> Dataset:
    """Read the first of the `wanted` splits that `root` holds.

    With `or_only`, a data set of a single split is read whatever that split is called, unless
    training data is wanted and its name says that it is for scoring.
    """
    if not root.exists():
        raise InputError(f"{root} does not exist")
    for reader in (visdrone, hit_uav, yolo):
        if splits := reader.find_splits(root):
            break
    else:
        raise InputError(f"{root} is not laid out as a VisDrone, HIT-UAV or YOLO data set")
    names = [name for name in wanted if name in splits]
    if or_only and len(splits) == 1 and not ("train" in wanted and splits.keys() & SCORING_SPLITS):
        names = list(splits)
    if not names:
        raise InputError(f"{root} has no {wanted[0]!r} split; it has {', '.join(splits)}")
    dataset: Dataset = reader.read(splits[names[0]])
    if dataset.dropped:
        first = "; ".join(dataset.dropped[:3])
        if not any(len(sample.class_ids) for sample in dataset.samples):
            raise InputError(f"{root} has no usable label: {first}")
        log.warning("Dropped %d bad label(s), among them %s", len(dataset.dropped), first)
    return dataset
