"""The commands that score and compare models."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from drone_detect.cli.options import Thorough
from drone_detect.datasets import SCORING_SPLITS, Dataset, read_dataset
from drone_detect.detection.detector import Detector
from drone_detect.detection.modality import looks_thermal
from drone_detect.errors import InputError
from drone_detect.evaluation.degradations import CONDITIONS, PALETTES
from drone_detect.evaluation.predictions import (
    LOWEST_SCORE,
    check_suitability,
    predict,
    read_predictions,
)
from drone_detect.evaluation.protocols import MAX_BOXES, Protocol, score
from drone_detect.evaluation.scores import Scores
from drone_detect.sources.images import read_image

_Split = Annotated[str | None, typer.Option(help="By default val, holdout, test or the only one.")]
_FILE_THRESHOLD = 0.25  # for the confusion matrix of predictions that come with no model


def evaluate(
    data: Annotated[Path, typer.Argument(help="A VisDrone, HIT-UAV, YOLO, COCO or VOC data set.")],
    model: Annotated[
        str | None, typer.Option(help="rgb, rgb-large, thermal, auto or a model file.")
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="COCO results to score, in place of a model.")
    ] = None,
    split: _Split = None,
    protocol: Annotated[Protocol, typer.Option(help="The scoring rules.")] = "coco",
    max_boxes: Annotated[
        int | None, typer.Option(min=1, help="The cap on boxes; by default the protocol's.")
    ] = None,
    input_px: Annotated[
        int | None, typer.Option(help="The network's long side; by default the model's.")
    ] = None,
    thorough: Thorough = None,
    plots: Annotated[
        Path | None, typer.Option(help="A folder for precision-recall and confusion charts.")
    ] = None,
    degrade: Annotated[
        bool,
        typer.Option(
            "--degrade", help="Also score under fog, rain, low light, blur and compression."
        ),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a model, or a file of predictions, against labels."""
    if (model is None) == (predictions is None):
        raise InputError("give either --model or --predictions")
    if degrade and predictions:
        raise InputError("--degrade changes the pictures, so it needs --model")
    dataset, trained_on, threshold = _read_split(data, split), None, _FILE_THRESHOLD
    make = partial(Detector, input_px=input_px, thorough=thorough)
    if predictions:
        found = read_predictions(predictions, dataset)
    else:
        paper_rules = protocol == "yolo"
        most = max(max_boxes or 0, MAX_BOXES["yolo"] if paper_rules else 1000)
        detector = make(str(model), LOWEST_SCORE, max_boxes=most, paper_rules=paper_rules)
        trained_on, threshold = check_suitability(detector, dataset), detector.infos[0].threshold
        found = predict(detector, dataset)
    scores = score(dataset, found, protocol, max_boxes)
    result: dict[str, Any] = asdict(scores) | {"images_trained_on": trained_on}
    lines = [_table(scores, trained_on)]
    if degrade:
        result["degraded"], lines = {}, [*lines, f"{'':<20}{'mAP50':>9}{'kept':>9}"]
        thermal = looks_thermal(read_image(dataset.samples[0].path))
        for name, degradation in (CONDITIONS | PALETTES if thermal else CONDITIONS).items():
            map50 = score(
                dataset, predict(detector, dataset, degradation), protocol, max_boxes
            ).map50
            result["degraded"][name] = map50
            lines.append(f"{name:<20}{map50:9.2f}{map50 / (scores.map50 or 1):9.0%}")
    print(json.dumps(result) if as_json else "\n".join(lines))
    if plots:
        from drone_detect.evaluation.plots import plot_scores

        in_flight = predict(make(model), dataset) if model else found
        plot_scores(dataset, found, in_flight, threshold, plots)


def compare(
    models: Annotated[
        list[str], typer.Argument(help="Training folders, model files or shipped models.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the pictures.")],
    data: Annotated[
        Path | None, typer.Option(help="A data set to show each model's detections on.")
    ] = None,
    split: _Split = None,
) -> None:
    """Overlay the curves of training runs, and show models' detections side by side."""
    from drone_detect.evaluation.gallery import plot_detections
    from drone_detect.training.history import plot_curves
    from drone_detect.training.review import MODEL_FILE

    runs = [Path(name) for name in models if Path(name).is_dir()]
    if not (runs or data):
        raise InputError("give training folders for their curves, or --data for detections")
    out.mkdir(parents=True, exist_ok=True)
    if runs:
        plot_curves(runs, out / "curves.png")
        print(out / "curves.png")
    if data:
        detectors = {
            name: Detector(Path(name, MODEL_FILE) if Path(name) in runs else name)
            for name in models
        }
        plot_detections(_read_split(data, split), detectors, out / "detections.jpg")
        print(out / "detections.jpg")


def _read_split(data: Path, split: str | None) -> Dataset:
    return read_dataset(data, split) if split else read_dataset(data, *SCORING_SPLITS, or_only=True)


def _table(scores: Scores, trained_on: int | None) -> str:
    each = "image and class" if scores.protocol == "coco" else "image"
    lines = [
        f"{scores.protocol} protocol, {scores.images} images, {scores.max_boxes} boxes an {each}"
    ]
    if trained_on:
        lines.append(f"The model was trained on {trained_on} of these images.")
    rows = [
        ("all", scores.map50, scores.map50_95),
        *((name, ap50, scores.per_class_50_95[name]) for name, ap50 in scores.per_class.items()),
        *(
            (f"{size} objects", band["map50"], band["map50_95"])
            for size, band in scores.by_size.items()
        ),
    ]
    lines.append(f"{'':<20}{'AP50':>9}{'AP50:95':>9}")
    for name, *values in rows:
        lines.append(
            f"{name:<20}"
            + "".join(f"{'-':>9}" if value is None else f"{value:9.2f}" for value in values)
        )
    return "\n".join(lines)
