"""Weights from a YOLOv7 or YOLOv7-tiny `.pt` checkpoint, read without executing its pickle.

Such a file pickles whole modules. torch's restricted reader loads it here with an inert stand-in
for every class and function that it names.
"""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from drone_detect.errors import InputError
from drone_detect.networks.anchor_head import Prediction
from drone_detect.networks.blocks import ConvBlock
from drone_detect.networks.yolov7 import YoloV7

_TINY_CONVOLUTIONS = 55


class _Inert:
    state: Any = None

    def __init__(self, *_arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        self.state = state


def read_upstream(path: Path) -> tuple[str, YoloV7, list[str]]:
    """The network's name, the network, and its class names."""
    try:
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        stand_ins: list[Any] = [(type("Inert", (_Inert,), {}), name) for name in named]
        with torch.serialization.safe_globals(stand_ins):
            checkpoint = torch.load(path, "cpu", weights_only=True)
        return _convert((checkpoint.get("ema") or checkpoint["model"]).state)
    except (
        pickle.UnpicklingError,
        RuntimeError,
        ValueError,
        LookupError,
        AttributeError,
        TypeError,
    ) as error:
        raise InputError("not an unfused checkpoint of YOLOv7 or YOLOv7-tiny") from error


@torch.no_grad()
def _convert(model: dict[str, Any]) -> tuple[str, YoloV7, list[str]]:
    *body, head = (layer.state for layer in model["_modules"]["model"].state["_modules"].values())
    layers = [tensors for layer in body for tensors in _layers(layer)]
    tiny = len(layers) == 2 * _TINY_CONVOLUTIONS
    network = YoloV7(head["nc"], tiny, frozenset())
    blocks = [block for block in network.modules() if isinstance(block, ConvBlock)]
    for block, conv, norm in zip(blocks, layers[::2], layers[1::2], strict=True):
        block[0].load_state_dict(conv)
        block[1].load_state_dict(norm)
    stem: Any = blocks[0][0]
    stem.weight.copy_(stem.weight.flip(1))  # from RGB to BGR

    parts = {name: list(_layers(part.state)) for name, part in head["_modules"].items()}
    for level, ours in enumerate(
        layer for layer in network.modules() if isinstance(layer, Prediction)
    ):
        ours.conv.load_state_dict(parts["m"][level])
        # A checkpoint made for deployment has these two folded into the convolution.
        ours.shift.copy_(
            parts["ia"][level]["implicit"].flatten() if "ia" in parts else torch.tensor(0)
        )
        ours.scale.copy_(
            parts["im"][level]["implicit"].flatten() if "im" in parts else torch.tensor(1)
        )
    network.anchors_wh.copy_(head["_buffers"]["anchor_grid"].view(3, 3, 2))
    return "yolov7-tiny" if tiny else "yolov7", network, [str(name) for name in model["names"]]


def _layers(module: dict[str, Any]) -> Iterator[dict[str, Tensor]]:
    """The tensors of each layer that has any, in order."""
    if tensors := {
        name: value
        for name, value in (module["_parameters"] | module["_buffers"]).items()
        if value is not None
    }:
        yield tensors
    for child in module["_modules"].values():
        if child is not None:
            yield from _layers(child.state)
