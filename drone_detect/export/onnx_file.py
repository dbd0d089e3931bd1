"""A trained network as an ONNX file that takes any picture size."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import onnx
import torch
from torch import nn

from drone_detect.datasets import Sample
from drone_detect.detection.model_info import METADATA_KEY
from drone_detect.detection.scaling import STRIDE_PX
from drone_detect.errors import InputError, naming
from drone_detect.files import write_atomically
from drone_detect.networks.blocks import fused
from drone_detect.networks.storage import load_network

Precision = Literal["fp32", "fp16", "int8"]


def export_onnx(
    weights: Path, out: Path, precision: Precision, calibration: Sequence[Sample] = ()
) -> None:
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out}: the exported file must end in .onnx")
    if precision == "int8" and not calibration:
        raise InputError("INT8 needs training pictures to calibrate on; give --data")
    with naming(weights):
        network, info = load_network(weights)
    model = _trace(fused(network).to(torch.float16 if precision == "fp16" else torch.float32))
    if precision == "int8":
        from drone_detect.export.quantisation import quantise

        model = quantise(model, calibration, info)
    onnx.helper.set_model_props(model, {METADATA_KEY: info.to_json()})
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, model.SerializeToString())


def _trace(network: nn.Module) -> onnx.ModelProto:
    sides = {
        axis: STRIDE_PX * torch.export.Dim(name) for axis, name in ((1, "rows"), (2, "columns"))
    }
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch's notes to its own developers
        program = torch.onnx.export(
            network,
            (torch.zeros(1, 96, 128, 3, dtype=torch.uint8),),
            input_names=["image_bgr"],
            output_names=["boxes_xyxy", "logits"],
            dynamic_shapes=(sides,),
            # From opset 20, GridSample says "linear", which TensorRT silently reads as "nearest".
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    # These hold stack traces, with the paths of the exporting machine.
    for part in (
        graph,
        *graph.node,
        *graph.value_info,
        *graph.initializer,
        *graph.input,
        *graph.output,
    ):
        del part.metadata_props[:]
    return model
