"""Layers that the networks share."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


class ConvBlock(nn.Sequential):
    """Convolution, BatchNorm and, unless `linear`, ReLU."""

    def __init__(
        self,
        channels_in: int,
        channels_out: int,
        kernel: int,
        stride: int = 1,
        depthwise: bool = False,
        linear: bool = False,
    ) -> None:
        conv = _Fp32OnCpuConv if depthwise and stride > 1 else nn.Conv2d
        groups = channels_in if depthwise else 1
        super().__init__(
            conv(channels_in, channels_out, kernel, stride, kernel // 2, groups=groups, bias=False),
            nn.BatchNorm2d(channels_out),
            nn.Identity() if linear else nn.ReLU(inplace=True),
        )


class _Fp32OnCpuConv(nn.Conv2d):
    """For strided depthwise kernels, whose bf16 backward pass on a CPU is five times slower."""

    def forward(self, features: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


def fused(network: nn.Module) -> nn.Module:
    """A copy for inference, with each BatchNorm folded into its convolution."""
    network = copy.deepcopy(network).eval()
    for block in list(network.modules()):
        if isinstance(block, ConvBlock):
            block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var, arg-type]
    return network
