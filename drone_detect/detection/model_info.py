"""What a model file says about itself. ONNX and safetensors files carry the same JSON."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from drone_detect.detection.groups import number_groups
from drone_detect.errors import InputError

METADATA_KEY = "drone_detect"
FORMAT_VERSION = 1
MAX_INPUT_PX = 4096


@dataclass(frozen=True)
class ModelInfo:
    network: str
    classes: list[str]
    groups: list[str | None]  # one for each class
    input_px: int  # the long side at which the network sees an ordinary frame
    threshold: float
    trained_on: list[str]  # the `fingerprint` of each training image

    def __post_init__(self) -> None:
        if not 0 < len(self.classes) == len(self.groups):
            raise ValueError("classes and groups do not match")
        if not (32 <= self.input_px <= MAX_INPUT_PX and 0 < self.threshold < 1):
            raise ValueError("input_px or threshold is out of range")

    @cached_property
    def group_ids(self) -> np.ndarray:
        return number_groups(self.groups)

    def to_json(self) -> str:
        return json.dumps({"version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | None) -> "ModelInfo":
        if text is None:
            raise InputError("not a model that drone-detect trained or exported")
        try:
            fields = json.loads(text)
            version = fields.pop("version")
            if version == FORMAT_VERSION:
                return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"the model's description is damaged: {error}") from error
        raise InputError(f"the model has format version {version}; upgrade drone_detect to read it")


def fingerprint(image: Path) -> str:
    return hashlib.sha256(image.read_bytes()).hexdigest()[:12]
