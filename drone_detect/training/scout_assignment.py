"""Which cells learn which object. Time and memory follow the objects, not the cells."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from drone_detect.networks.grid import Level
from drone_detect.training.batch import Batch
from drone_detect.training.box_losses import iou

_POSITIVES_PER_OBJECT = 7


class Positives(NamedTuple):
    cells: Tensor  # (P,) into the batch's cells, flattened; none appears twice
    objects: Tensor  # (P,) into the batch's objects
    quality: Tensor  # (P,) the score to teach, 0 to 1


@torch.no_grad()
def assign(levels: Sequence[Level], boxes: Tensor, logits: Tensor, batch: Batch) -> Positives:
    """Of the cells around each object's centre, take those that already predict it best."""
    cells, allowed = _candidates(levels, batch.boxes_xyxy, batch.images_bgr.shape[1])
    cells = cells + batch.image_ids[:, None] * boxes.shape[1]
    overlap = iou(boxes.flatten(0, 1)[cells], batch.boxes_xyxy[:, None])
    score = logits.flatten(0, 1)[cells, batch.class_ids[:, None]].sigmoid()
    fitness, best = ((score.sqrt() * overlap**3 + 1e-12) * allowed).topk(_POSITIVES_PER_OBJECT)
    cells, overlap = cells.gather(1, best), overlap.gather(1, best)

    # A cell that several objects want goes to the one it overlaps most; ties go to the last.
    claim = torch.where(fitness > 0, overlap.double() + 1, 0)
    claim = claim * (1 + 1e-13 * torch.arange(len(claim), device=claim.device).double()[:, None])
    highest = claim.new_zeros(boxes.shape[0] * boxes.shape[1])
    highest.scatter_reduce_(0, cells.flatten(), claim.flatten(), "amax")
    won = (claim > 0) & (claim == highest[cells])

    fitness = fitness * won
    quality = fitness / fitness.amax(1, True).clamp(min=1e-12) * (overlap * won).amax(1, True)
    return Positives(cells[won], won.nonzero()[:, 0], quality[won])


def _candidates(levels: Sequence[Level], boxes_xyxy: Tensor, side_px: int) -> tuple[Tensor, Tensor]:
    """Each object's 3x3 cells on every level, and whether each may learn it: (N, 9 * levels)."""
    centres = (boxes_xyxy[:, :2] + boxes_xyxy[:, 2:]) / 2
    sizes = (boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).prod(1, True).sqrt()
    steps = torch.arange(-1, 2, device=boxes_xyxy.device)
    around = torch.cartesian_prod(steps, steps)
    cells, allowed, first = [], [], 0
    for level in levels:
        side = side_px // level.stride
        xy = (centres / level.stride).long()[:, None] + around
        fits = (sizes >= level.sizes_px[0]) & (sizes < level.sizes_px[1])
        allowed.append(fits & ((xy >= 0) & (xy < side)).all(-1))
        x, y = xy.clamp(0, side - 1).unbind(-1)
        cells.append(first + level.index(x, y, side // level.split))
        first += side**2
    return torch.cat(cells, 1), torch.cat(allowed, 1)
