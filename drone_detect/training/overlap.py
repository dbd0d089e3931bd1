"""Overlap between boxes, pair by pair. Boxes are (..., 4) xyxy."""

import torch
from torch import Tensor

_TINY = 1e-7


def iou(first: Tensor, second: Tensor) -> Tensor:
    low = torch.maximum(first[..., :2], second[..., :2])
    high = torch.minimum(first[..., 2:], second[..., 2:])
    shared = _area((high - low).clamp(min=0))
    both = _area(first[..., 2:] - first[..., :2]) + _area(second[..., 2:] - second[..., :2])
    return shared / (both - shared + _TINY)


def diou_loss(predicted: Tensor, true: Tensor) -> Tensor:
    """1 - IoU, plus the centres' squared distance over the enclosing box's squared diagonal."""
    low = torch.minimum(predicted[..., :2], true[..., :2])
    high = torch.maximum(predicted[..., 2:], true[..., 2:])
    apart = (predicted[..., :2] + predicted[..., 2:] - true[..., :2] - true[..., 2:]) / 2
    return (
        1 - iou(predicted, true) + apart.square().sum(-1) / ((high - low).square().sum(-1) + _TINY)
    )


def _area(sizes: Tensor) -> Tensor:
    return sizes[..., 0] * sizes[..., 1]
