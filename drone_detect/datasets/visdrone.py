"""VisDrone-DET: `images/` beside `annotations/`, one text file an image."""

import csv
from pathlib import Path

from drone_detect.datasets.dataset import Dataset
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
_IGNORED_REGION, _OTHERS = 0, 11


def find_splits(root: Path) -> dict[str, Path]:
    """The split folders at or below `root`; `VisDrone2019-DET-val` is named `val`."""
    return {
        folder.resolve().name.split("-DET-")[-1]: folder
        for folder in (root, *sorted(root.glob("*")))
        if (folder / "images").is_dir() and any((folder / "annotations").glob("*.txt"))
    }


def read(folder: Path) -> Dataset:
    dataset = Dataset(CLASSES, first_category=1)
    for image in list_images(folder / "images"):
        file = folder / "annotations" / f"{image.stem}.txt"
        if not file.is_file():
            raise InputError(f"{image} has no label file {file}")
        labels, ignored = [], []
        lines = file.read_text("utf-8-sig", errors="replace").splitlines()
        for number, row in enumerate(csv.reader(lines), 1):
            if not "".join(row).strip():
                continue
            try:
                left, top, width, height, counts, category = map(float, row[:6])
                if counts == 0 or int(category) in (_IGNORED_REGION, _OTHERS):
                    ignored.append([left, top, width, height])
                else:
                    labels.append((f"{file}:{number}", int(category), [left, top, width, height]))
            except (ValueError, OverflowError):
                dataset.dropped.append(f"{file}:{number}: not left,top,width,height,score,category")
        dataset.add(image, image.stem.split("_")[0], labels, ignored)
    return dataset
