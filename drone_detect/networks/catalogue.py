"""Networks by name. Switches follow a name with `+`, as in `yolov7+mish+da`."""

from typing import NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from drone_detect.errors import InputError
from drone_detect.networks.blocks import fused
from drone_detect.networks.network import Network
from drone_detect.networks.scout import SCOUT_SWITCHES, Scout, ScoutLarge
from drone_detect.networks.yolov7 import FULL_SWITCHES, TINY_SWITCHES, YoloV7

NETWORKS = {
    "scout": "scout",
    "scout-large": "scout-large",
    "yolov7-tiny": "yolov7-tiny",
    "pdwt-yolo": "yolov7-tiny+silu+strided+p2+decoupled",
    "yolov7": "yolov7",
    "yolov7-improved": "yolov7+mish+da+dc+dsc",
}
SCOUTS = {"scout": Scout, "scout-large": ScoutLarge}
_SWITCHES = dict.fromkeys(SCOUTS, SCOUT_SWITCHES) | {
    "yolov7-tiny": TINY_SWITCHES,
    "yolov7": FULL_SWITCHES,
}


class Cost(NamedTuple):
    name: str
    parameters: int
    gflops: float


def parse_network(name: str) -> tuple[str, frozenset[str]]:
    """The base network and its switches."""
    first, *added = name.split("+")
    if first not in NETWORKS:
        raise InputError(f"unknown network {first!r}; there are {', '.join(NETWORKS)}")
    base, *switches = NETWORKS[first].split("+") + added
    if unknown := set(switches) - set(_SWITCHES[base]):
        raise InputError(
            f"{base} has no switch {unknown.pop()!r}; it has {', '.join(_SWITCHES[base]) or 'none'}"
        )
    return base, frozenset(switches)


def build_network(name: str, classes: int) -> Network:
    base, switches = parse_network(name)
    if base in SCOUTS:
        return SCOUTS[base](classes, switches)
    return YoloV7(classes, base == "yolov7-tiny", switches)


def cost_of(name: str, classes: int = 10) -> Cost:
    """Fused, at 640x640. GFLOPs are twice the convolutions' multiply-adds."""
    with torch.device("meta"):
        network = fused(build_network(name, classes))
        with FlopCounterMode(display=False) as counter:
            network(torch.empty(1, 640, 640, 3, dtype=torch.uint8))
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return Cost(name, parameters, round(counter.get_total_flops() / 1e9, 2))
