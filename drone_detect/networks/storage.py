"""Trained networks as safetensors files, which load without executing anything."""

from pathlib import Path

import safetensors
import safetensors.torch
from torch import nn

from drone_detect.detection.model_info import METADATA_KEY, ModelInfo
from drone_detect.errors import InputError
from drone_detect.files import write_atomically
from drone_detect.networks.catalogue import build_network
from drone_detect.networks.network import Network


def save_network(path: Path, network: nn.Module, info: ModelInfo) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    write_atomically(path, safetensors.torch.save(tensors, {METADATA_KEY: info.to_json()}))


def load_network(path: Path) -> tuple[Network, ModelInfo]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            info = ModelInfo.from_json((file.metadata() or {}).get(METADATA_KEY))
        network = build_network(info.network, len(info.classes))
        network.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise InputError(f"the weights are damaged: {error}") from error
    return network.eval(), info
