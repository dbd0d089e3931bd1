"""YOLOv7's heads: three anchors a cell, each with a box, an objectness and class scores."""

import math

import torch
from torch import Tensor, nn

from drone_detect.networks.blocks import ConvBlock, Style

ANCHORS_PER_CELL = 3


class Prediction(nn.Module):
    """A 1x1 convolution between a learned shift and a learned scale, YOLOv7's "implicit layers"."""

    def __init__(self, channels_in: int, biases: list[float], leading: int | None = None) -> None:
        """`biases` are one anchor's. If the outputs end in classes, `leading` counts the others."""
        super().__init__()
        self.leading = leading
        self.conv = nn.Conv2d(channels_in, ANCHORS_PER_CELL * len(biases), 1)
        self.conv.bias = nn.Parameter(self.conv.bias + torch.tensor(biases * ANCHORS_PER_CELL))  # type: ignore[operator]
        self.shift = nn.Parameter(torch.randn(channels_in) * 0.02)
        self.scale = nn.Parameter(torch.randn(self.conv.out_channels) * 0.02 + 1)

    def forward(self, features: Tensor) -> Tensor:
        return (
            self.conv(features + self.shift.to(features.dtype)[:, None, None])
            * self.scale[:, None, None]
        )

    def fuse(self) -> nn.Conv2d:
        weight, bias = self.conv.weight, self.conv.bias
        assert bias is not None
        bias.copy_(self.scale * (bias + weight.flatten(1) @ self.shift))
        weight.mul_(self.scale[:, None, None, None])
        return self.conv


class AnchorHead(nn.Module):
    """One level's head. With `depth` above 0 it is decoupled: classes get a branch of their own."""

    def __init__(
        self, first: nn.Module, width: int, classes: int, stride: int, depth: int, style: Style
    ) -> None:
        super().__init__()
        # The priors: 8 objects in a 640-pixel picture, and a 0.6 chance shared among the classes.
        box, objectness = [0.0] * 4, [math.log(8 / (640 / stride) ** 2)]
        each_class = [math.log(0.6 / (classes - 0.99))] * classes
        self.first = first
        self.decoupled = depth > 0
        if not self.decoupled:
            self.predict = Prediction(width, box + objectness + each_class, leading=5)
            return
        self.stem = ConvBlock(width, width, 1, style=style)
        self.locate, self.classify = (
            nn.Sequential(*(ConvBlock(width, width, 3, style=style) for _ in range(depth)))
            for _ in range(2)
        )
        self.predict_box, self.predict_objectness = (
            Prediction(width, box),
            Prediction(width, objectness),
        )
        self.predict_class = Prediction(width, each_class, leading=0)

    def forward(self, features: Tensor) -> Tensor:
        """(B, rows, columns, anchors, 5 + classes) logits, in FP32."""
        features = self.first(features)
        if not self.decoupled:
            return _by_anchor(self.predict(features))
        features = self.stem(features)
        located = self.locate(features)
        parts = (
            self.predict_box(located),
            self.predict_objectness(located),
            self.predict_class(self.classify(features)),
        )
        return torch.cat([_by_anchor(part) for part in parts], -1)


def decode_boxes(
    logits: Tensor, cells_xy: Tensor, anchors_wh: Tensor, stride: Tensor | int
) -> Tensor:
    """(..., 4) box logits to xyxy pixels."""
    doubled = logits.sigmoid() * 2
    centres, half = (
        (doubled[..., :2] - 0.5 + cells_xy) * stride,
        doubled[..., 2:].square() * (anchors_wh / 2),
    )
    return torch.cat([centres - half, centres + half], -1)


def _by_anchor(output: Tensor) -> Tensor:
    return output.permute(0, 2, 3, 1).unflatten(3, (ANCHORS_PER_CELL, -1)).float()
