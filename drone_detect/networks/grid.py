"""The cells at which an anchor-free head predicts, and the order in which it lists them."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Level:
    """Each position of a feature map predicts for `split` x `split` cells."""

    feature_stride: int
    split: int
    sizes_px: tuple[float, float]  # the range of sqrt(box area) that the level learns

    @property
    def stride(self) -> int:
        return self.feature_stride // self.split

    def centres(self, rows: int, columns: int, device: torch.device) -> Tensor:
        """(cells, 2) x and y in pixels, for a feature map of this shape."""
        outer = [torch.arange(count, device=device) * self.split for count in (rows, columns)]
        inner = torch.arange(self.split, device=device) + 0.5
        y = outer[0].view(-1, 1, 1, 1) + inner.view(-1, 1)
        x = outer[1].view(-1, 1, 1) + inner
        return torch.stack(torch.broadcast_tensors(x, y), -1).reshape(-1, 2) * self.stride

    def index(self, x: Tensor, y: Tensor, columns: int) -> Tensor:
        """Where the cell in column `x` and row `y` stands in `centres`."""
        split = self.split
        return ((y // split * columns + x // split) * split + y % split) * split + x % split
