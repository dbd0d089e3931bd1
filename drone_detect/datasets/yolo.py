"""YOLO: a `data.yaml` that names image folders, with `labels/` beside each `images/`."""

from pathlib import Path
from typing import Any

from drone_detect.datasets.dataset import Dataset
from drone_detect.errors import InputError
from drone_detect.files import read_yaml
from drone_detect.sources.images import image_size, list_images


def find_splits(root: Path) -> dict[str, tuple[Path, Any]]:
    """Each split's image folder, with the class names."""
    file = root if root.suffix.lower() in (".yaml", ".yml") else root / "data.yaml"
    if not file.is_file():
        return {}
    document = read_yaml(file)
    if not isinstance(document.get("names"), list | dict):
        raise InputError(f"{file} does not list its classes under 'names'")
    base = file.parent / str(document.get("path") or "")
    return {
        split: (base / str(document[split]), document["names"])
        for split in ("train", "val", "test")
        if document.get(split)
    }


def read(split: tuple[Path, Any]) -> Dataset:
    folder, names = split
    ordered = [names[key] for key in sorted(names)] if isinstance(names, dict) else names
    dataset = Dataset([str(name) for name in ordered], first_category=0)
    before, _, after = f"{folder.resolve().as_posix()}/".rpartition("/images/")
    label_folder = Path(before, "labels", after)
    if not label_folder.is_dir():
        raise InputError(f"{folder} has no matching labels folder")
    for image in list_images(folder):
        file = label_folder / f"{image.stem}.txt"
        image_width, image_height = image_size(image)
        # By the format's convention, an image with no label file is background.
        text = file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
        labels = []
        for number, line in enumerate(text.splitlines(), 1):
            if not line.strip():
                continue
            try:
                category, x, y, width, height = map(float, line.split())
                left, top = (x - width / 2) * image_width, (y - height / 2) * image_height
                box = [left, top, width * image_width, height * image_height]
                labels.append((f"{file}:{number}", int(category), box))
            except (ValueError, OverflowError):
                dataset.dropped.append(f"{file}:{number}: not 'class x y width height'")
        dataset.add(image, image.stem, labels)
    return dataset
