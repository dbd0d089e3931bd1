"""YOLOv7 and YOLOv7-tiny, with a switch for each change that the two papers make."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from drone_detect.networks.anchor_head import AnchorHead, Prediction, decode_boxes
from drone_detect.networks.blocks import ConvBlock, Mish, RepConv, Style
from drone_detect.networks.deformable import DeformableAttention, DeformableConv
from drone_detect.networks.elan import BottomUp, Elan, PoolAndStride, PyramidPool, TopDown
from drone_detect.networks.network import Network

TINY_SWITCHES = ("silu", "mish", "strided", "p2", "decoupled", "deep-head", "wide-head")
FULL_SWITCHES = ("mish", "da", "dc", "dsc")

# Widths and heights in pixels, three for each level from the finest. Training may refit them.
_FULL_ANCHORS = (12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401)
_TINY_ANCHORS = (10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326)
_P2_ANCHORS = (
    3,
    4,
    4,
    8,
    6,
    6,
    6,
    12,
    12,
    9,
    11,
    17,
    21,
    11,
    17,
    22,
    36,
    18,
    26,
    34,
    54,
    41,
    100,
    85,
)


@dataclass
class _Parts:
    backbone: list[nn.Module]  # ending at strides 4, 8, 16 and 32
    pool: nn.Module
    top_down: dict[str, nn.Module]  # by the stride that each makes, in running order
    bottom_up: dict[str, nn.Module]
    heads: dict[str, nn.Module]
    anchors: tuple[int, ...]


class YoloV7(Network):
    def __init__(self, classes: int, tiny: bool, switches: frozenset[str]) -> None:
        super().__init__()
        activation: Callable[[], nn.Module] = nn.SiLU
        if "mish" in switches:
            activation = Mish
        elif tiny and "silu" not in switches:
            activation = lambda: nn.LeakyReLU(0.1)  # noqa: E731
        parts = (_tiny if tiny else _full)(
            classes, switches, Style(activation, eps=1e-3, momentum=0.03)
        )
        self.classes = classes
        self.backbone = nn.ModuleList(parts.backbone)
        self.pool = parts.pool
        self.top_down, self.bottom_up, self.heads = map(
            nn.ModuleDict, (parts.top_down, parts.bottom_up, parts.heads)
        )
        self.strides = [int(stride) for stride in parts.heads]
        self.anchors_wh: Tensor
        self.register_buffer("anchors_wh", torch.tensor(parts.anchors).float().view(-1, 3, 2))

    def forward(self, images_bgr: Tensor) -> list[Tensor] | tuple[Tensor, Tensor]:
        """In train mode, each level's (B, rows, columns, anchors, 5 + classes) logits."""
        maps, features = {}, self.pixels(images_bgr) / 255
        for stride, stage in zip(("4", "8", "16", "32"), self.backbone, strict=True):
            maps[stride] = features = stage(features)
        maps["32"] = features = self.pool(features)
        for stride, block in self.top_down.items():
            maps[stride] = features = block(features, maps[stride])
        for stride, block in self.bottom_up.items():
            maps[stride] = features = block(features, maps[stride])
        levels = [head(maps[stride]) for stride, head in self.heads.items()]
        return levels if self.training else self._decode(levels)

    def class_tensors(self) -> dict[str, int]:
        return {
            f"{name}.{tensor}": layer.leading
            for name, layer in self.named_modules()
            if isinstance(layer, Prediction) and layer.leading is not None
            for tensor in ("conv.weight", "conv.bias", "scale")
        }

    def _decode(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        boxes, scores = [], []
        for raw, anchors_wh, stride in zip(
            levels, self.anchors_wh.float(), self.strides, strict=True
        ):
            y, x = (torch.arange(count, device=raw.device) for count in raw.shape[1:3])
            cells_xy = torch.stack(torch.broadcast_tensors(x, y[:, None]), -1)[:, :, None]
            boxes.append(decode_boxes(raw[..., :4], cells_xy, anchors_wh, stride).flatten(1, 3))
            scores.append((raw[..., 4:5].sigmoid() * raw[..., 5:].sigmoid()).flatten(1, 3))
        score = torch.cat(scores, 1).clamp(1e-9, 1 - 1e-6)
        return torch.cat(boxes, 1), (score / (1 - score)).log()


def _tiny(classes: int, switches: frozenset[str], style: Style) -> _Parts:
    def conv(first: int, last: int, kernel: int, stride: int = 1) -> ConvBlock:
        return ConvBlock(first, last, kernel, stride, style=style)

    def elan(first: int, hidden: int) -> Elan:
        return Elan(
            (first, hidden, 2 * hidden), (conv(hidden, hidden, 3) for _ in range(2)), 1, style
        )

    def up(deeper: int, skip: int, hidden: int) -> TopDown:
        return TopDown(conv(deeper, skip // 2, 1), conv(skip, skip // 2, 1), elan(skip, hidden))

    backbone: list[nn.Module] = [nn.Sequential(conv(3, 32, 3, 2), conv(32, 64, 3, 2), elan(64, 32))]
    for width in (64, 128, 256):
        halve = conv(width, width, 3, 2) if "strided" in switches else nn.MaxPool2d(2)
        backbone.append(nn.Sequential(halve, elan(width, width)))
    top_down: dict[str, nn.Module] = {"16": up(256, 256, 64), "8": up(128, 128, 32)}
    bottom_up: dict[str, nn.Module] = {}
    widths = {"8": 64, "16": 128, "32": 256}
    if p2 := "p2" in switches:
        top_down["4"] = up(64, 64, 32)
        bottom_up["8"] = BottomUp(conv(64, 64, 3, 2), elan(128, 64))
        widths = {"4": 64} | widths | {"8": 128}
    bottom_up["16"] = BottomUp(conv(widths["8"], 128, 3, 2), elan(256, 64))
    bottom_up["32"] = BottomUp(conv(128, 256, 3, 2), elan(512, 128))

    depth = 2 if "deep-head" in switches else 1 if "decoupled" in switches else 0
    narrow = (p2 or depth) and "wide-head" not in switches
    heads: dict[str, nn.Module] = {}
    for stride, width in widths.items():
        head_width = 64 if narrow else 2 * width
        heads[stride] = AnchorHead(
            conv(width, head_width, 3), head_width, classes, int(stride), depth, style
        )
    pool = PyramidPool(512, 256, [], [], style)
    return _Parts(backbone, pool, top_down, bottom_up, heads, _P2_ANCHORS if p2 else _TINY_ANCHORS)


def _full(classes: int, switches: frozenset[str], style: Style) -> _Parts:
    def conv(first: int, last: int, kernel: int, stride: int = 1) -> nn.Module:
        return ConvBlock(first, last, kernel, stride, style=style)

    def separable(first: int, last: int, kernel: int) -> nn.Module:
        return nn.Sequential(
            ConvBlock(first, first, kernel, depthwise=True, style=style), conv(first, last, 1)
        )

    def backbone_elan(first: int, hidden: int, attend: bool = False) -> Elan:
        chain = (
            DeformableAttention(hidden, style) if attend else conv(hidden, hidden, 3)
            for _ in range(4)
        )
        return Elan((first, hidden, 4 * hidden), chain, 2, style)

    def neck_elan(width: int, link: Callable[[int, int, int], nn.Module] = conv) -> Elan:
        chain = (link(width // 2 if number else width, width // 2, 3) for number in range(4))
        return Elan((2 * width, width, width), chain, 1, style)

    def up(width: int) -> TopDown:
        skip = nn.Sequential(
            conv(4 * width, width, 1), *([DeformableConv(width, style)] if deform else [])
        )
        return TopDown(
            conv(2 * width, width, 1),
            skip,
            neck_elan(width, separable if "dsc" in switches else conv),
        )

    deform = "dc" in switches
    stem = conv(3, 32, 3), conv(32, 64, 3, 2), conv(64, 64, 3), conv(64, 128, 3, 2)
    backbone: list[nn.Module] = [
        nn.Sequential(*stem, backbone_elan(128, 64)),
        nn.Sequential(PoolAndStride(256, 128, style), backbone_elan(256, 128)),
        nn.Sequential(
            PoolAndStride(512, 256, style), backbone_elan(512, 256, attend="da" in switches)
        ),
        nn.Sequential(PoolAndStride(1024, 512, style), backbone_elan(1024, 256)),
    ]
    before = [DeformableConv(512, style) if deform else conv(512, 512, 3), conv(512, 512, 1)]
    return _Parts(
        backbone,
        PyramidPool(1024, 512, before, [conv(512, 512, 1 if deform else 3)], style),
        {"16": up(256), "8": up(128)},
        {
            str(width // 8): BottomUp(PoolAndStride(width, width, style), neck_elan(2 * width))
            for width in (128, 256)
        },
        {
            str(width // 16): AnchorHead(
                RepConv(width, 2 * width, style), 2 * width, classes, width // 16, 0, style
            )
            for width in (128, 256, 512)
        },
        _FULL_ANCHORS,
    )
