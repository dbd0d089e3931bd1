"""YOLOv7's dynamic-k assignment. Objects are scored in blocks, so memory follows the candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from drone_detect.networks.anchor_head import ANCHORS_PER_CELL, decode_boxes
from drone_detect.training.anchors import MAX_RATIO
from drone_detect.training.batch import Batch
from drone_detect.training.box_losses import iou

_PAIRS_PER_BLOCK = 1 << 21


class Places(NamedTuple):
    """Predictions, each for one object. A prediction may be listed more than once."""

    levels: Tensor  # (P,)
    indices: Tensor  # (P,) into the level's (B, rows, columns, anchors), flattened
    cells_xy: Tensor  # (P, 2)
    objects: Tensor  # (P,) into the batch's objects

    def take(self, which: Tensor) -> "Places":
        return Places(*(column[which] for column in self))

    def read(self, raw: Tensor, anchors_wh: Tensor, stride: int) -> tuple[Tensor, Tensor]:
        """Their logits and their boxes, if all are on the level of these arguments."""
        logits = raw.flatten(0, 3)[self.indices]
        return logits, decode_boxes(
            logits[:, :4], self.cells_xy, anchors_wh[self.indices % ANCHORS_PER_CELL], stride
        )


@torch.no_grad()
def assign_dynamic_k(
    levels: Sequence[Tensor], anchors_wh: Tensor, strides: Sequence[int], batch: Batch
) -> Places:
    nominated = [
        _nominate(number, raw.shape[1], anchors_wh[number], strides[number], batch)
        for number, raw in enumerate(levels)
    ]
    readings = map(Places.read, nominated, levels, anchors_wh, strides)
    logits, boxes = map(torch.cat, zip(*readings, strict=True))
    candidates = Places(*map(torch.cat, zip(*nominated, strict=True)))

    # The cross-entropy against a one-hot class, without a tensor of objects x candidates x classes.
    chance = (logits[:, 4:5].sigmoid() * logits[:, 5:].sigmoid()).sqrt().clamp(1e-6, 1 - 1e-6)
    against = -(1 - chance).log()
    class_costs = (against.sum(1, True) - against - chance.log()).T

    owners, images = torch.full_like(candidates.objects, -1), batch.image_ids[candidates.objects]
    for image in images.unique().tolist():
        objects, own = ((ids == image).nonzero()[:, 0] for ids in (batch.image_ids, images))
        chosen = _choose(
            batch.boxes_xyxy[objects], batch.class_ids[objects], boxes[own], class_costs[:, own]
        )
        owners[own] = torch.where(chosen >= 0, objects[chosen], -1)
    return candidates._replace(objects=owners).take(owners >= 0)


def _nominate(level: int, side: int, anchors_wh: Tensor, stride: int, batch: Batch) -> Places:
    """For each anchor that suits an object: the centre's cell, and its two nearer neighbours."""
    boxes = batch.boxes_xyxy
    ratios = (boxes[:, 2:] - boxes[:, :2])[:, None] / anchors_wh
    objects, anchors = (torch.maximum(ratios, 1 / ratios).amax(2) < MAX_RATIO).nonzero().unbind(1)
    centres = (boxes[objects, :2] + boxes[objects, 2:]) / (2 * stride)
    axes = torch.tensor([[0, 0], [1, 0], [0, 1]], device=boxes.device)
    cells = centres.long()[:, None] + torch.where(centres % 1 < 0.5, -1, 1)[:, None] * axes
    pairs, which = ((cells >= 0) & (cells < side)).all(2).nonzero().unbind(1)
    cells, objects = cells[pairs, which], objects[pairs]
    indices = (
        (batch.image_ids[objects] * side + cells[:, 1]) * side + cells[:, 0]
    ) * ANCHORS_PER_CELL + anchors[pairs]
    return Places(torch.full_like(objects, level), indices, cells, objects)


def _choose(true_boxes: Tensor, class_ids: Tensor, boxes: Tensor, class_costs: Tensor) -> Tensor:
    """For each of one image's candidates, the object that it learns, or -1."""
    takers = torch.zeros(len(boxes), dtype=torch.long, device=boxes.device)
    taker, cheapest, lowest = (
        takers.clone(),
        takers.clone(),
        torch.full_like(boxes[:, 0], torch.inf),
    )
    boxes = boxes.T.contiguous().T  # each coordinate in one run of memory
    block, most = max(1, _PAIRS_PER_BLOCK // len(boxes)), min(10, len(boxes))
    for first in range(0, len(true_boxes), block):
        overlap = iou(true_boxes[first : first + block, None], boxes)
        wanted = overlap.topk(most).values.sum(1, True).long().clamp(min=1)
        cost = class_costs[class_ids[first : first + block]] - 3 * (overlap + 1e-8).log()
        rows, ranks = (torch.arange(most, device=boxes.device) < wanted).nonzero().unbind(1)
        taken = cost.topk(most, largest=False).indices[rows, ranks]
        takers += torch.bincount(taken, minlength=len(boxes))
        taker[taken] = first + rows
        block_lowest, block_cheapest = cost.min(0)
        cheapest = torch.where(block_lowest < lowest, first + block_cheapest, cheapest)
        lowest = torch.minimum(lowest, block_lowest)
    # A candidate taken more than once goes to the cheapest of all objects.
    return torch.where(takers > 1, cheapest, torch.where(takers == 1, taker, -1))
