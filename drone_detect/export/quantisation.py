"""Post-training INT8 quantisation by NNCF."""

import logging
from collections.abc import Sequence

import numpy as np
import onnx

from drone_detect.datasets import Sample
from drone_detect.detection.model_info import ModelInfo
from drone_detect.detection.scaling import fit_to_network, network_scale
from drone_detect.sources.images import read_image
from drone_detect.telemetry import silence_telemetry

silence_telemetry()
import nncf  # noqa: E402
import onnxruntime  # noqa: E402

_PICTURES = 128


def quantise(model: onnx.ModelProto, samples: Sequence[Sample], info: ModelInfo) -> onnx.ModelProto:
    """Quantise the convolutions, with ranges measured on pictures spread through `samples`."""
    chosen = samples[:: max(1, len(samples) // _PICTURES)]

    def network_input(sample: Sample) -> dict[str, np.ndarray]:
        image = read_image(sample.path)
        canvas, _ = fit_to_network(
            image, network_scale(image.shape[1], image.shape[0], info.input_px)
        )
        return {model.graph.input[0].name: canvas[None]}

    nncf.set_log_level(logging.ERROR)
    quantised: onnx.ModelProto = nncf.quantize(
        model,
        nncf.Dataset(chosen, network_input),
        preset=nncf.QuantizationPreset.MIXED,
        subset_size=len(chosen),
        # The thorough kind is slow on large networks, and NNCF cannot do it on deformable ones.
        fast_bias_correction=info.network != "scout",
        ignored_scope=nncf.IgnoredScope(names=_position_nodes(model.graph)),
        # 7-bit weights: without VNNI, a processor's 8-bit products saturate.
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.ENABLE
        ),
    )
    _unsign_activations(quantised.graph)
    return quantised


class InFloats:
    """Rounds as INT8 does, but sums in floats, which no processor saturates."""

    name = "ONNX Runtime"

    def __init__(self, model: onnx.ModelProto, info: ModelInfo) -> None:
        options, self.info = onnxruntime.SessionOptions(), info
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def __call__(self, image_bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boxes, logits = self._session.run(None, {"image_bgr": image_bgr[None]})
        return boxes[0], logits[0]


def _unsign_activations(graph: onnx.GraphProto) -> None:
    """Store activations that have a zero point as uint8, which changes no value.

    OpenVINO computes a wrong result when it concatenates int8 ones.
    """
    zero_points = {node.input[2] for node in graph.node if node.op_type == "QuantizeLinear"}
    for tensor in (tensor for tensor in graph.initializer if tensor.name in zero_points):
        value = onnx.numpy_helper.to_array(tensor)
        if value.dtype == np.int8 and value.any():
            unsigned = np.asarray(value.astype(int) + 128, np.uint8)
            tensor.CopyFrom(onnx.numpy_helper.from_array(unsigned, tensor.name))
    del graph.value_info[:]  # they record the old types


def _position_nodes(graph: onnx.GraphProto) -> list[str]:
    """The nodes that work out boxes, or where a deformable layer samples: 8 bits cannot hold those.

    They are the ones whose results reach no convolution, except as a sampling grid.
    """
    features: set[str] = set()
    names = []
    for node in reversed(graph.node):
        if node.op_type == "Conv" or features.intersection(node.output):
            features.update(node.input[:1] if node.op_type == "GridSample" else node.input)
        else:
            names.append(node.name)
    return names
