"""Overlap between boxes, and the losses built on it. Boxes are (..., 4) xyxy, pair by pair."""

import math

import torch
from torch import Tensor, nn

_TINY = 1e-7
_WIOU_ALPHA, _WIOU_DELTA, _WIOU_MOMENTUM = 1.9, 3.0, 1 - 0.5 ** (1 / 7000)


def iou(first: Tensor, second: Tensor) -> Tensor:
    shared, union = _shared_and_union(first, second)
    return shared / (union + _TINY)


class BoxLoss(nn.Module):
    """`ciou`, `giou`, `diou`, `eiou` or `wiou` (version 3), for each pair."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.mean_loss: Tensor  # WIoU weighs a pair by how its plain loss compares with this
        self.register_buffer("mean_loss", torch.tensor(1.0))

    def forward(self, predicted: Tensor, true: Tensor) -> Tensor:
        plain = 1 - iou(predicted, true)
        around = torch.maximum(predicted[..., 2:], true[..., 2:]) - torch.minimum(
            predicted[..., :2], true[..., :2]
        )
        if self.kind == "giou":
            return plain + 1 - _shared_and_union(predicted, true)[1] / (_area(around) + _TINY)
        apart = (
            ((predicted[..., :2] + predicted[..., 2:] - true[..., :2] - true[..., 2:]) / 2)
            .square()
            .sum(-1)
        )
        diagonal = around.square().sum(-1) + _TINY
        if self.kind == "wiou":
            # The diagonal is detached, or a larger enclosing box would be rewarded.
            return self._focus(plain.detach()) * (apart / diagonal.detach()).exp() * plain
        loss = plain + apart / diagonal
        sizes, true_sizes = _sizes(predicted), _sizes(true)
        if self.kind == "eiou":
            return loss + ((sizes - true_sizes).square() / (around.square() + _TINY)).sum(-1)
        if self.kind == "ciou":
            shape = 4 / math.pi**2 * (_slant(true_sizes) - _slant(sizes)).square()
            return loss + (shape / (plain + shape + _TINY)).detach() * shape
        return loss

    def _focus(self, plain: Tensor) -> Tensor:
        if self.training and plain.numel():
            self.mean_loss.lerp_(plain.mean().nan_to_num(1), _WIOU_MOMENTUM)
        outlierness = plain / self.mean_loss
        return outlierness / (_WIOU_DELTA * _WIOU_ALPHA ** (outlierness - _WIOU_DELTA))


def _shared_and_union(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    width, height = (
        (
            torch.minimum(first[..., axis + 2], second[..., axis + 2])
            - torch.maximum(first[..., axis], second[..., axis])
        ).clamp(min=0)
        for axis in (0, 1)
    )
    shared = width * height
    return shared, _area(_sizes(first)) + _area(_sizes(second)) - shared


def _sizes(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def _area(sizes: Tensor) -> Tensor:
    return sizes[..., 0] * sizes[..., 1]


def _slant(sizes: Tensor) -> Tensor:
    return (sizes[..., 0] / (sizes[..., 1] + _TINY)).atan()
