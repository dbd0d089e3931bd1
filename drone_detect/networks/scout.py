"""`scout`, the default network: a cut-down MobileNetV4, a light neck and an anchor-free head.

It has only convolutions, BatchNorm and ReLU, so INT8 is fast and nearly lossless.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from drone_detect.networks import mobilenet
from drone_detect.networks.blocks import ConvBlock
from drone_detect.networks.grid import Level
from drone_detect.networks.network import Network

_WIDTH = 64
_PRIOR_STRIDES = 3.0  # an untrained head predicts boxes this many cells wide


class Scout(Network):
    # Stride-4 cells come from stride-8 features: a stride-4 neck would cost four times as much.
    levels = (Level(8, 2, (0, 22)), Level(8, 1, (14, 64)), Level(16, 1, (44, math.inf)))

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.backbone = mobilenet.make_stages()
        self.lateral = nn.ModuleList(ConvBlock(width, _WIDTH, 1) for width in mobilenet.CHANNELS)
        self.mix16 = ConvBlock(_WIDTH, _WIDTH, 3)
        self.reduce16 = ConvBlock(_WIDTH, _WIDTH, 1)
        self.mix8 = nn.Sequential(ConvBlock(_WIDTH, _WIDTH, 3), ConvBlock(_WIDTH, _WIDTH, 3))
        self.classes = classes
        self.box_heads = nn.ModuleList(_head(level, 4, 0.0) for level in self.levels)
        self.class_heads = nn.ModuleList(_head(level, classes, -7.0) for level in self.levels)

    def forward(self, images_bgr: Tensor) -> tuple[Tensor, Tensor]:
        """Train mode gives what eval mode gives."""
        at8 = self.backbone[0](
            self.pixels(images_bgr) * (1 / 256)
        )  # exact in bf16, as 1/255 is not
        at16 = self.backbone[1](at8)
        at32 = self.backbone[2](at16)
        at16 = self.mix16(self.lateral[1](at16) + _double(self.lateral[2](at32)))
        at8 = self.mix8(self.lateral[0](at8) + _double(self.reduce16(at16)))

        boxes, logits = [], []
        for index, level in enumerate(self.levels):
            features = at8 if level.feature_stride == 8 else at16
            raw = _by_cell(self.box_heads[index](features), 4)
            centres = level.centres(features.shape[2], features.shape[3], features.device)
            centres = centres + raw[..., :2] * level.stride
            half = raw[..., 2:].clamp(max=6).exp() * (_PRIOR_STRIDES * level.stride / 2)
            boxes.append(torch.cat([centres - half, centres + half], -1))
            logits.append(_by_cell(self.class_heads[index](features), self.classes))
        return torch.cat(boxes, 1), torch.cat(logits, 1)

    def class_tensors(self) -> dict[str, int]:
        return {name: 0 for name in self.state_dict() if name.startswith("class_heads")}


def _head(level: Level, outputs: int, bias: float) -> nn.Conv2d:
    head = nn.Conv2d(_WIDTH, outputs * level.split**2, 1)
    nn.init.normal_(head.weight, std=0.01)
    head.bias = nn.Parameter(torch.full((head.out_channels,), bias))
    return head


def _double(features: Tensor) -> Tensor:
    return interpolate(features, scale_factor=2.0)


def _by_cell(output: Tensor, values: int) -> Tensor:
    return output.permute(0, 2, 3, 1).reshape(output.shape[0], -1, values).float()
