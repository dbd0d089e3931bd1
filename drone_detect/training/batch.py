"""What the trainer learns from in one step, and what a source of such batches offers."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

MASK_STRIDE_PX = 4


class Batch(NamedTuple):
    images_bgr: Any  # (B, S, S, 3) bytes; or, until it is on the device, what they are made from
    boxes_xyxy: Tensor  # (N, 4), the objects of all images
    class_ids: Tensor  # (N,)
    image_ids: Tensor  # (N,), ascending
    background: Tensor  # (B, S/4, S/4) bool: false where nothing may be taught as background
    labelled: Tensor  # (B, classes) bool

    def to(self, device: torch.device) -> "Batch":
        images = self.images_bgr.to(device, non_blocking=True)
        return Batch(images, *(tensor.to(device, non_blocking=True) for tensor in self[1:]))


class Labels(NamedTuple):
    """One training picture's."""

    boxes_xyxy: np.ndarray
    class_ids: np.ndarray
    ignored_xyxy: np.ndarray
    labelled: np.ndarray  # (classes,) bool

    def joined(self, other: "Labels") -> "Labels":
        columns = (np.concatenate(pair) for pair in zip(self[:3], other[:3], strict=True))
        return Labels._make([*columns, self.labelled & other.labelled])


class Batches(Protocol):
    """Item i is the batch of step i. It depends only on the seed, so a resumed run repeats it."""

    @property
    def steps_per_epoch(self) -> float: ...

    def __getitem__(self, step: int) -> Batch: ...


def collate(images_bgr: Any, labels: Sequence[Labels], side_px: int) -> Batch:
    background = np.ones((len(labels), side_px // MASK_STRIDE_PX, side_px // MASK_STRIDE_PX), bool)
    for mask, picture in zip(background, labels, strict=True):
        for left, top, right, bottom in (
            (picture.ignored_xyxy.clip(0) / MASK_STRIDE_PX).round().astype(int)
        ):
            mask[top:bottom, left:right] = False
    arrays = (
        np.concatenate([picture.boxes_xyxy for picture in labels]).astype(np.float32),
        np.concatenate([picture.class_ids for picture in labels]),
        np.repeat(np.arange(len(labels)), [len(picture.class_ids) for picture in labels]),
        background,
        np.stack([picture.labelled for picture in labels]),
    )
    return Batch(images_bgr, *map(torch.from_numpy, arrays))


def moved_boxes(boxes_xyxy: np.ndarray, linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Boxes after an affine map. Objects are rounded, so a tilt grows their boxes only a little."""
    centres = (boxes_xyxy[:, :2] + boxes_xyxy[:, 2:]) / 2 @ linear.T + shift
    half = abs(boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]) / 2
    half = (half**1.5 @ abs(linear.T) ** 1.5) ** (1 / 1.5)
    return np.concatenate([centres - half, centres + half], 1)
