"""The settings of a training run."""

import logging
from dataclasses import dataclass, fields, replace
from pathlib import Path

from drone_detect.datasets import Dataset
from drone_detect.detection.modality import looks_thermal
from drone_detect.errors import InputError
from drone_detect.files import read_yaml
from drone_detect.sources.images import read_image

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    thermal: bool = False
    pretrained: bool = True  # start from the ImageNet backbone
    input_px: int = 960  # the long side of a frame in flight
    crop_px: int = 256
    batch: int = 12
    gpu_batch: int = 96
    learning_rate: float = 0.002
    backbone_rate_share: float = 0.5
    weight_decay: float = 0.03
    min_zoom: float = 0.65  # crops are zoomed from flying scale by a factor in this range
    max_zoom: float = 1.7
    near_object: float = 0.85  # the share of crops placed at an object
    paste: float = 0.4  # the share of crops that get objects of rare classes pasted in
    mixup: float = 0.1
    finish: float = 0.4  # the last share of the budget, spent on larger crops with nothing mixed in
    set_aside: float = 0.05  # the share of images kept back to choose the threshold

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kind = getattr(self, field.name), type(field.default)
            if type(value) not in (kind, int if kind is float else kind) or not value >= 0:
                raise InputError(f"recipe: {field.name} must be a {kind.__name__}, at least 0")
        if max(self.near_object, self.paste, self.mixup, self.finish, self.set_aside) > 1:
            raise InputError("recipe: a share must be from 0 to 1")
        if self.crop_px % 32 or self.crop_px < 64:
            raise InputError("recipe: crop_px must be a multiple of 32, at least 64")
        if min(self.input_px, self.batch, self.gpu_batch, self.min_zoom, self.max_zoom) <= 0:
            raise InputError("recipe: input_px, the batch sizes and the zooms must be above 0")


RECIPES = {
    "rgb": Recipe(),
    "thermal": Recipe(
        thermal=True, input_px=640, crop_px=224, min_zoom=0.7, max_zoom=1.6, paste=0.2
    ),
}


def recipe_for(dataset: Dataset) -> Recipe:
    """The recipe that suits most of a few pictures spread through the data set."""
    samples = dataset.samples[:: max(1, len(dataset.samples) // 9)]
    thermal = sum(bool(looks_thermal(read_image(sample.path))) for sample in samples)
    name = "thermal" if 2 * thermal > len(samples) else "rgb"
    log.info("Chose the %s recipe for these pictures", name)
    return RECIPES[name]


def load_recipe(name: str) -> Recipe:
    """A named recipe, or a YAML file of changes to the one that its `base` key names."""
    if name in RECIPES:
        return RECIPES[name]
    if not Path(name).is_file():
        raise InputError(f"the recipe {name!r} is neither {' nor '.join(RECIPES)} nor a YAML file")
    changes = read_yaml(Path(name))
    base = str(changes.pop("base", "rgb"))
    if base not in RECIPES:
        raise InputError(f"{name}: base must be {' or '.join(RECIPES)}, not {base!r}")
    if unknown := changes.keys() - {field.name for field in fields(Recipe)}:
        raise InputError(f"{name}: unknown key {unknown.pop()!r}")
    return replace(RECIPES[base], **changes)
