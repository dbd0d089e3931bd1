"""The settings of a training run. docs/training.md describes each."""

import logging
import math
from dataclasses import dataclass, fields, replace
from pathlib import Path

from drone_detect.datasets import Dataset
from drone_detect.detection.modality import looks_thermal
from drone_detect.detection.model_info import MAX_INPUT_PX
from drone_detect.errors import InputError, naming
from drone_detect.files import read_yaml
from drone_detect.networks.catalogue import SCOUTS, parse_network
from drone_detect.sources.images import read_image

log = logging.getLogger(__name__)

_CHOICES = {
    "batches": ("crops", "mosaic"),
    "optimiser": ("muon", "sgd"),
    "box_loss": ("ciou", "giou", "diou", "eiou", "wiou"),
}
_SHARES = (
    "mixup",
    "near_object",
    "rare_classes",
    "paste",
    "recolour",
    "conditions",
    "finish",
    "mosaic",
    "flip",
    "label_smoothing",
    "set_aside",
    "momentum",
)
_POSITIVE = ("batch", "gpu_batch", "min_zoom", "max_zoom", "max_enlargement", "momentum")


@dataclass(frozen=True)
class Recipe:
    network: str = "scout"
    pretrained: bool = True
    input_px: int = 960
    epochs: float = 0.0

    batches: str = "crops"
    batch: int = 12
    gpu_batch: int = 96
    min_zoom: float = 0.65
    max_zoom: float = 1.7
    mixup: float = 0.1
    # Crops only.
    thermal: bool = False
    crop_px: int = 256
    max_enlargement: float = 4.0
    near_object: float = 0.85
    rare_classes: float = 0.5
    paste: float = 0.4
    recolour: float = 1.0
    conditions: float = 0.07
    finish: float = 0.4
    # Mosaics only.
    mosaic: float = 1.0
    translate: float = 0.1
    flip: float = 0.5
    hue: float = 0.015
    saturation: float = 0.7
    value: float = 0.4

    box_loss: str = "diou"
    label_smoothing: float = 0.0
    # Scouts only.
    box_weight: float = 5.0
    # Networks with anchors only.
    literal_loss: bool = False
    box_gain: float = 0.05
    objectness_gain: float = 1.0
    class_gain: float = 0.5

    optimiser: str = "muon"
    learning_rate: float = 0.002
    final_rate_share: float = 0.01
    backbone_rate_share: float = 0.5
    momentum: float = 0.937
    weight_decay: float = 0.03
    warm_up_steps: int = 150
    warm_up_epochs: float = 0.0
    freeze_epochs: float = 0.0

    set_aside: float = 0.05
    keep_best: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value, kind = field.name, getattr(self, field.name), type(field.default)
            if type(value) not in (kind, int if kind is float else kind):
                raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}")
            if name in _CHOICES and value not in _CHOICES[name]:
                raise InputError(
                    f"{name} must be one of {', '.join(_CHOICES[name])}, not {value!r}"
                )
            if kind is not str and not (0 <= value < math.inf and (value or name not in _POSITIVE)):
                raise InputError(f"{name} must be positive, not {value}")
            if name in _SHARES and value > 1:
                raise InputError(f"{name} must be from 0 to 1, not {value}")
            if name.endswith("_px") and (value % 32 or not 64 <= value <= MAX_INPUT_PX):
                raise InputError(f"{name} must be a multiple of 32, from 64 to {MAX_INPUT_PX}")
        if self.min_zoom > self.max_zoom:
            raise InputError("min_zoom is above max_zoom")
        if parse_network(self.network)[0] in SCOUTS and self.literal_loss:
            raise InputError("literal_loss needs a network with objectness, which scout lacks")


_TINY = Recipe(
    network="yolov7-tiny",
    input_px=640,
    epochs=250,
    batches="mosaic",
    batch=16,
    gpu_batch=16,
    min_zoom=0.5,
    max_zoom=1.6,
    mixup=0.05,
    box_loss="ciou",
    optimiser="sgd",
    learning_rate=0.01,
    final_rate_share=0.1,
    weight_decay=0.0005,
    warm_up_steps=1000,
    warm_up_epochs=3,
    set_aside=0,
    keep_best=True,
)
_FULL = replace(
    _TINY,
    network="yolov7",
    epochs=230,
    min_zoom=0.1,
    max_zoom=2.0,
    mixup=0.15,
    translate=0.2,
    objectness_gain=0.7,
    class_gain=0.3,
    freeze_epochs=10,
)
RECIPES = {
    "rgb": Recipe(),
    "rgb-large": Recipe(
        network="scout-large+class-branch",
        input_px=1440,
        crop_px=320,
        batch=7,
        gpu_batch=56,
        min_zoom=0.6,
        max_zoom=1.45,
        rare_classes=0.6,
        paste=0.3,
        mixup=0,
        recolour=0.6,
        finish=0.35,
        box_weight=8,
        learning_rate=0.0015,
        weight_decay=0.05,
    ),
    "thermal": Recipe(
        thermal=True, input_px=640, crop_px=224, min_zoom=0.7, max_zoom=1.6, paste=0.2
    ),
    "yolov7-tiny": _TINY,
    "pdwt-yolo": replace(_TINY, network="pdwt-yolo", box_loss="wiou"),
    "yolov7": _FULL,
    "yolov7-improved": replace(
        _FULL, network="yolov7-improved", box_loss="eiou", label_smoothing=0.2
    ),
}


def recipe_for(dataset: Dataset, network: str) -> Recipe:
    """The recipe that suits most of a few pictures spread through the data set."""
    samples = dataset.samples[:: max(1, len(dataset.samples) // 9)]
    thermal = sum(bool(looks_thermal(read_image(sample.path))) for sample in samples)
    colour = "rgb-large" if parse_network(network)[0] == "scout-large" else "rgb"
    name = "thermal" if 2 * thermal > len(samples) else colour
    log.info("Chose the %s recipe for these pictures", name)
    return replace(RECIPES[name], network=network)


def load_recipe(name: str) -> Recipe:
    """A named recipe, or a YAML file of changes to the one that its `base` key names."""
    if name in RECIPES:
        return RECIPES[name]
    if not Path(name).is_file():
        raise InputError(f"the recipe {name!r} is neither {', '.join(RECIPES)} nor a YAML file")
    changes = read_yaml(Path(name))
    with naming(name):
        base = str(changes.pop("base", "rgb"))
        if base not in RECIPES:
            raise InputError(f"base must be one of {', '.join(RECIPES)}, not {base!r}")
        if unknown := changes.keys() - {field.name for field in fields(Recipe)}:
            raise InputError(f"unknown key {unknown.pop()!r}")
        return replace(RECIPES[base], **changes)
