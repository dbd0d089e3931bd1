"""Layers that the networks share, and their fusion for inference."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils.fusion import fuse_conv_bn_eval

Module = TypeVar("Module", bound=nn.Module)


@dataclass(frozen=True)
class Style:
    """A network's activation and BatchNorm settings."""

    activation: Callable[[], nn.Module] = lambda: nn.ReLU(inplace=True)
    eps: float = 1e-5
    momentum: float = 0.1

    def norm(self, channels: int) -> nn.BatchNorm2d:
        return nn.BatchNorm2d(channels, self.eps, self.momentum)


_PLAIN = Style()


class ConvBlock(nn.Sequential):
    """Convolution, BatchNorm and, unless `linear`, the activation."""

    def __init__(
        self,
        channels_in: int,
        channels_out: int,
        kernel: int,
        stride: int = 1,
        depthwise: bool = False,
        linear: bool = False,
        style: Style = _PLAIN,
    ) -> None:
        conv = _Fp32OnCpuConv if depthwise and stride > 1 else nn.Conv2d
        groups = channels_in if depthwise else 1
        super().__init__(
            conv(channels_in, channels_out, kernel, stride, kernel // 2, groups=groups, bias=False),
            style.norm(channels_out),
            nn.Identity() if linear else style.activation(),
        )

    def fuse(self) -> nn.Sequential:
        conv, norm, activation = self
        return nn.Sequential(fuse_conv_bn_eval(conv, norm), activation)  # type: ignore[type-var, arg-type]


class _Fp32OnCpuConv(nn.Conv2d):
    """For strided depthwise kernels, whose bf16 backward pass on a CPU is five times slower."""

    def forward(self, features: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


class RepConv(nn.Module):
    """A 3x3 and a 1x1 branch, which become one 3x3 for inference."""

    def __init__(self, channels_in: int, channels_out: int, style: Style) -> None:
        super().__init__()
        self.wide, self.narrow = (
            ConvBlock(channels_in, channels_out, kernel, linear=True, style=style)
            for kernel in (3, 1)
        )
        self.activation = style.activation()

    def forward(self, features: Tensor) -> Tensor:
        return self.activation(self.wide(features) + self.narrow(features))

    def fuse(self) -> nn.Sequential:
        wide: Any = self.wide.fuse()[0]
        narrow: Any = self.narrow.fuse()[0]
        wide.weight += pad(narrow.weight, (1, 1, 1, 1))
        wide.bias += narrow.bias
        return nn.Sequential(wide, self.activation)


class Mish(nn.Mish):
    def fuse(self) -> nn.Module:
        return _MishBySigmoid()


class _MishBySigmoid(nn.Module):
    """The same function, which inference engines run much faster than tanh(softplus(x))."""

    def forward(self, features: Tensor) -> Tensor:
        square = torch.sigmoid(-features).square()
        return features * (1 - square) / (1 + square)


@torch.no_grad()
def fused(network: Module) -> Module:
    """A copy for inference, with each layer that has a `fuse` method replaced by its result."""
    network = copy.deepcopy(network).eval()
    _fuse_children(network)
    return network


def _fuse_children(parent: nn.Module) -> None:
    for name, child in list(parent.named_children()):
        if fuse := getattr(child, "fuse", None):
            child = fuse()
            setattr(parent, name, child)
        _fuse_children(child)
