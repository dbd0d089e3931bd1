"""Several data sets joined for one run, with some flights set aside."""

import zlib
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from drone_detect.datasets import Dataset, Sample
from drone_detect.errors import InputError

_MOST_SET_ASIDE = 200


@dataclass(frozen=True)
class Corpus:
    classes: list[str]
    samples: list[Sample]
    labelled: np.ndarray  # (samples, classes) bool: whether the image's data set labels the class
    set_aside: Dataset  # flights of the first data set that are never trained on


def join(datasets: list[Dataset], set_aside_share: float) -> Corpus:
    """Join data sets by class name, whatever its case."""
    names: dict[str, str] = {}
    for dataset in datasets:
        for name in dataset.classes:
            names.setdefault(name.lower(), name)
    classes = list(names.values())
    flights = _flights_to_set_aside(datasets[0].samples, set_aside_share)
    set_aside = Dataset(classes, list(range(len(classes))))
    samples, labelled = [], []
    for dataset in datasets:
        ids = np.array([list(names).index(name.lower()) for name in dataset.classes], np.int64)
        for sample in dataset.samples:
            if dataset is datasets[0] and sample.flight in flights:
                set_aside.samples.append(sample)
            else:
                samples.append(replace(sample, class_ids=ids[sample.class_ids]))
                labelled.append(np.isin(np.arange(len(classes)), ids))
    if not any(len(sample.class_ids) for sample in samples):
        raise InputError("the training images hold no labelled object")
    return Corpus(classes, samples, np.array(labelled), set_aside)


def _flights_to_set_aside(samples: list[Sample], share: float) -> set[str]:
    """Several short flights, chosen by name alone, so that every run agrees on them."""
    wanted = min(round(len(samples) * share), _MOST_SET_ASIDE)
    lengths = Counter(sample.flight for sample in samples)
    chosen, room = set(), wanted
    for flight in sorted(lengths, key=lambda name: zlib.crc32(name.encode())):
        if lengths[flight] <= min(room, max(1, wanted // 3)):
            chosen.add(flight)
            room -= lengths[flight]
    return chosen
