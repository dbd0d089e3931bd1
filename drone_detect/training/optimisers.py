"""Muon for the convolution kernels and AdamW for the rest."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from drone_detect.training.recipes import Recipe


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, with each kernel's update orthogonalised (Jordan et al., 2024).

    torch's own Muon takes only matrices. Updates are scaled to AdamW's usual size, so the two
    share a learning rate.
    """

    def __init__(
        self, groups: list[dict[str, Any]], weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(groups, {"weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for kernel in group["params"]:
                by_shape[kernel.shape].append(kernel)
            for shape, kernels in by_shape.items():
                updates = torch.stack([self._look_ahead(kernel) for kernel in kernels]).flatten(2)
                rate = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
                for kernel, update in zip(
                    kernels, _orthogonal(updates.to(self._dtype)), strict=True
                ):
                    kernel.mul_(1 - group["lr"] * group["weight_decay"])
                    kernel.sub_(update.reshape(shape), alpha=rate)

    def _look_ahead(self, kernel: Any) -> Tensor:
        state = self.state[kernel]
        if not state:
            state["momentum"] = torch.zeros_like(kernel)
        return kernel.grad.lerp(state["momentum"].lerp_(kernel.grad, 0.05), 0.95)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Push the singular values of (B, M, N) towards 1 by five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


def make_optimisers(
    network: nn.Module, recipe: Recipe, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    """Each parameter group carries `share`, its part of the scheduled learning rate."""
    kernels: dict[float, list[nn.Parameter]] = defaultdict(list)
    others: dict[float, list[nn.Parameter]] = defaultdict(list)
    for name, parameter in network.named_parameters():
        share = recipe.backbone_rate_share if name.startswith("backbone") else 1.0
        dense = parameter.ndim == 4 and parameter.shape[1] > 3 and "heads" not in name
        (kernels if dense else others)[share].append(parameter)

    def groups(by_share: dict[float, list[nn.Parameter]]) -> list[dict[str, Any]]:
        return [{"params": params, "share": share, "lr": 0.0} for share, params in by_share.items()]

    return [
        Muon(groups(kernels), recipe.weight_decay, dtype),
        torch.optim.AdamW(groups(others), betas=(0.9, 0.99), weight_decay=0, foreach=True),
    ]
