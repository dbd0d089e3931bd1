"""YOLO: a `data.yaml` that names each split's images, with `labels/` beside each `images/`."""

from pathlib import Path
from typing import Any

import numpy as np

from drone_detect.datasets.dataset import Dataset, Label, numbered_lines
from drone_detect.errors import InputError
from drone_detect.files import read_yaml
from drone_detect.sources.images import image_size, list_images


def find_splits(root: Path) -> dict[str, tuple[Path, dict[str, Any], str]]:
    """Each split as the YAML file, its content and the split's key."""
    for file in (root, root / "data.yaml", root / "dataset.yaml"):
        if file.suffix.lower() in (".yaml", ".yml") and file.is_file():
            document = read_yaml(file)
            if not isinstance(document.get("names"), list | dict):
                raise InputError(f"{file} does not list its classes under 'names'")
            return {
                key: (file, document, key) for key in ("train", "val", "test") if document.get(key)
            }
    return {}


def read(split: tuple[Path, dict[str, Any], str]) -> Dataset:
    file, document, key = split
    names = (
        document["names"]
        if isinstance(document["names"], dict)
        else dict(enumerate(document["names"]))
    )
    if not all(str(number).isdigit() for number in names):
        raise InputError(f"{file}: the keys of 'names' must be class numbers")
    names = dict(sorted((int(number), str(name)) for number, name in names.items()))
    dataset = Dataset(list(names.values()), list(names))
    entries = document[key] if isinstance(document[key], list) else [document[key]]
    images = [
        image
        for entry in entries
        for image in _images(file, str(document.get("path") or ""), str(entry))
    ]
    label_files = [_label_file(image) for image in images]
    if not any(path.is_file() for path in label_files):
        raise InputError(f"{file}: no image of {key} has a label file, such as {label_files[0]}")
    for image, label_file in zip(images, label_files, strict=True):
        labels, size_wh = [], image_size(image)
        # By the format's convention, an image with no label file is background.
        for place, line in numbered_lines(label_file) if label_file.is_file() else ():
            try:
                labels.append(_label(place, line, size_wh))
            except (ValueError, OverflowError):
                dataset.dropped.append(f"{place}: not a class and a box or outline, from 0 to 1")
        dataset.add(image, labels)
    return dataset


def _images(file: Path, base: str, entry: str) -> list[Path]:
    """Roboflow writes `../train/images` for a folder beside the file, and `path` is often stale."""
    for place in (file.parent / base / entry, file.parent / entry.removeprefix("../")):
        if place.is_dir():
            return list_images(place, recursive=True)
        if place.is_file() and (
            listed := [place.parent / line.strip() for _, line in numbered_lines(place)]
        ):
            return listed
    raise InputError(f"{file} names {entry}, which is not a folder or a list of images")


def _label_file(image: Path) -> Path:
    before, found, after = image.absolute().as_posix().rpartition("/images/")
    return (Path(before, "labels", after) if found else image).with_suffix(".txt")


def _label(place: str, line: str, size_wh: tuple[int, int]) -> Label:
    category, *numbers = map(float, line.split())
    points = np.reshape(numbers, (-1, 2))
    if category % 1 or len(points) < 2 or not (abs(points - 0.5) < 0.55).all():
        raise ValueError(line)
    points = points * size_wh
    corner, size = (
        (points[0] - points[1] / 2, points[1])
        if len(points) == 2
        else (points.min(0), np.ptp(points, axis=0))
    )
    return Label(place, int(category), [*corner, *size])
