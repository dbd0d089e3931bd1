"""HIT-UAV's `normal_json`: COCO-like, but with the keys `annotation` and `filename`."""

from collections import defaultdict
from pathlib import Path

from drone_detect.datasets.dataset import Dataset
from drone_detect.errors import InputError
from drone_detect.files import read_json


def find_splits(root: Path) -> dict[str, Path]:
    return {
        file.stem: file
        for folder in (root, root / "normal_json")
        for file in sorted(folder.glob("annotations/*.json"))
        if (folder / file.stem).is_dir()
    }


def read(file: Path) -> Dataset:
    document = read_json(file)
    try:
        categories = sorted(document["categories"], key=lambda category: category["id"])
        dataset = Dataset([category["name"] for category in categories], categories[0]["id"])
        labels = defaultdict(list)
        for index, label in enumerate(document["annotation"]):
            left, top, width, height = map(float, label["bbox"])
            labels[label["image_id"]].append(
                (f"{file}: annotation {index}", label["category_id"], [left, top, width, height])
            )
        for image in document["images"]:
            path = file.parent.parent / file.stem / image["filename"]
            # The name is daylight_height_angle_weather_serial.
            dataset.add(
                path, path.stem.rpartition("_")[0], labels[image["id"]], image_id=image["id"]
            )
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{file} is not a HIT-UAV annotation file: {error!r}") from error
    return dataset
