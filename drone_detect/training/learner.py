"""A network with its loss, optimisers and moving average: one step, and the state to keep."""

import copy
from collections import defaultdict, deque
from typing import cast

import torch
from torch import Tensor, nn

from drone_detect.networks.network import Network
from drone_detect.networks.scout import AnchorFree
from drone_detect.networks.yolov7 import YoloV7
from drone_detect.training.anchor_loss import AnchorLoss
from drone_detect.training.batch import Batch
from drone_detect.training.checkpoint import RunState
from drone_detect.training.recipes import Recipe
from drone_detect.training.schedules import MuonSchedule, Schedule, SgdSchedule
from drone_detect.training.scout_loss import ScoutLoss
from drone_detect.training.teacher import Teacher
from drone_detect.training.team import Team

_SETTLING_BATCHES = 16


class Learner:
    def __init__(
        self,
        network: Network,
        state: RunState,
        team: Team,
        batch: int,
        steps_per_epoch: float,
        teacher: Teacher | None = None,
    ) -> None:
        """`batch` counts the images of all processes."""
        recipe, device = Recipe(**state.recipe), team.device
        self.network: Network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._together = team.together(network)
        self.average, self.best = (
            copy.deepcopy(network).eval().requires_grad_(False) for _ in range(2)
        )
        self.objective = (
            ScoutLoss(recipe, network.levels)
            if isinstance(network, AnchorFree)
            else AnchorLoss(recipe, cast(YoloV7, network))
        ).to(device)
        self._teacher = teacher
        self.loss_parts = self.objective.parts + (("teacher",) if teacher else ())
        self._state, self._device, self._dtype = state, device, _fastest_dtype(device)
        self._scaler = torch.GradScaler(device.type, enabled=self._dtype == torch.float16)

        pretrained, warm_up = (
            set(state.pretrained),
            max(1, recipe.warm_up_steps, recipe.warm_up_epochs * steps_per_epoch),
        )
        self._schedule: Schedule = (
            SgdSchedule(network, recipe, batch, warm_up)
            if recipe.optimiser == "sgd"
            else MuonSchedule(
                network,
                recipe,
                pretrained,
                warm_up,
                torch.bfloat16 if self._dtype == torch.bfloat16 else torch.float32,
            )
        )
        self._freeze_epochs = recipe.freeze_epochs
        self._frozen = [tensor for name, tensor in network.named_parameters() if name in pretrained]
        self._batches_summed = 0
        # Muon moves weights faster than YOLOv7's slow BatchNorm statistics can follow.
        lagging = isinstance(network, YoloV7) and recipe.optimiser == "muon"
        self._recent_images: deque[Tensor] = deque(maxlen=_SETTLING_BATCHES if lagging else 0)
        self._averaged, self._followed = map(_float_tensors, (self.average, network))

    def step(self, batch: Batch) -> Tensor:
        """Learn from one batch, at the run's step and progress. Returns the loss's parts."""
        batch = batch.to(self._device)
        self._recent_images.append(batch.images_bgr)
        with self._autocast():
            output = self._together(batch.images_bgr)
        losses: Tensor = self.objective(output, batch)
        if self._teacher:
            with self._autocast():
                seen = self._teacher.look(batch.images_bgr)
            losses = torch.cat([losses, self._teacher.loss(output, seen)[None]])
        self._scaler.scale(losses.sum() * self._schedule.loss_scale).backward()
        self._batches_summed += 1
        if self._batches_summed >= self._schedule.prepare(self._state.step, self._state.progress):
            self._update()
        return losses.detach()

    def settled_average(self) -> Network:
        """The moving average, ready to be scored."""
        if self._recent_images:
            with self._autocast():
                torch.optim.swa_utils.update_bn(self._recent_images, self.average)
        return self.average

    def keep_as_best(self) -> None:
        self.best.load_state_dict(self.average.state_dict())

    def tensors(self) -> dict[str, Tensor]:
        tensors = self._modules().state_dict()
        for number, optimiser in enumerate(self._schedule.optimisers):
            for parameter, values in optimiser.state_dict()["state"].items():
                tensors |= {
                    f"optimiser.{number}.{parameter}.{key}": value for key, value in values.items()
                }
        return {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self._modules().load_state_dict(
            {name: tensor for name, tensor in tensors.items() if not name.startswith("optimiser.")}
        )
        for number, optimiser in enumerate(self._schedule.optimisers):
            state: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for name, tensor in tensors.items():
                if name.startswith(f"optimiser.{number}."):
                    parameter, key = name.split(".")[2:]
                    state[int(parameter)][key] = tensor
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32)

    def _modules(self) -> nn.ModuleDict:
        return nn.ModuleDict(
            {
                "network": self.network,
                "average": self.average,
                "best": self.best,
                "objective": self.objective,
            }
        )

    def _update(self) -> None:
        if self._state.spent_epochs < self._freeze_epochs:
            for parameter in self._frozen:
                parameter.grad = None
        for optimiser in self._schedule.optimisers:
            self._scaler.unscale_(optimiser)
        norm = nn.utils.get_total_norm(
            [tensor.grad for tensor in self.network.parameters() if tensor.grad is not None],
            foreach=True,
        )
        # FP16 overflows now and then by design: the scaler skips that update.
        if not (self._scaler.is_enabled() or norm.isfinite()):
            raise FloatingPointError(
                "training diverged; the last checkpoint is sound. Lower the learning rate"
            )
        if norm.isfinite():
            nn.utils.clip_grads_with_norm_(
                self.network.parameters(), self._schedule.max_gradient_norm, norm, foreach=True
            )
        for optimiser in self._schedule.optimisers:
            self._scaler.step(optimiser)
        self._scaler.update()
        self.network.zero_grad()
        self._batches_summed = 0
        self._state.updates += 1
        torch._foreach_lerp_(
            self._averaged, self._followed, self._schedule.average_share(self._state.updates)
        )


def _float_tensors(module: nn.Module) -> list[Tensor]:
    return [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]


def _fastest_dtype(device: torch.device) -> torch.dtype:
    """Only what the hardware has: emulated bf16 is over ten times slower than FP32."""
    if device.type == "cuda":
        return (
            torch.bfloat16
            if torch.cuda.is_bf16_supported(including_emulation=False)
            else torch.float16
        )
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
