"""The pixel work of a mosaic batch, done on the training device: zoom, flip, mixup and HSV."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

GREY = 114


class Canvases(NamedTuple):
    """The first B canvases are the batch's. Each further one is mixed into one of those."""

    pixels_bgr: Tensor  # (B + K, 2S, 2S, 3) bytes
    mixed_into: Tensor  # (K,)
    zooms: Tensor  # (B + K, 2): a canvas point lands at point * zoom + shift; a negative mirrors
    shifts: Tensor  # (B + K, 2)
    mixed_shares: Tensor  # (K,)
    hsv_gains: Tensor  # (B, 3)

    def to(self, device: torch.device, non_blocking: bool = False) -> Tensor:
        """The finished (B, S, S, 3) images, made on `device`."""
        pixels, mixed_into, zooms, shifts, shares, gains = (
            tensor.to(device, non_blocking=non_blocking) for tensor in self
        )
        side, count = pixels.shape[1] // 2, len(gains)
        along = ((torch.arange(side, device=device) + 0.5)[:, None] - shifts[:, None]) / zooms[
            :, None
        ] / side - 1
        grid = torch.stack(torch.broadcast_tensors(along[:, None, :, 0], along[:, :, None, 1]), -1)
        images = (
            grid_sample(pixels.permute(0, 3, 1, 2).float().sub_(GREY), grid, align_corners=False)
            + GREY
        )
        images[mixed_into] = images[mixed_into].lerp(images[count:], shares.view(-1, 1, 1, 1))
        return scale_hsv(images[:count], gains).round().byte().permute(0, 2, 3, 1).contiguous()


def scale_hsv(images_bgr: Tensor, gains: Tensor) -> Tensor:
    """Multiply hue, saturation and value. Images are (B, 3, H, W) from 0 to 255."""
    blue, green, red = images_bgr.unbind(1)
    value = images_bgr.amax(1)
    chroma = value - images_bgr.amin(1)
    sixths = torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = torch.where(value == red, green - blue, sixths) / chroma.clamp(min=1e-6) % 6
    hue_gain, saturation_gain, value_gain = gains.T[..., None, None]
    saturation = (chroma / value.clamp(min=1e-6) * saturation_gain).clamp(max=1)
    turn = (hue * hue_gain)[:, None] + torch.tensor([1, 3, 5], device=hue.device).view(3, 1, 1)
    dip = (2 - (turn % 6 - 2).abs()).clamp(0, 1)
    return (value * value_gain).clamp(max=255)[:, None] * (1 - saturation[:, None] * dip)
