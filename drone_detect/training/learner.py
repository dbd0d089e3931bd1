"""A network with its optimisers and moving average: one step, and the state to resume from."""

import copy
from collections import defaultdict

import torch
from torch import Tensor

from drone_detect.networks.scout import Scout
from drone_detect.training.crops import Batch
from drone_detect.training.loss import detection_loss
from drone_detect.training.optimisers import make_optimisers
from drone_detect.training.recipes import Recipe

_WARM_UP_STEPS = 150
_DECAY_FROM = 0.3  # of the budget; the rate then falls linearly


class Learner:
    def __init__(self, network: Scout, recipe: Recipe, device: torch.device) -> None:
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average: Scout = copy.deepcopy(self.network).eval().requires_grad_(False)
        self.recipe, self.device, self._bf16 = recipe, device, _has_bf16(device)
        dtype = torch.bfloat16 if self._bf16 else torch.float32
        self._optimisers = make_optimisers(network, recipe, dtype)
        self._followed = [
            [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
            for module in (self.average, self.network)
        ]

    def step(self, batch: Batch, step: int, progress: float) -> list[float]:
        """Learn from one batch, `progress` (0 to 1) into the budget. Returns class and box loss."""
        batch = Batch(*(tensor.to(self.device, non_blocking=True) for tensor in batch))
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bf16):
            boxes, logits = self.network(batch.images_bgr)
        losses = detection_loss(self.network.levels, boxes, logits, batch)
        self.network.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(
            self.network.parameters(), 20, error_if_nonfinite=True, foreach=True
        )

        rate = self.recipe.learning_rate * min(1, (step + 1) / _WARM_UP_STEPS)
        rate *= min(1, max(0.01, (1 - progress) / (1 - _DECAY_FROM)))
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * group["share"]
            optimiser.step()
        torch._foreach_lerp_(self._followed[0], self._followed[1], max(0.001, 10 / (step + 10)))
        return losses.tolist()

    def state(self) -> dict[str, Tensor]:
        tensors = self.network.state_dict(prefix="network/") | self.average.state_dict(
            prefix="average/"
        )
        for number, optimiser in enumerate(self._optimisers):
            for parameter, values in optimiser.state_dict()["state"].items():
                tensors |= {
                    f"optimiser{number}/{parameter}/{key}": value for key, value in values.items()
                }
        return {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for name, tensor in tensors.items():
            part, _, rest = name.partition("/")
            parts[part][rest] = tensor
        self.network.load_state_dict(parts["network"])
        self.average.load_state_dict(parts["average"])
        for number, optimiser in enumerate(self._optimisers):
            state: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for name, tensor in parts[f"optimiser{number}"].items():
                parameter, key = name.split("/")
                state[int(parameter)][key] = tensor
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})


def _has_bf16(device: torch.device) -> bool:
    """Whether the hardware has it. Emulated bf16 is over ten times slower than FP32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
