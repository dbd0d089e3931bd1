"""Post-training INT8 quantisation by NNCF."""

import logging
from collections.abc import Sequence

import numpy as np
import onnx

from drone_detect.datasets import Sample
from drone_detect.detection.scaling import fit_to_network
from drone_detect.sources.images import read_image
from drone_detect.telemetry import silence_telemetry

silence_telemetry()
import nncf  # noqa: E402

_PICTURES = 128


def quantise(model: onnx.ModelProto, samples: Sequence[Sample], input_px: int) -> onnx.ModelProto:
    """Quantise the convolutions, with ranges measured on pictures spread through `samples`."""
    chosen = samples[:: max(1, len(samples) // _PICTURES)]

    def network_input(sample: Sample) -> dict[str, np.ndarray]:
        return {
            model.graph.input[0].name: fit_to_network(read_image(sample.path), input_px)[0][None]
        }

    nncf.set_log_level(logging.ERROR)
    quantised: onnx.ModelProto = nncf.quantize(
        model,
        nncf.Dataset(chosen, network_input),
        preset=nncf.QuantizationPreset.PERFORMANCE,
        subset_size=len(chosen),
        ignored_scope=nncf.IgnoredScope(names=_decoding_nodes(model.graph)),
        # 7-bit weights: without VNNI, a processor's 8-bit products saturate.
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.ENABLE
        ),
    )
    return quantised


def _decoding_nodes(graph: onnx.GraphProto) -> list[str]:
    """The nodes that no convolution follows. They hold pixel positions, which 8 bits cannot."""
    feeds_convolution: set[str] = set()
    names = []
    for node in reversed(graph.node):
        if node.op_type == "Conv" or feeds_convolution.intersection(node.output):
            feeds_convolution.update(node.input)
        else:
            names.append(node.name)
    return names
