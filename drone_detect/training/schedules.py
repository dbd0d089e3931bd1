"""Optimisers with their learning rates over a run: ours, and YOLOv7's."""

import math
from collections import defaultdict
from collections.abc import Collection
from typing import Any, Protocol

import torch
from torch import nn

from drone_detect.training.muon import Muon
from drone_detect.training.recipes import Recipe

_DECAY_FROM = 0.3  # of the budget
_NOMINAL_BATCH = 64


class Schedule(Protocol):
    optimisers: list[torch.optim.Optimizer]
    loss_scale: float
    max_gradient_norm: float

    def prepare(self, step: int, progress: float) -> int:
        """Set the rates, and return how many batches make one update."""

    def average_share(self, updates: int) -> float:
        """The share of the newest weights in their moving average."""


class MuonSchedule:
    """Muon on the kernels and AdamW on the rest. The rate is constant, then falls linearly."""

    loss_scale, max_gradient_norm = 1.0, 20.0

    def __init__(
        self,
        network: nn.Module,
        recipe: Recipe,
        pretrained: Collection[str],
        warm_up_steps: float,
        dtype: torch.dtype,
    ) -> None:
        self._recipe, self._warm_up_steps = recipe, warm_up_steps
        hidden = {
            conv.weight
            for conv in network.modules()
            if isinstance(conv, nn.Conv2d) and conv.bias is None
        }
        groups: dict[bool, dict[float, list[nn.Parameter]]] = {
            True: defaultdict(list),
            False: defaultdict(list),
        }
        for name, parameter in network.named_parameters():
            share = recipe.backbone_rate_share if name in pretrained else 1.0
            groups[parameter in hidden and parameter.shape[1] > 3][share].append(parameter)
        kernels, others = (
            [{"params": params, "share": share, "lr": 0.0} for share, params in by_share.items()]
            for by_share in groups.values()
        )
        self.optimisers = [
            Muon(kernels, recipe.weight_decay, dtype),
            torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, foreach=True),
        ]

    def prepare(self, step: int, progress: float) -> int:
        share = min(1, max(self._recipe.final_rate_share, (1 - progress) / (1 - _DECAY_FROM)))
        rate = self._recipe.learning_rate * share * min(1, (step + 1) / self._warm_up_steps)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * group["share"]
        return 1

    def average_share(self, updates: int) -> float:
        return max(0.001, 10 / (updates + 9))


class SgdSchedule:
    """Nesterov SGD on a cosine, with gradients summed over about 64 images."""

    max_gradient_norm = math.inf

    def __init__(
        self, network: nn.Module, recipe: Recipe, batch: int, warm_up_steps: float
    ) -> None:
        self._recipe, self._warm_up_steps, self.loss_scale = recipe, warm_up_steps, float(batch)
        self._batches = max(1, round(_NOMINAL_BATCH / batch))
        decay = recipe.weight_decay * batch * self._batches / _NOMINAL_BATCH
        kernels: dict[str, Any] = {"params": [], "weight_decay": decay, "first_rate": 0.0}
        biases: dict[str, Any] = {"params": [], "first_rate": 0.1}
        others: dict[str, Any] = {"params": [], "first_rate": 0.0}
        for name, parameter in network.named_parameters():
            (kernels if parameter.ndim == 4 else biases if name.endswith("bias") else others)[
                "params"
            ].append(parameter)
        self.optimisers: list[torch.optim.Optimizer] = [
            torch.optim.SGD(
                [kernels, biases, others], momentum=recipe.momentum, nesterov=True, foreach=True
            )
        ]

    def prepare(self, step: int, progress: float) -> int:
        recipe, warmth = self._recipe, min(1, step / self._warm_up_steps)
        share = (
            recipe.final_rate_share
            + (1 - recipe.final_rate_share) * (1 + math.cos(math.pi * progress)) / 2
        )
        for group in self.optimisers[0].param_groups:
            group["lr"] = group["first_rate"] + warmth * (
                recipe.learning_rate * share - group["first_rate"]
            )
            group["momentum"] = 0.8 + warmth * (recipe.momentum - 0.8)
        return round(1 + warmth * (self._batches - 1))

    def average_share(self, updates: int) -> float:
        return 1 - 0.9999 * (1 - math.exp(-updates / 2000))
