"""The weights that a new run starts from."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from drone_detect.detection.backends import find_model
from drone_detect.errors import InputError, naming
from drone_detect.networks.imagenet import load_imagenet
from drone_detect.networks.network import Network
from drone_detect.networks.scout import AnchorFree
from drone_detect.networks.storage import load_network
from drone_detect.networks.upstream import read_upstream
from drone_detect.networks.yolov7 import YoloV7
from drone_detect.training.anchors import fit_anchors
from drone_detect.training.checkpoint import RunState
from drone_detect.training.store import Store

log = logging.getLogger(__name__)


class Source(NamedTuple):
    name: str  # of the network
    network: Network
    classes: list[str]
    trained_on: list[str]

    def places_of(self, classes: list[str]) -> list[int | None]:
        """Where each of these stands among its own, whatever the case."""
        known = {name.lower(): place for place, name in enumerate(self.classes)}
        return [known.get(name.lower()) for name in classes]


def read_source(weights: str) -> Source:
    """A shipped model, a .safetensors file of ours, or YOLOv7's own .pt checkpoint."""
    if weights.lower().endswith(".pt"):
        with naming(weights):
            return Source(*read_upstream(Path(weights)), [])
    path = find_model(weights, ".safetensors")
    with naming(path):
        network, info, _ = load_network(path)
    return Source(info.network, network, info.classes, info.trained_on)


def start(network: Network, source: Source | None, store: Store, state: RunState) -> None:
    """Load the starting weights, fit the anchors, and note in `state` what was loaded."""
    loaded: set[str] = set()
    if source:
        loaded = network.take_over(source.network, source.places_of(state.classes))
        share = sum(
            tensor.numel() for name, tensor in network.named_parameters() if name in loaded
        ) / sum(tensor.numel() for tensor in network.parameters())
        if share < 0.3:
            raise InputError(
                f"these weights are of {source.name}, and do not fit {state.recipe['network']}"
            )
        log.info("%.0f%% of the weights come from the %s given", 100 * share, source.name)
        state.trained_on = source.trained_on
    elif isinstance(network, AnchorFree) and state.recipe["pretrained"]:
        load_imagenet(network.backbone, network.imagenet_weights)
        loaded = set(network.state_dict())
    state.pretrained = sorted(name for name in loaded if name.startswith("backbone"))

    if isinstance(network, YoloV7):
        boxes = np.concatenate(
            [
                sample.boxes_xyxy * scale
                for sample, scale in zip(store.corpus.samples, store.scales, strict=True)
            ]
        )
        fitted = torch.tensor(
            fit_anchors(boxes[:, 2:] - boxes[:, :2], network.anchors_wh.numpy(), state.seed)
        )
        if not fitted.float().equal(network.anchors_wh):
            log.info("Refitted the anchors: %s", fitted.round().int().tolist())
        network.anchors_wh.copy_(fitted)
