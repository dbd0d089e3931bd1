"""The commands that make and score models."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from drone_detect.errors import InputError


def train(
    data: Annotated[
        list[Path], typer.Argument(help="One or more VisDrone, HIT-UAV or YOLO data sets.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the checkpoint and the model.")],
    recipe: Annotated[
        str | None,
        typer.Option(help="rgb, thermal or a YAML file; by default, chosen from the pictures."),
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="The budget; 60 by default.")] = None,
    epochs: Annotated[
        float | None, typer.Option(help="The budget, in passes over the data.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(help="Start from rgb, thermal or a .safetensors model.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="0 by default.")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the checkpoint in the folder.")
    ] = False,
) -> None:
    """Train a model, on a CUDA GPU if there is one."""
    from drone_detect.training import run

    print(
        run.train(
            data,
            out,
            recipe=recipe,
            minutes=minutes,
            epochs=epochs,
            weights=weights,
            seed=seed,
            resume=resume,
        )
    )


def evaluate(
    data: Annotated[Path, typer.Argument(help="A VisDrone, HIT-UAV or YOLO data set.")],
    model: Annotated[str | None, typer.Option(help="rgb, thermal, auto or a model file.")] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="COCO results to score, in place of a model.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="By default val, holdout, test or the only one.")
    ] = None,
    protocol: Annotated[Literal["coco"], typer.Option(help="The scoring rules.")] = "coco",
    max_boxes: Annotated[
        int, typer.Option(min=1, help="Boxes scored for each image and class.")
    ] = 500,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a model, or a file of predictions, against labels."""
    from drone_detect.datasets import SCORING_SPLITS, read_dataset
    from drone_detect.detection.detector import Detector
    from drone_detect.evaluation.coco import score_coco
    from drone_detect.evaluation.predictions import LOWEST_SCORE, predict, read_predictions

    if (model is None) == (predictions is None):
        raise InputError("give either --model or --predictions")
    dataset = (
        read_dataset(data, split) if split else read_dataset(data, *SCORING_SPLITS, or_only=True)
    )
    if predictions:
        found = read_predictions(predictions, dataset)
    else:
        found = predict(Detector(str(model), LOWEST_SCORE), dataset)
    scores = score_coco(dataset, found, max_boxes)
    if as_json:
        print(json.dumps(asdict(scores)))
        return
    print(f"{protocol} protocol, {scores.images} images, {max_boxes} boxes an image and class")
    print(f"mAP50 {scores.map50:.2f}   mAP50:95 {scores.map50_95:.2f}")
    for name, ap50 in scores.per_class.items():
        print(f"  {name:<20}", "no labels" if ap50 is None else f"AP50 {ap50:6.2f}")


def export(
    weights: Annotated[str, typer.Argument(help="A .safetensors model, rgb or thermal.")],
    out: Annotated[Path, typer.Option(help="The .onnx file to write.")],
    precision: Annotated[
        Literal["fp32", "fp16", "int8"] | None,
        typer.Option(help="By default int8 with --data, else fp32."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="A data set whose training split calibrates INT8.")
    ] = None,
) -> None:
    """Write a model as ONNX, which runs on the CPU with no torch."""
    from drone_detect.datasets import read_dataset
    from drone_detect.detection.backends import find_model
    from drone_detect.export.onnx_file import export_onnx

    calibration = read_dataset(data, "train", or_only=True).samples if data else []
    with redirect_stdout(sys.stderr):  # NNCF's progress bars
        export_onnx(
            find_model(weights, ".safetensors"),
            out,
            precision or ("int8" if data else "fp32"),
            calibration,
        )
    print(out)
