"""Distillation: a trained scout shows a new one what it sees in each batch."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pixel_unshuffle

from drone_detect.errors import InputError
from drone_detect.networks.blocks import fused
from drone_detect.networks.network import Network
from drone_detect.networks.scout import AnchorFree
from drone_detect.training.box_losses import BoxLoss
from drone_detect.training.start import Source

_BOX_WEIGHT, _FEATURE_WEIGHT = 2.5, 2.0  # where that of the scores is 1
_LEAST_SCORE = 0.1  # at which the teacher's box is worth learning
_RIDGE = 1e-3


class Teacher:
    def __init__(
        self, source: Source, pupil: Network, classes: list[str], device: torch.device
    ) -> None:
        if not (isinstance(source.network, AnchorFree) and isinstance(pupil, AnchorFree)):
            raise InputError("a teacher and the network that it teaches must both be scouts")
        shared = [pair for pair in enumerate(source.places_of(classes)) if pair[1] is not None]
        if not shared:
            raise InputError(f"the teacher knows none of the classes {classes}")
        self._pupils_classes, self._own_classes = torch.tensor(shared, device=device).T
        self._network = fused(source.network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._levels, self._box_loss = pupil.levels, BoxLoss("diou")
        self._orders: dict[int, Tensor] = {}  # by the crops' side

    @torch.no_grad()
    def look(self, images_bgr: Tensor) -> tuple[Tensor, ...]:
        """What the pupil gives in train mode, with the cells in the pupil's order."""
        features = self._network.features(images_bgr)
        boxes, logits = self._network.predict(features)
        if (side_px := images_bgr.shape[1]) not in self._orders:
            self._orders[side_px] = self._order(side_px, features)
        return boxes[:, self._orders[side_px]], logits[:, self._orders[side_px]], *features

    def _order(self, side_px: int, features: Sequence[Tensor]) -> Tensor:
        order, first = [], 0
        for own, pupils, maps in zip(self._network.levels, self._levels, features, strict=True):
            side = side_px // pupils.feature_stride
            x, y = (pupils.centres(side, side, maps.device) / pupils.stride).long().unbind(1)
            order.append(first + own.index(x, y, maps.shape[3]))
            first += len(x)
        return torch.cat(order)

    def loss(self, output: tuple[Tensor, ...], seen: tuple[Tensor, ...]) -> Tensor:
        (boxes, logits, *features), (own_boxes, own_logits, *own_features) = output, seen
        logits = logits.index_select(2, self._pupils_classes)
        scores = own_logits.index_select(2, self._own_classes).sigmoid()
        best = scores.amax(2)
        sure = best > _LEAST_SCORE
        # Cross-entropy is least, but not 0, where the two agree.
        score_loss = binary_cross_entropy_with_logits(logits, scores, reduction="sum")
        box_loss = self._box_loss(boxes[sure], own_boxes[sure]) @ best[sure]
        by_object = score_loss + _BOX_WEIGHT * box_loss
        feature_loss = torch.stack(list(map(unexplained, features, own_features))).sum()
        return by_object / best[sure].sum().clamp(min=len(boxes)) + _FEATURE_WEIGHT * feature_loss


def unexplained(features: Tensor, wanted: Tensor) -> Tensor:
    """The share of the variance of `wanted` that no linear map of `features` gives, 0 to 1.

    The map is solved for in each batch, so there is no adapter to train or to store.
    """
    side = min(features.shape[3], wanted.shape[3])
    given, wanted = _by_position(features, side), _by_position(wanted, side)
    with torch.no_grad():
        gram = given.T @ given
        gram.diagonal().add_(_RIDGE * gram.diagonal().mean() + 1e-6)
        best_map = torch.linalg.solve(gram, given.T @ wanted)
    return (given @ best_map - wanted).square().sum() / wanted.square().sum().clamp(min=1e-6)


def _by_position(maps: Tensor, side: int) -> Tensor:
    """(B * side * side, values), centred. A finer map gives all of its values at a position."""
    rows = pixel_unshuffle(maps, maps.shape[3] // side).permute(0, 2, 3, 1).flatten(0, 2).float()
    return rows - rows.mean(0)
