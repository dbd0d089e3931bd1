from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from helpers import SMALL, terrain

from drone_detect.datasets import read_dataset
from drone_detect.training import photometry
from drone_detect.training.canvases import scale_hsv
from drone_detect.training.corpus import join
from drone_detect.training.crops import Crops
from drone_detect.training.mosaics import Mosaics
from drone_detect.training.recipes import RECIPES, Recipe
from drone_detect.training.store import Store
from drone_detect.training.team import Share

CPU = torch.device("cpu")
MOSAIC = replace(RECIPES["pdwt-yolo"], input_px=192, mixup=0, value=0)


def batches_of(shapes, recipe, share, change=lambda sample: sample):
    dataset = read_dataset(shapes, "train")
    dataset.samples = list(map(change, dataset.samples))
    return (Mosaics if recipe.batches == "mosaic" else Crops)(
        Store(join([dataset], 0), recipe), recipe, share
    )


@pytest.mark.parametrize(
    "recipe",
    [Recipe(**SMALL, mixup=0), MOSAIC, replace(MOSAIC, mosaic=0)],
    ids=["crops", "mosaic", "single"],
)
def test_boxes_stay_on_their_objects(shapes, monkeypatch, recipe):
    monkeypatch.setattr(photometry, "vary", lambda image, *_: image)
    batch = batches_of(shapes, recipe, Share(100, 0))[0].to(CPU)
    white, boxed = (
        batch.images_bgr[..., 1] > 180,
        torch.zeros(batch.images_bgr.shape[:3], dtype=torch.bool),
    )
    for (left, top, right, bottom), image in zip(
        batch.boxes_xyxy.round().int(), batch.image_ids, strict=True
    ):
        boxed[image, top:bottom, left:right] = True
    assert len(batch.class_ids) > 100
    assert white[boxed].float().mean() > 0.93
    assert boxed[white].float().mean() > 0.9


@pytest.mark.parametrize(
    "recipe", [Recipe(**SMALL, mixup=0, paste=0), MOSAIC], ids=["crops", "mosaic"]
)
def test_ignored_regions_move_with_the_picture(shapes, monkeypatch, recipe):
    def ignore_all_but_one(sample):
        return replace(
            sample,
            boxes_xyxy=sample.boxes_xyxy[:1],
            class_ids=sample.class_ids[:1],
            ignored_xyxy=sample.boxes_xyxy,
        )

    monkeypatch.setattr(photometry, "vary", lambda image, *_: image)
    batch = batches_of(shapes, recipe, Share(30, 0), ignore_all_but_one)[0].to(CPU)
    white = batch.images_bgr[:, 2::4, 2::4, 1] > 180
    assert (white != batch.background).float().mean() > 0.97
    assert batch.background[white].float().mean() < 0.1


def test_mixup_blends_two_mosaics_and_keeps_both_sets_of_labels(shapes):
    plain, mixed = (
        batches_of(shapes, replace(MOSAIC, mixup=mixup), Share(40, 0))[0].to(CPU)
        for mixup in (0, 1)
    )
    assert len(mixed.class_ids) == pytest.approx(2 * len(plain.class_ids), rel=0.25)
    assert (mixed.images_bgr > 240).sum() < 0.3 * (plain.images_bgr > 240).sum()


def test_an_epoch_uses_each_image_once_across_processes(shapes):
    teams = [batches_of(shapes, MOSAIC, Share(2, 0, rank, 2)) for rank in (0, 1)]
    assert sorted(
        index for step in range(5) for team in teams for index in team._next_in_epoch(step)
    ) == list(range(20))


@pytest.mark.parametrize("gains", [(1, 1, 1), (1.015, 1.6, 0.7), (0.99, 0.4, 1.4)])
def test_hsv_scaling_equals_opencvs(gains):
    picture = terrain(64, 64).astype(np.float32)
    hsv = cv2.cvtColor(picture, cv2.COLOR_BGR2HSV) * np.float32(gains)
    expected = cv2.cvtColor(np.minimum(hsv, np.float32([999, 1, 255])), cv2.COLOR_HSV2BGR)
    ours = scale_hsv(torch.from_numpy(picture).permute(2, 0, 1)[None], torch.tensor([gains]))
    assert np.allclose(ours[0].permute(1, 2, 0), expected, atol=0.01)


def test_a_picture_too_small_for_flying_scale_is_cropped_less_often(shapes, tmp_path):
    cv2.imwrite(str(small := tmp_path / "small.png"), np.full((64, 96, 3), 255, np.uint8))
    dataset = read_dataset(shapes, "train")
    whole = dataset.samples[0]
    dataset.samples = [whole, replace(whole, path=small, boxes_xyxy=whole.boxes_xyxy / 2)]
    recipe = Recipe(**SMALL, max_enlargement=1, near_object=1, mixup=0, paste=0, recolour=0)
    crops = Crops(Store(join([dataset], 0), recipe), recipe, Share(400, 0))[0].images_bgr
    white = (crops == 255).float().mean((1, 2, 3)) > 0.35
    assert white.float().mean() == pytest.approx(1 / 5, abs=0.06)  # a quarter of the area
