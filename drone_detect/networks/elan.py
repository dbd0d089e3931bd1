"""YOLOv7's building blocks.

Layers are created, and their outputs joined, in the order that YOLOv7's checkpoints store them.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d

from drone_detect.networks.blocks import ConvBlock, Style


class Elan(nn.Module):
    """Two 1x1 branches, the second feeding a chain; every `tap`-th link is joined with both."""

    def __init__(
        self, channels: tuple[int, int, int], chain: Iterable[nn.Module], tap: int, style: Style
    ) -> None:
        super().__init__()
        first, hidden, last = channels
        self.bypass, self.entry = (ConvBlock(first, hidden, 1, style=style) for _ in range(2))
        self.chain, self._tap = nn.ModuleList(chain), tap
        self.merge = ConvBlock(4 * hidden, last, 1, style=style)

    def forward(self, features: Tensor) -> Tensor:
        linked = self.entry(features)
        joined = [linked, self.bypass(features)]
        for number, link in enumerate(self.chain, 1):
            linked = link(linked)
            if number % self._tap == 0:
                joined.insert(0, linked)
        return self.merge(torch.cat(joined, 1))


class PoolAndStride(nn.Module):
    """Halves the size by pooling and by a strided convolution, side by side."""

    def __init__(self, channels_in: int, half_out: int, style: Style) -> None:
        super().__init__()
        self.pooled = nn.Sequential(
            nn.MaxPool2d(2), ConvBlock(channels_in, half_out, 1, style=style)
        )
        self.strided = nn.Sequential(
            ConvBlock(channels_in, half_out, 1, style=style),
            ConvBlock(half_out, half_out, 3, 2, style=style),
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([self.strided(features), self.pooled(features)], 1)


class PyramidPool(nn.Module):
    """5x5, 9x9 and 13x13 max-pools on a main path, joined with a bypass.

    The full network has further layers `before` and `after` the pools, and the tiny one has none.
    """

    def __init__(
        self,
        channels_in: int,
        width: int,
        before: list[nn.Module],
        after: list[nn.Module],
        style: Style,
    ) -> None:
        super().__init__()
        self._tiny = not before
        self.branches = nn.ModuleList(
            ConvBlock(channels_in, width, 1, style=style) for _ in range(2)
        )
        self.before = nn.Sequential(*before)
        self.after = nn.Sequential(ConvBlock(4 * width, width, 1, style=style), *after)
        self.merge = ConvBlock(2 * width, width, 1, style=style)

    def forward(self, features: Tensor) -> Tensor:
        order = -1 if self._tiny else 1
        main, bypass = [branch(features) for branch in self.branches][::order]
        pools = [self.before(main)]
        for _ in range(3):  # a 5x5 of a 5x5 is a 9x9
            pools.append(max_pool2d(pools[-1], 5, 1, 2))
        return self.merge(torch.cat([self.after(torch.cat(pools[::order], 1)), bypass], 1))


class TopDown(nn.Module):
    """Joins a backbone map with the deeper map, doubled in size, and mixes them."""

    def __init__(self, deeper: nn.Module, skip: nn.Module, mix: nn.Module) -> None:
        super().__init__()
        self.deeper, self.skip, self.mix = deeper, skip, mix

    def forward(self, deeper: Tensor, skip: Tensor) -> Tensor:
        return self.mix(
            torch.cat([self.skip(skip), interpolate(self.deeper(deeper), scale_factor=2.0)], 1)
        )


class BottomUp(nn.Module):
    """Joins the finer map, halved in size, with a top-down map, and mixes them."""

    def __init__(self, halve: nn.Module, mix: nn.Module) -> None:
        super().__init__()
        self.halve, self.mix = halve, mix

    def forward(self, finer: Tensor, across: Tensor) -> Tensor:
        return self.mix(torch.cat([self.halve(finer), across], 1))
