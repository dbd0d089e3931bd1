"""Pictures with their boxes, side by side."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from drone_detect.datasets import Dataset
from drone_detect.detection.detector import Detector
from drone_detect.evaluation.plots import as_text, new_figure
from drone_detect.evaluation.predictions import detect_classes
from drone_detect.sources.images import read_image

Panel = tuple[str, np.ndarray, np.ndarray, np.ndarray]  # title, BGR picture, xyxy boxes, class ids

_PICTURES, _PANEL_PX = 4, 960


def plot_panels(
    rows: Sequence[Sequence[Panel]], classes: list[str], panel_inches: float, path: Path
) -> None:
    height, width = rows[0][0][1].shape[:2]
    size = (
        panel_inches * len(rows[0]) + 1.8,
        (panel_inches * np.clip(height / width, 0.4, 1.5) + 0.3) * len(rows),
    )
    figure, grid = new_figure(len(rows), len(rows[0]), size)
    colours = colormaps["tab10"](np.arange(len(classes)) % 10)
    for axes, (title, picture, boxes, class_ids) in zip(
        np.ravel(grid), (panel for row in rows for panel in row), strict=True
    ):
        scale = min(1, _PANEL_PX / max(picture.shape))
        shown = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        axes.imshow(shown[..., ::-1], extent=(0, picture.shape[1], picture.shape[0], 0))
        corners = list(boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]])
        axes.add_collection(
            PolyCollection(corners, facecolors="none", edgecolors=colours[class_ids], linewidths=1)
        )
        axes.set(title=as_text(title), xticks=[], yticks=[])
    keys = [
        Patch(color=colour, label=as_text(name))
        for name, colour in zip(classes, colours, strict=True)
    ]
    figure.legend(handles=keys, loc="outside right upper")
    figure.savefig(path)


def plot_detections(dataset: Dataset, detectors: dict[str, Detector], path: Path) -> None:
    """A few pictures spread through the data set: their labels, and what each detector finds."""
    rows = []
    for sample in dataset.samples[:: max(1, len(dataset.samples) // _PICTURES)][:_PICTURES]:
        picture = read_image(sample.path)
        row: list[Panel] = [
            (f"labels: {len(sample.class_ids)}", picture, sample.boxes_xyxy, sample.class_ids)
        ]
        for name, detector in detectors.items():
            boxes, _, class_ids = detect_classes(detector, picture, dataset.classes)
            row.append((f"{name}: {len(boxes)}", picture, boxes, class_ids))
        rows.append(row)
    plot_panels(rows, dataset.classes, 7, path)
