"""The loss of an anchor-free head."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from drone_detect.networks.grid import Level
from drone_detect.training.batch import MASK_STRIDE_PX, Batch
from drone_detect.training.objective import Objective
from drone_detect.training.recipes import Recipe
from drone_detect.training.scout_assignment import assign


class ScoutLoss(Objective):
    parts = ("box", "class")

    def __init__(self, recipe: Recipe, levels: tuple[Level, ...]) -> None:
        super().__init__(recipe)
        self._levels = levels

    def forward(self, output: tuple[Tensor, ...], batch: Batch) -> Tensor:
        boxes, logits = output[:2]
        cells, objects, quality = assign(self._levels, boxes.detach(), logits.detach(), batch)
        side = batch.images_bgr.shape[1]
        centres = [
            level.centres(side // level.feature_stride, side // level.feature_stride, boxes.device)
            for level in self._levels
        ]
        x, y = (torch.cat(centres) / MASK_STRIDE_PX).long().unbind(1)
        taught = (batch.background[:, y, x, None] & batch.labelled[:, None]).flatten(0, 1).float()
        taught[cells] = 1
        targets = torch.zeros_like(taught)
        targets[cells] = (
            self.class_targets(batch.class_ids[objects], logits.shape[2]) * quality[:, None]
        )

        class_loss = binary_cross_entropy_with_logits(
            logits.flatten(0, 1), targets, taught, reduction="sum"
        )
        box_loss = self.box_loss(boxes.flatten(0, 1)[cells], batch.boxes_xyxy[objects]) @ quality
        return torch.stack([box_loss * self.recipe.box_weight, class_loss]) / quality.sum().clamp(
            min=len(boxes)
        )
