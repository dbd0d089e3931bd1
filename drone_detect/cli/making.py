"""The commands that make models."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Literal

import typer


def train(
    data: Annotated[
        list[Path],
        typer.Argument(help="One or more VisDrone, HIT-UAV, YOLO, COCO or VOC data sets."),
    ],
    out: Annotated[Path, typer.Option(help="The folder for the checkpoint, model and pictures.")],
    recipe: Annotated[
        str | None, typer.Option(help="rgb, rgb-large, thermal, a paper's network, or a YAML file.")
    ] = None,
    network: Annotated[
        str | None, typer.Option(help="In place of the recipe's, such as yolov7+da+dc.")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help="The budget; by default the recipe's.")
    ] = None,
    epochs: Annotated[
        float | None, typer.Option(help="The budget, in passes over the data.")
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(help="Start from a shipped model, a .safetensors file or YOLOv7's .pt."),
    ] = None,
    teacher: Annotated[
        str | None,
        typer.Option(help="Also learn from a larger scout: rgb-large, or a .safetensors file."),
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="0 by default.")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the checkpoint in the folder.")
    ] = False,
) -> None:
    """Train a model, on a CUDA GPU if there is one."""
    from drone_detect.training import run
    from drone_detect.training.plan import Plan

    plan = Plan(recipe, network, minutes, epochs, weights, seed, resume, teacher)
    if model := run.train(data, out, plan):
        print(model)


def export(
    weights: Annotated[str, typer.Argument(help="A .safetensors file, or a shipped model.")],
    out: Annotated[Path, typer.Option(help="The .onnx file to write.")],
    precision: Annotated[
        Literal["fp32", "fp16", "int8"] | None,
        typer.Option(help="By default int8 with --data, else fp32."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="A data set whose training split calibrates INT8.")
    ] = None,
) -> None:
    """Write a model as ONNX, which needs no torch: int8 or fp32 for a CPU, fp16 for TensorRT."""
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


def models(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Networks, with any switches; by default the named ones."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """List the networks with their costs: fused, at 640x640, with 10 classes."""
    from drone_detect.networks.catalogue import NETWORKS, cost_of

    costs = [cost_of(name) for name in names or NETWORKS]
    if as_json:
        print(json.dumps([cost._asdict() for cost in costs]))
        return
    for cost in costs:
        print(f"{cost.name:<20} {cost.parameters:>11,} parameters {cost.gflops:7.1f} GFLOPs")
