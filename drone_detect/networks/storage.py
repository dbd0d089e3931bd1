"""Trained networks as safetensors files, which load without executing anything."""

from pathlib import Path
from typing import NamedTuple

import safetensors
import safetensors.torch
from torch import nn

from drone_detect.detection.model import Backend, ResizedModel
from drone_detect.detection.model_info import METADATA_KEY, ModelInfo
from drone_detect.detection.self_check import REFERENCE_KEY, make_reference
from drone_detect.detection.torch_backend import TorchBackend
from drone_detect.errors import InputError
from drone_detect.files import write_atomically
from drone_detect.networks.catalogue import build_network
from drone_detect.networks.network import Network


class Stored(NamedTuple):
    network: Network
    info: ModelInfo
    metadata: dict[str, str]


def describe(backend: Backend) -> dict[str, str]:
    """A model file's metadata, with the result that `backend` gives as its reference."""
    reference = make_reference(ResizedModel(backend))
    return {METADATA_KEY: backend.info.to_json(), REFERENCE_KEY: reference}


def save_network(path: Path, network: nn.Module, info: ModelInfo) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    metadata = describe(TorchBackend(network, info, "cpu"))
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def load_network(path: Path) -> Stored:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        info = ModelInfo.from_json(metadata.get(METADATA_KEY))
        network = build_network(info.network, len(info.classes))
        network.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise InputError(f"the weights are damaged: {error}") from error
    return Stored(network.eval(), info, metadata)
