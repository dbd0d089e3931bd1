"""Layers that choose where to look. Each samples with one 4-D `grid_sample`, which ONNX,
OpenVINO and TensorRT all run natively. Positions stay in FP32 under any precision."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample

from drone_detect.networks.blocks import ConvBlock, Style


def sample_at_offsets(features: Tensor, offsets: Tensor) -> Tensor:
    """(B, C, H, W) read at xy offsets in cells, (B, points, 2, H, W), as (B, C, points, H, W)."""
    batch, points, _, rows, columns = offsets.shape
    offsets = offsets.float()
    x = torch.arange(columns, device=features.device) + offsets[:, :, 0]
    y = torch.arange(rows, device=features.device)[:, None] + offsets[:, :, 1]
    grid = torch.stack([(2 * x + 1) / columns - 1, (2 * y + 1) / rows - 1], -1)
    sampled = grid_sample(
        features.float(), grid.reshape(batch, points * rows, columns, 2), align_corners=False
    )
    return sampled.to(features.dtype).reshape(batch, -1, points, rows, columns)


class DeformableConv(nn.Module):
    """A 3x3 convolution whose nine taps move by learned offsets, with no modulation mask."""

    def __init__(self, channels: int, style: Style) -> None:
        super().__init__()
        self.offsets = _zeroed(nn.Conv2d(channels, 18, 3, padding=1))
        self.kernel = ConvBlock(9 * channels, channels, 1, style=style)  # the 3x3, flattened
        taps = [[x, y] for y in (-1, 0, 1) for x in (-1, 0, 1)]
        self.taps: Tensor
        self.register_buffer("taps", torch.tensor(taps).view(9, 2, 1, 1), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        offsets = self.offsets(features).unflatten(1, (9, 2)).float() + self.taps
        return self.kernel(sample_at_offsets(features, offsets).flatten(1, 2))


class DeformableAttention(nn.Module):
    """Single-scale deformable attention, as in Deformable DETR, and a feed-forward block."""

    heads, points = 8, 8

    def __init__(self, channels: int, style: Style) -> None:
        super().__init__()
        self.norm = style.norm(channels)
        self.values = nn.Conv2d(channels, channels, 1)
        self.offsets = _zeroed(nn.Conv2d(channels, self.heads * self.points * 2, 1))
        self.weights = _zeroed(nn.Conv2d(channels, self.heads * self.points, 1))
        self.project = nn.Conv2d(channels, channels, 1)
        self.feed_forward = nn.Sequential(
            style.norm(channels),
            nn.Conv2d(channels, 5 * channels, 1),
            style.activation(),
            nn.Conv2d(5 * channels, channels, 1),
        )
        # Each head starts by looking along a direction of its own, 1 to 8 cells out.
        angles = torch.arange(self.heads) * (2 * math.pi / self.heads)
        directions = torch.stack([angles.cos(), angles.sin()], 1)
        directions = directions / directions.abs().amax(1, True)
        self.offsets.bias = nn.Parameter(
            (directions[:, None] * torch.arange(1, self.points + 1)[:, None]).flatten()
        )

    def forward(self, features: Tensor) -> Tensor:
        _, channels, rows, columns = features.shape
        normed = self.norm(features)
        values = self.values(normed).reshape(-1, channels // self.heads, rows, columns)
        offsets = self.offsets(normed).reshape(-1, self.points, 2, rows, columns)
        weights = self.weights(normed).reshape(-1, 1, self.points, rows, columns).softmax(2)
        attended = (sample_at_offsets(values, offsets) * weights).sum(2)
        features = features + self.project(attended.reshape(features.shape))
        return features + self.feed_forward(features)


def _zeroed(conv: nn.Conv2d) -> nn.Conv2d:
    for parameter in conv.parameters():
        nn.init.zeros_(parameter)
    return conv
