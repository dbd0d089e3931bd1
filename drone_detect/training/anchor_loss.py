"""YOLOv7's loss, and the patrol paper's as that paper prints it."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from drone_detect.networks.yolov7 import YoloV7
from drone_detect.training.anchor_assignment import assign_dynamic_k
from drone_detect.training.batch import MASK_STRIDE_PX, Batch
from drone_detect.training.box_losses import iou
from drone_detect.training.objective import Objective
from drone_detect.training.recipes import Recipe

_OBJECTNESS_BY_LEVEL = {3: (4, 1, 0.4), 4: (4, 1, 0.25, 0.06)}
_LITERAL_GAINS, _LITERAL_NEGATIVE_SHARE = (0.2, 0.3, 0.15), 0.05


class AnchorLoss(Objective):
    parts = ("box", "objectness", "class")

    def __init__(self, recipe: Recipe, network: YoloV7) -> None:
        super().__init__(recipe)
        self._anchors_wh, self._strides, self._classes = (
            network.anchors_wh,
            network.strides,
            network.classes,
        )

    def forward(self, levels: list[Tensor], batch: Batch) -> Tensor:
        positives = assign_dynamic_k(levels, self._anchors_wh, self._strides, batch)
        total = levels[0].new_zeros(3)
        for number, (raw, stride) in enumerate(zip(levels, self._strides, strict=True)):
            places = positives.take(positives.levels == number)
            logits, boxes = places.read(raw, self._anchors_wh[number], stride)
            true_boxes = batch.boxes_xyxy[places.objects]
            box_losses = self.box_loss(boxes, true_boxes)
            class_losses = cross_entropy(
                logits[:, 5:],
                self.class_targets(batch.class_ids[places.objects], self._classes),
                reduction="none",
            )

            objectness = raw[..., 4].flatten()
            quality = 1 - box_losses if self.box_loss.kind == "ciou" else iou(boxes, true_boxes)
            targets = torch.zeros_like(objectness).scatter_reduce(
                0, places.indices, quality.detach(), "amax"
            )
            taught = _background(raw, stride, batch) * (
                _LITERAL_NEGATIVE_SHARE if self.recipe.literal_loss else 1.0
            )
            taught[places.indices] = 1

            if self.recipe.literal_loss:
                parts = [
                    box_losses.sum(),
                    (objectness.sigmoid() - targets).square() @ taught,
                    class_losses.sum(),
                ]
            else:
                count, weight = max(1, len(boxes)), _OBJECTNESS_BY_LEVEL[len(levels)][number]
                parts = [
                    box_losses.sum() / count,
                    weight * cross_entropy(objectness, targets, taught),
                    class_losses.sum() / (count * self._classes),
                ]
            total = total + torch.stack(parts)
        if self.recipe.literal_loss:
            return total * total.new_tensor(_LITERAL_GAINS) / max(1, len(positives.objects))
        return total * total.new_tensor(self.gains(batch.images_bgr.shape[1]))

    def gains(self, side_px: int) -> list[float]:
        """The recipe's gains are for three levels, 80 classes and 640 pixels."""
        recipe = self.recipe
        gains = (
            recipe.box_gain,
            recipe.objectness_gain * (side_px / 640) ** 2,
            recipe.class_gain * self._classes / 80,
        )
        return [gain * 3 / len(self._strides) for gain in gains]


def _background(raw: Tensor, stride: int, batch: Batch) -> Tensor:
    """Whether each prediction may be taught that nothing is there, flattened."""
    step = stride // MASK_STRIDE_PX
    allowed = (
        batch.background[:, step // 2 :: step, step // 2 :: step, None]
        .expand(raw.shape[:4])
        .flatten(1)
    )
    if (
        not batch.labelled.all()
    ):  # where it sees a class that this image does not label, it may be right
        allowed = allowed & batch.labelled.gather(1, raw[..., 5:].argmax(4).flatten(1))
    return allowed.flatten()
