"""The Muon optimiser, for convolution kernels."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor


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
                if kernel.grad is not None:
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
