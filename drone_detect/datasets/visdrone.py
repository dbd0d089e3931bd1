"""VisDrone-DET: `images/` beside `annotations/`, one text file an image."""

import csv
from pathlib import Path

from drone_detect.datasets.dataset import REGION, UNKNOWN_OBJECT, Dataset, Label, numbered_lines
from drone_detect.errors import InputError
from drone_detect.sources.images import list_images

CLASSES = [
    "pedestrian",
    "people",
    "bicycle",
    "car",
    "van",
    "truck",
    "tricycle",
    "awning-tricycle",
    "bus",
    "motor",
]
_NOT_CLASSES = {0: REGION, 11: UNKNOWN_OBJECT}


def find_splits(root: Path) -> dict[str, Path]:
    """The split folders at or below `root`; `VisDrone2019-DET-val` is named `val`."""
    return {
        folder.resolve().name.split("-DET-")[-1]: folder
        for folder in (root, *sorted(root.glob("*")), *sorted(root.glob("VisDrone*/VisDrone*")))
        if (folder / "images").is_dir() and any((folder / "annotations").glob("*.txt"))
    }


def read(folder: Path) -> Dataset:
    dataset = Dataset(CLASSES, list(range(1, 11)))
    for image in list_images(folder / "images"):
        file = folder / "annotations" / f"{image.stem}.txt"
        if not file.is_file():
            raise InputError(f"{image} has no label file {file}")
        labels = []
        for place, line in numbered_lines(file):
            try:
                left, top, width, height, counts, number = map(float, next(csv.reader([line]))[:6])
                category = _NOT_CLASSES.get(int(number), int(number))
                labels.append(
                    Label(
                        place,
                        category,
                        [left, top, width, height],
                        counts == 0 or number in _NOT_CLASSES,
                    )
                )
            except (ValueError, OverflowError, csv.Error):
                dataset.dropped.append(f"{place}: not left,top,width,height,score,category")
        dataset.add(image, labels, flight=image.stem.split("_")[0])
    return dataset
