import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import terrain
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import binary_cross_entropy

from drone_detect.networks.catalogue import build_network
from drone_detect.networks.scout import Scout
from drone_detect.training import anchor_assignment, scout_assignment
from drone_detect.training.anchor_loss import AnchorLoss
from drone_detect.training.anchors import fit_anchors
from drone_detect.training.batch import Batch
from drone_detect.training.box_losses import BoxLoss, iou
from drone_detect.training.recipes import RECIPES, Recipe
from drone_detect.training.scout_loss import ScoutLoss

PREDICTED, TRUE = torch.tensor([[3.0, 3, 7, 7]]), torch.tensor([[3.0, 4, 9, 8]])
LOSSES = {"giou": 0.63810, "diou": 0.60422, "ciou": 0.60464, "eiou": 0.71533, "wiou": 0.74090}


def one_image(boxes, background=True, labelled=(True, True)):
    count = len(boxes)
    return Batch(
        torch.from_numpy(terrain(64, 64))[None],
        torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4),
        torch.arange(count) % 2,
        torch.zeros(count, dtype=torch.long),
        torch.full((1, 16, 16), background),
        torch.tensor([labelled]),
    )


@pytest.fixture(scope="module")
def pdwt():
    return build_network("pdwt-yolo", 2)


def random_levels(network, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return [
        torch.randn(1, 64 // stride, 64 // stride, 3, 7, generator=generator).requires_grad_()
        for stride in network.strides
    ]


@pytest.mark.parametrize("kind", LOSSES)
def test_box_losses_by_hand(kind):
    loss = BoxLoss(kind).eval()
    loss.mean_loss.fill_(0.5)
    assert iou(PREDICTED, TRUE).item() == pytest.approx(0.42857, abs=1e-5)
    assert loss(PREDICTED, TRUE).item() == pytest.approx(LOSSES[kind], abs=1e-5)
    assert loss.mean_loss == 0.5


def test_wious_mean_moves_in_training():
    loss = BoxLoss("wiou")
    loss(PREDICTED, TRUE)
    assert 1 - loss.mean_loss.item() == pytest.approx(9.9e-5 * 0.42857, rel=0.01)


@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("boxes", [[], [[20, 20, 30, 36], [20, 20, 30, 36], [0, 0, 0.5, 64]]])
def test_every_box_loss_works_with_both_heads(kind, boxes, pdwt):
    batch, recipe, scout = one_image(boxes), Recipe(box_loss=kind, label_smoothing=0.2), Scout(2)
    for network, objective in (
        (scout, ScoutLoss(recipe, Scout.levels)),
        (pdwt, AnchorLoss(recipe, pdwt)),
    ):
        losses = objective(network(batch.images_bgr), batch)
        (gradient,) = torch.autograd.grad(losses.sum(), network.backbone[0][0][1].bias)
        assert losses.isfinite().all()
        assert gradient.isfinite().all()
        assert (losses[0] > 0) == bool(boxes)


def test_smoothed_labels_and_scaled_gains():
    full, pdwt = (
        AnchorLoss(RECIPES[name], build_network(small, 10))
        for name, small in (("yolov7-improved", "yolov7-tiny"), ("pdwt-yolo", "pdwt-yolo"))
    )
    assert full.class_targets(torch.tensor([0]), 10)[0, :2].tolist() == pytest.approx(
        [0.8, 0.0222], abs=1e-4
    )
    assert full.gains(640) == pytest.approx([0.05, 0.7, 0.0375])
    assert pdwt.gains(640) == pytest.approx([0.0375, 0.75, 0.046875])


@pytest.mark.parametrize("literal", [False, True])
def test_objectness_of_empty_ground_by_hand(pdwt, literal):
    levels = [torch.zeros_like(level) for level in random_levels(pdwt)]
    losses = AnchorLoss(replace(RECIPES["pdwt-yolo"], literal_loss=literal), pdwt)(
        levels, one_image([])
    )
    expected = (
        0.3 * 0.05 * 0.25 * 3 * (256 + 64 + 16 + 4) if literal else 0.75 * 0.01 * 5.31 * math.log(2)
    )
    assert losses.tolist() == pytest.approx([0, expected, 0], rel=1e-4)


def plain_dynamic_k(network, levels, batch):
    """The rule as it is stated, one loop at a time. Returns (level, index, object) triples."""
    candidates = []
    for level, (raw, stride) in enumerate(zip(levels, network.strides, strict=True)):
        side = raw.shape[1]
        for box in batch.boxes_xyxy:
            x, y = ((box[:2] + box[2:]) / 2 / stride).tolist()
            cells = [
                (int(x), int(y)),
                (int(x) + (1 if x % 1 >= 0.5 else -1), int(y)),
                (int(x), int(y) + (1 if y % 1 >= 0.5 else -1)),
            ]
            for number, anchor in enumerate(network.anchors_wh[level]):
                ratio = (box[2:] - box[:2]) / anchor
                for i, j in cells if max(*ratio, *(1 / ratio)) < 4 else ():
                    if 0 <= i < side and 0 <= j < side:
                        p = raw[0, j, i, number].sigmoid()
                        centre, size = (
                            (2 * p[:2] - 0.5 + torch.tensor([i, j])) * stride,
                            (2 * p[2:4]) ** 2 * anchor,
                        )
                        candidates.append(
                            (
                                level,
                                (j * side + i) * 3 + number,
                                torch.cat([centre - size / 2, centre + size / 2]),
                                (p[4] * p[5:]).sqrt(),
                            )
                        )
    boxes, chances = (torch.stack([candidate[part] for candidate in candidates]) for part in (2, 3))
    costs, takers = [], [[] for _ in candidates]
    for number, (box, class_id) in enumerate(zip(batch.boxes_xyxy, batch.class_ids, strict=True)):
        overlap = iou(box, boxes)
        one_hot = torch.eye(2)[class_id].expand_as(chances)
        costs.append(
            binary_cross_entropy(chances, one_hot, reduction="none").sum(1)
            - 3 * (overlap + 1e-8).log()
        )
        for taken in costs[-1].argsort()[: max(1, int(overlap.sort().values[-10:].sum()))]:
            takers[taken].append(number)
    return {
        (*candidate[:2], who[0] if len(who) == 1 else int(torch.stack(costs)[:, index].argmin()))
        for index, (candidate, who) in enumerate(zip(candidates, takers, strict=True))
        if who
    }


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_dynamic_k_in_blocks_equals_the_plain_rule(pdwt, seed, count):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 30, (count, 2))
    batch, levels = (
        one_image(np.hstack([corners, corners + rng.uniform(4, 30, (count, 2))])),
        random_levels(pdwt, seed),
    )
    with pytest.MonkeyPatch.context() as patch, torch.no_grad():
        patch.setattr(anchor_assignment, "_PAIRS_PER_BLOCK", 150)
        places = anchor_assignment.assign_dynamic_k(levels, pdwt.anchors_wh, pdwt.strides, batch)
        expected = plain_dynamic_k(pdwt, levels, batch)
    found = set(
        zip(places.levels.tolist(), places.indices.tolist(), places.objects.tolist(), strict=True)
    )
    # A prediction nominated twice ties with itself, so which object gets which copy may differ.
    assert {triple[:2] for triple in found} == {triple[:2] for triple in expected}
    assert len(found ^ expected) <= count


def test_anchors_are_refitted_only_when_they_do_not_suit():
    anchors = build_network("yolov7", 1).anchors_wh.numpy()
    rng = np.random.default_rng(0)
    assert fit_anchors(rng.uniform(20, 200, (300, 2)), anchors, 0) is anchors
    small = rng.uniform(2, 9, (300, 2))
    fitted = fit_anchors(small, anchors, 0)
    assert fitted.shape == (3, 3, 2)
    assert (np.diff(fitted.prod(2).ravel()) >= 0).all()
    assert abs(np.log(small[:, None] / fitted.reshape(-1, 2))).max(2).min(1).max() < np.log(1.6)


def test_scouts_cells_are_listed_where_the_index_says():
    for level in Scout.levels:
        centres = level.centres(3, 5, torch.device("cpu"))
        x, y = (centres / level.stride).long().unbind(1)
        assert level.index(x, y, 5).tolist() == list(range(len(centres)))


def test_no_cell_of_scout_learns_two_objects_even_if_they_are_the_same():
    batch = one_image([[20, 20, 30, 36], [20, 20, 30, 36], [24, 20, 34, 36], [50, 0, 64, 5]])
    cells, objects, quality = scout_assignment.assign(
        Scout.levels, *Scout(2)(batch.images_bgr)[:2], batch
    )
    assert len(cells) == len(cells.unique())
    assert {1, 2, 3} <= set(objects.tolist())
    assert 0 <= quality.min() < quality.max() <= 1


@pytest.mark.parametrize(
    ("options", "taught"),
    [
        ({}, [True, True]),
        ({"background": False}, [False, False]),
        ({"labelled": (True, False)}, [True, False]),
    ],
)
def test_ignored_regions_and_unlabelled_classes_are_not_background(options, taught, pdwt):
    batch = one_image([], **options)
    boxes, logits, *_ = Scout(2)(batch.images_bgr)
    (gradient,) = torch.autograd.grad(
        ScoutLoss(Recipe(), Scout.levels)((boxes, logits), batch).sum(), logits
    )
    assert (gradient[0].sum(0) > 0).tolist() == taught

    levels = random_levels(pdwt)
    (gradient,) = torch.autograd.grad(AnchorLoss(Recipe(), pdwt)(levels, batch).sum(), levels[0])
    seen = levels[0][..., 5:].argmax(-1)
    assert [bool(gradient[..., 4][seen == class_id].any()) for class_id in (0, 1)] == taught
