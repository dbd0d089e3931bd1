"""A trained network as an ONNX file that takes any picture size.

FP16 is for GPUs, so its graph takes whole frames.
"""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import onnx
import torch
from torch import Tensor, nn
from torch.export import Dim

from drone_detect.datasets import Sample
from drone_detect.detection.scaling import STRIDE_PX
from drone_detect.detection.torch_backend import TorchBackend
from drone_detect.errors import InputError, naming
from drone_detect.files import write_atomically
from drone_detect.networks.blocks import fused
from drone_detect.networks.storage import describe, load_network
from drone_detect.networks.whole_frame import WholeFrame

Precision = Literal["fp32", "fp16", "int8"]


def export_onnx(
    weights: Path, out: Path, precision: Precision, calibration: Sequence[Sample] = ()
) -> None:
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out}: the exported file must end in .onnx")
    if precision == "int8" and not calibration:
        raise InputError("INT8 needs training pictures to calibrate on; give --data")
    with naming(weights):
        network, info, _ = load_network(weights)
    picture = torch.zeros(1, 96, 128, 3, dtype=torch.uint8)
    sides = {1: STRIDE_PX * Dim("rows"), 2: STRIDE_PX * Dim("columns")}
    if precision == "fp16":
        inputs = {
            "frame_bgr": (picture, {1: Dim("height"), 2: Dim("width")}),
            "grid": (torch.zeros(1, 160, 192, 2), sides),
        }
        model = _trace(WholeFrame(fused(network).half()), inputs, ["best_cells", "every_cell"])
    else:
        model = _trace(fused(network), {"image_bgr": (picture, sides)}, ["boxes_xyxy", "logits"])
    if precision == "int8":
        from drone_detect.export.quantisation import InFloats, quantise

        model = quantise(model, calibration, info)
        metadata = describe(InFloats(model, info))
    else:
        metadata = describe(TorchBackend(network, info, "cpu"))
    onnx.helper.set_model_props(model, metadata)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, model.SerializeToString())


def _trace(
    network: nn.Module, inputs: dict[str, tuple[Tensor, dict[int, Any]]], outputs: list[str]
) -> onnx.ModelProto:
    """Each input has an example, and the axes whose length may change."""
    examples, axes = zip(*inputs.values(), strict=True)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch's notes to its own developers
        program = torch.onnx.export(
            network.eval(),
            examples,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=axes,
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
