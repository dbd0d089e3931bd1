"""Charts of labels and of scores."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from drone_detect.datasets import Dataset
from drone_detect.evaluation.confusion import confusion_matrix
from drone_detect.evaluation.predictions import Predicted
from drone_detect.evaluation.protocols import MAX_BOXES
from drone_detect.evaluation.ranking import curve, envelope
from drone_detect.evaluation.yolo import judge_yolo


def new_figure(rows: int, columns: int, size: tuple[float, float]) -> tuple[Figure, Any]:
    figure = Figure(size, dpi=110, layout="constrained")
    return figure, figure.subplots(rows, columns)


def as_text(name: str) -> str:
    """matplotlib would read dollars as mathematics, and hide a label that starts with `_`."""
    return " " * name.startswith("_") + name.replace("$", r"\$")


def plot_labels(dataset: Dataset, path: Path) -> None:
    boxes = np.concatenate([sample.boxes_xyxy for sample in dataset.samples])
    class_ids = np.concatenate([sample.class_ids for sample in dataset.samples])
    figure, ((classes, crowding), (sizes, centres)) = new_figure(2, 2, (11, 8))
    bars = classes.barh(
        list(map(as_text, dataset.classes)), np.bincount(class_ids, minlength=len(dataset.classes))
    )
    classes.bar_label(bars, padding=2)
    classes.margins(x=0.15)
    classes.invert_yaxis()
    classes.set(title=f"{len(boxes):,} objects in {len(dataset.samples):,} images")
    crowding.hist([len(sample.class_ids) for sample in dataset.samples], 40)
    crowding.set(title="Crowding", xlabel="objects in an image", ylabel="images")
    sizes.hexbin(
        *(boxes[:, 2:] - boxes[:, :2]).clip(1).T,
        gridsize=40,
        xscale="log",
        yscale="log",
        bins="log",
    )
    sizes.set(title="Sizes", xlabel="width (px)", ylabel="height (px)")
    centres.hexbin(*(boxes[:, :2] + boxes[:, 2:]).T / 2, gridsize=40, bins="log")
    centres.invert_yaxis()
    centres.set(title="Centres", xlabel="x (px)", ylabel="y (px)")
    figure.savefig(path)


def plot_scores(
    dataset: Dataset,
    predictions: list[Predicted],
    in_flight: list[Predicted],
    threshold: float,
    folder: Path,
) -> None:
    """Precision and recall of the scored predictions, and the confusion of those in flight."""
    folder.mkdir(parents=True, exist_ok=True)
    figure, axes = new_figure(1, 1, (9, 6))
    pooled = judge_yolo(dataset, predictions, MAX_BOXES["yolo"])
    for class_id, name in enumerate(dataset.classes):
        if points := curve(pooled, class_id):
            axes.plot(points[0], envelope(points[1]), label=as_text(name))
    axes.set(
        xlim=(0, 1),
        ylim=(0, 1.02),
        xlabel="recall",
        ylabel="precision",
        title="IoU 0.5, yolo protocol",
    )
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    figure.savefig(folder / "precision_recall.png")

    counts = confusion_matrix(dataset, in_flight, threshold)
    shares, names = counts / counts.sum(0).clip(1), [*map(as_text, dataset.classes), "background"]
    figure, axes = new_figure(1, 1, (9, 8))
    figure.colorbar(axes.imshow(shares, "Blues", vmin=0, vmax=1), label="share of the column")
    for row, column in np.argwhere(counts) if len(names) <= 25 else ():
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="true", ylabel="predicted", title=f"Score {threshold:.2f} or more, IoU 0.5")
    figure.savefig(folder / "confusion.png")
