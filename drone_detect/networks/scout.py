"""`scout`, the default network, and `scout-large`: a backbone, a light neck, an anchor-free head.

They have only convolutions, BatchNorm and ReLU, so INT8 is fast and nearly lossless.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from drone_detect.networks import mobilenet, resnet
from drone_detect.networks.blocks import ConvBlock
from drone_detect.networks.grid import Level
from drone_detect.networks.network import Network

SCOUT_SWITCHES = ("class-branch",)
_PRIOR_STRIDES = 3.0  # an untrained head predicts boxes this many cells wide


class AnchorFree(Network):
    levels: tuple[Level, ...]
    imagenet_weights: str  # timm's name for the backbone's
    backbone: nn.ModuleList

    def add_heads(self, classes: int, widths: tuple[int, ...], class_branch: bool) -> None:
        """`widths` are the channels of each level's features."""
        self.classes, inputs = classes, list(zip(self.levels, widths, strict=True))
        self.box_heads = nn.ModuleList(_head(*pair, 4, 0.0) for pair in inputs)
        self.class_branches = nn.ModuleList(
            ConvBlock(width, width, 3) if class_branch else nn.Identity() for width in widths
        )
        self.class_heads = nn.ModuleList(_head(*pair, classes, -7.0) for pair in inputs)

    def neck(self, *stages: Tensor) -> tuple[Tensor, ...]:
        """Each level's features, from those of the backbone's stages."""
        raise NotImplementedError

    def forward(self, images_bgr: Tensor) -> tuple[Tensor, ...]:
        """In train mode, each level's features follow the boxes and logits."""
        features = self.features(images_bgr)
        return self.predict(features) + (features if self.training else ())

    def features(self, images_bgr: Tensor) -> tuple[Tensor, ...]:
        stages = [self.pixels(images_bgr) * (1 / 256)]  # exact in bf16, as 1/255 is not
        for stage in self.backbone:
            stages.append(stage(stages[-1]))
        return self.neck(*stages[1:])

    def predict(self, features: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        boxes, logits = [], []
        for index, maps in enumerate(features):
            level, raw = self.levels[index], _by_cell(self.box_heads[index](maps), 4)
            centres = level.centres(maps.shape[2], maps.shape[3], maps.device)
            centres = centres + raw[..., :2] * level.stride
            half = raw[..., 2:].clamp(max=6).exp() * (_PRIOR_STRIDES * level.stride / 2)
            boxes.append(torch.cat([centres - half, centres + half], -1))
            scores = self.class_heads[index](self.class_branches[index](maps))
            logits.append(_by_cell(scores, self.classes))
        return torch.cat(boxes, 1), torch.cat(logits, 1)

    def class_tensors(self) -> dict[str, int]:
        return {name: 0 for name in self.state_dict() if name.startswith("class_heads")}


class Scout(AnchorFree):
    # Stride-4 cells come from stride-8 features: a stride-4 neck would cost four times as much.
    levels = (Level(8, 2, (0, 22)), Level(8, 1, (14, 64)), Level(16, 1, (44, math.inf)))
    imagenet_weights = mobilenet.IMAGENET_WEIGHTS

    def __init__(self, classes: int, switches: frozenset[str] = frozenset()) -> None:
        super().__init__()
        self.backbone = mobilenet.make_stages()
        self.lateral = nn.ModuleList(ConvBlock(width, 64, 1) for width in mobilenet.CHANNELS)
        self.mix16 = ConvBlock(64, 64, 3)
        self.reduce16 = ConvBlock(64, 64, 1)
        self.mix8 = nn.Sequential(ConvBlock(64, 64, 3), ConvBlock(64, 64, 3))
        self.add_heads(classes, (64, 64, 64), "class-branch" in switches)

    def neck(self, *stages: Tensor) -> tuple[Tensor, ...]:
        at8, at16, at32 = stages
        at16 = self.mix16(self.lateral[1](at16) + _double(self.lateral[2](at32)))
        at8 = self.mix8(self.lateral[0](at8) + _double(self.reduce16(at16)))
        return at8, at8, at16


class ScoutLarge(AnchorFree):
    levels = (Level(4, 1, (0, 24)), Level(8, 1, (14, 72)), Level(16, 1, (48, math.inf)))
    imagenet_weights = resnet.IMAGENET_WEIGHTS

    def __init__(self, classes: int, switches: frozenset[str] = frozenset()) -> None:
        super().__init__()
        widths = (48, 96, 128)
        self.backbone = resnet.make_stages()
        self.lateral = nn.ModuleList(map(ConvBlock, resnet.CHANNELS, widths, (1, 1, 1)))
        self.context = nn.Sequential(ConvBlock(128, 128, 3, stride=2), ConvBlock(128, 128, 3))
        self.mix16 = ConvBlock(128, 128, 3)
        self.reduce16 = ConvBlock(128, 96, 1)
        self.mix8 = nn.Sequential(ConvBlock(96, 96, 3), ConvBlock(96, 96, 3))
        self.reduce8 = ConvBlock(96, 48, 1)
        self.mix4 = ConvBlock(48, 48, 3)
        self.add_heads(classes, widths, "class-branch" in switches)

    def neck(self, *stages: Tensor) -> tuple[Tensor, ...]:
        at4, at8, at16 = (
            lateral(stage) for lateral, stage in zip(self.lateral, stages, strict=True)
        )
        at16 = self.mix16(at16 + _double(self.context(at16)))
        at8 = self.mix8(at8 + _double(self.reduce16(at16)))
        return self.mix4(at4 + _double(self.reduce8(at8))), at8, at16


def _head(level: Level, width: int, outputs: int, bias: float) -> nn.Conv2d:
    head = nn.Conv2d(width, outputs * level.split**2, 1)
    nn.init.normal_(head.weight, std=0.01)
    head.bias = nn.Parameter(torch.full((head.out_channels,), bias))
    return head


def _double(features: Tensor) -> Tensor:
    return interpolate(features, scale_factor=2.0)


def _by_cell(output: Tensor, values: int) -> Tensor:
    return output.permute(0, 2, 3, 1).reshape(output.shape[0], -1, values).float()
