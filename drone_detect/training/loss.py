"""The training loss of an anchor-free head."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from drone_detect.networks.grid import Level
from drone_detect.training.assignment import assign
from drone_detect.training.crops import MASK_STRIDE_PX, Batch
from drone_detect.training.overlap import diou_loss

_BOX_WEIGHT = 5.0


def detection_loss(levels: Sequence[Level], boxes: Tensor, logits: Tensor, batch: Batch) -> Tensor:
    """The class loss and the box loss, as a tensor of two."""
    cells, objects, quality = assign(levels, boxes.detach(), logits.detach(), batch)
    side = batch.images_bgr.shape[1]
    centres = torch.cat(
        [
            level.centres(side // level.feature_stride, side // level.feature_stride, boxes.device)
            for level in levels
        ]
    )
    x, y = (centres / MASK_STRIDE_PX).long().unbind(1)
    taught = (batch.background[:, y, x, None] & batch.labelled[:, None]).flatten(0, 1).float()
    taught[cells] = 1
    targets = torch.zeros_like(taught)
    targets[cells, batch.class_ids[objects]] = quality

    class_loss = binary_cross_entropy_with_logits(
        logits.flatten(0, 1), targets, taught, reduction="sum"
    )
    box_loss = (diou_loss(boxes.flatten(0, 1)[cells], batch.boxes_xyxy[objects]) * quality).sum()
    return torch.stack([class_loss, box_loss * _BOX_WEIGHT]) / quality.sum().clamp(min=len(boxes))
