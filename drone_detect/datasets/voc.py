"""Pascal VOC: `Annotations/` beside `JPEGImages/`, or each split a folder of images and XML."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from drone_detect.datasets.dataset import Dataset, Label, numbered_lines
from drone_detect.errors import InputError
from drone_detect.sources.images import list_images


class Split(NamedTuple):
    images: Path
    annotations: Path
    listing: Path | None  # the file that names the split's images, if it is not all of them
    classes_from: list[Path]  # every split's folder, so that all splits number the classes alike


def find_splits(root: Path) -> dict[str, Split]:
    images, annotations = root / "JPEGImages", root / "Annotations"
    if images.is_dir() and annotations.is_dir():
        listings = [
            file for file in sorted(root.glob("ImageSets/Main/*.txt")) if "_" not in file.stem
        ]
        if not listings:
            return {"all": Split(images, annotations, None, [annotations])}
        return {file.stem: Split(images, annotations, file, [annotations]) for file in listings}
    folders = [
        folder
        for folder in (root, *sorted(root.glob("*")))
        if any(folder.glob("*.xml")) and any(folder.glob("*.[jJpP]*[gG]"))
    ]
    return {folder.resolve().name: Split(folder, folder, None, folders) for folder in folders}


def read(split: Split) -> Dataset:
    objects = {
        file: _objects(file) for folder in split.classes_from for file in folder.glob("*.xml")
    }
    classes = sorted({name for found in objects.values() for name, _ in found} - {""})
    dataset = Dataset(classes, list(range(1, len(classes) + 1)))
    images = {path.stem: path for path in list_images(split.images)}
    stems = (
        [line.strip() for _, line in numbered_lines(split.listing)]
        if split.listing
        else list(images)
    )
    for stem in stems:
        file = split.annotations / f"{stem}.xml"
        if stem not in images or file not in objects:
            raise InputError(f"{stem} needs an image in {split.images}, and {file}")
        labels = []
        for number, (name, element) in enumerate(objects[file], 1):
            place = f"{file}: object {number}"
            try:
                left, top, right, bottom = (
                    float(element.findtext(f"bndbox/{side}", ""))
                    for side in ("xmin", "ymin", "xmax", "ymax")
                )
                # VOC counts pixels from 1, and includes both ends.
                box = [left - 1, top - 1, right - left + 1, bottom - top + 1]
                labels.append(
                    Label(
                        place,
                        classes.index(name) + 1,
                        box,
                        element.findtext("difficult", "").strip() == "1",
                    )
                )
            except ValueError:
                dataset.dropped.append(f"{place}: it needs a name, and a bndbox of 4 numbers")
        dataset.add(images[stem], labels)
    return dataset


def _objects(file: Path) -> list[tuple[str, ElementTree.Element]]:
    try:
        found = ElementTree.parse(file).findall("object")
    except ElementTree.ParseError as error:
        raise InputError(f"{file}: not valid XML: {error}") from error
    return [(element.findtext("name", "").strip(), element) for element in found]
