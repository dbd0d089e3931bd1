"""A run's resumable state, as one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from drone_detect.errors import InputError
from drone_detect.files import write_atomically

CHECKPOINT_FILE = "checkpoint.safetensors"
_FORMAT_VERSION = 1


@dataclass
class RunState:
    recipe: dict[str, Any]
    classes: list[str]
    seed: int
    minutes: float | None  # the budget: one of these two
    epochs: float | None
    step: int = 0
    updates: int = 0
    spent_s: float = 0.0
    spent_epochs: float = 0.0
    trained_on: list[str] = field(default_factory=list)  # image fingerprints
    pretrained: list[str] = field(default_factory=list)  # the backbone tensors that were loaded
    history: list[dict[str, float]] = field(default_factory=list)
    best_fitness: float = 0.0
    teacher: str | None = None  # a shipped model, or a file

    @property
    def progress(self) -> float:
        if self.minutes is not None:
            return self.spent_s / 60 / self.minutes
        return round(self.spent_epochs / (self.epochs or 1), 9)


def save_checkpoint(path: Path, state: RunState, tensors: dict[str, Tensor]) -> None:
    metadata = {"version": str(_FORMAT_VERSION), "run": json.dumps(asdict(state))}
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def load_checkpoint(path: Path) -> tuple[RunState, dict[str, Tensor]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            version, run = file.metadata()["version"], file.metadata()["run"]
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a training checkpoint: {error}") from error
    if version != str(_FORMAT_VERSION):
        raise InputError(f"{path} has format version {version}; upgrade drone_detect to read it")
    return RunState(**json.loads(run)), safetensors.torch.load_file(path)
