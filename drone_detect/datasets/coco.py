"""COCO JSON, as COCO, Roboflow and CVAT lay it out, and HIT-UAV's dialect of it.

HIT-UAV says `annotation` for `annotations` and `filename` for `file_name`.
"""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from drone_detect.datasets.dataset import Dataset, Label
from drone_detect.errors import InputError
from drone_detect.files import read_json

_FILES = (
    "annotations/*.json",
    "normal_json/annotations/*.json",
    "*/_annotations.coco.json",
    "_annotations.coco.json",
)
_NOT_BOXES = ("captions_", "person_keypoints_", "image_info_", "panoptic_", "stuff_")


def find_splits(root: Path) -> dict[str, Path]:
    files = (
        [root]
        if root.suffix.lower() == ".json"
        else [file for pattern in _FILES for file in sorted(root.glob(pattern))]
    )
    return {
        re.sub(r"\d{4}$", "", _split_folder(file)): file
        for file in files
        if not file.name.startswith(_NOT_BOXES)
    }


def read(file: Path) -> Dataset:
    document = read_json(file)
    try:
        categories = sorted(document["categories"], key=lambda category: category["id"])
        dataset = Dataset(
            [str(category["name"]) for category in categories],
            [category["id"] for category in categories],
        )
        hit_uav = "annotation" in document
        labels = _labels_by_image(
            document["annotation" if hit_uav else "annotations"], file, dataset
        )
        names = [image["filename" if hit_uav else "file_name"] for image in document["images"]]
        folder = _image_folder(file, names[0])
        for image, name in zip(document["images"], names, strict=True):
            # HIT-UAV's names are daylight_height_angle_weather_serial.
            flight = name.rpartition("_")[0] if hit_uav else None
            dataset.add(folder / name, labels.pop(image["id"], []), flight, image["id"])
    except (LookupError, TypeError) as error:
        raise InputError(f"{file} is not a COCO annotation file: {error!r}") from error
    dataset.dropped += [
        f"{label.place}: no such image" for orphans in labels.values() for label in orphans
    ]
    return dataset


def _labels_by_image(
    annotations: list[Any], file: Path, dataset: Dataset
) -> dict[object, list[Label]]:
    labels: dict[object, list[Label]] = defaultdict(list)
    for index, annotation in enumerate(annotations):
        place = f"{file}: annotation {index}"
        try:
            left, top, width, height = map(float, annotation["bbox"])
            label = Label(
                place,
                int(annotation["category_id"]),
                [left, top, width, height],
                bool(annotation.get("iscrowd")),
            )
            labels[annotation["image_id"]].append(label)
        except (KeyError, TypeError, ValueError, OverflowError):
            dataset.dropped.append(
                f"{place}: it needs image_id, category_id and a bbox of 4 numbers"
            )
    return labels


def _split_folder(file: Path) -> str:
    return (
        file.resolve().parent.name
        if file.name.startswith("_annotations")
        else file.stem.removeprefix("instances_")
    )


def _image_folder(file: Path, first_image: str) -> Path:
    root, split = file.resolve().parent.parent, _split_folder(file)
    folders = [
        root / split,
        root / "images" / split,
        root / "images",
        file.parent,
        file.parent / "images",
        root,
    ]
    for folder in folders:
        if (folder / first_image).is_file():
            return folder
    raise InputError(f"{file} names {first_image}, which is not in {root / split} or near it")
