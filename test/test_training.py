import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from helpers import matched_share, terrain, wait_for

from drone_detect import Detector, InputError
from drone_detect.datasets import read_dataset
from drone_detect.detection.backends import WEIGHTS_FOLDER
from drone_detect.networks.scout import Scout
from drone_detect.networks.storage import load_network
from drone_detect.training import photometry
from drone_detect.training.assignment import assign
from drone_detect.training.checkpoint import load_checkpoint
from drone_detect.training.corpus import join
from drone_detect.training.crops import Batch, Crops
from drone_detect.training.learner import Learner
from drone_detect.training.loss import detection_loss
from drone_detect.training.overlap import diou_loss
from drone_detect.training.recipes import Recipe, load_recipe
from drone_detect.training.run import train

SMALL = {
    "pretrained": False,
    "input_px": 192,
    "crop_px": 64,
    "batch": 8,
    "gpu_batch": 8,
    "learning_rate": 0.01,
}


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """A YOLO data set of white boxes on textured ground."""
    root, rng = tmp_path_factory.mktemp("shapes"), np.random.default_rng(0)
    for split, count in (("train", 20), ("val", 5)):
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)
        for number in range(count):
            image, lines = terrain(192, 128, int(rng.integers(1000))) // 2, []
            for left in (10, 70, 130):
                x, y, width, height = (
                    left + rng.integers(20),
                    rng.integers(10, 90),
                    *rng.integers(10, 26, 2),
                )
                image[y : y + height, x : x + width] = 255
                box = np.array([x + width / 2, y + height / 2, width, height]) / (
                    192,
                    128,
                    192,
                    128,
                )
                lines.append(" ".join(map(str, [0, *box])))
            cv2.imwrite(str(root / f"images/{split}/{number}.png"), image)
            (root / f"labels/{split}/{number}.txt").write_text("\n".join(lines))
    (root / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [crate]")
    (root / "recipe.yaml").write_text(json.dumps(SMALL))
    return root


def one_image(boxes, background=True, labelled=(True, True)):
    count = len(boxes)
    return Batch(
        torch.zeros(1, 64, 64, 3, dtype=torch.uint8),
        torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4),
        *[torch.zeros(count, dtype=torch.long)] * 2,
        torch.full((1, 16, 16), background),
        torch.tensor([labelled]),
    )


def test_train_killed_resumed_exported_and_scored(cli, shapes, tmp_path):
    arguments = [
        "train",
        shapes,
        "--out",
        tmp_path,
        "--recipe",
        shapes / "recipe.yaml",
        "--epochs",
        25,
    ]
    with subprocess.Popen([sys.executable, "-m", "drone_detect", *map(str, arguments)]) as process:
        wait_for((tmp_path / "checkpoint.safetensors").exists, 120)
        process.kill()
    assert "--resume" in cli(*arguments, status=2).stderr
    assert "100%" in cli(*arguments, "--resume").stderr
    exported = cli(
        "export", tmp_path / "model.safetensors", "--out", tmp_path / "m.onnx", "--data", shapes
    )
    assert exported.stdout == f"{tmp_path / 'm.onnx'}\n"
    assert (
        json.loads(cli("eval", shapes, "--model", tmp_path / "m.onnx", "--json").stdout)["map50"]
        > 90
    )
    assert (
        "trained on 19 of these 20"
        in cli("eval", shapes, "--model", tmp_path / "m.onnx", "--split", "train").stderr
    )


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_an_export_finds_what_torch_finds_at_any_shape(cli, street, tmp_path, precision):
    cli("export", "rgb", "--out", tmp_path / "m.onnx", "--precision", precision)
    assert b"site-packages" not in (tmp_path / "m.onnx").read_bytes()
    exported, original = (
        Detector(tmp_path / "m.onnx"),
        Detector(WEIGHTS_FOLDER / "rgb.safetensors", device="cpu"),
    )
    for picture in (street, street[:, 400:1000]):
        assert matched_share(original(picture), exported(picture), 0.5) > (
            0.999 if precision == "fp32" else 0.9
        )


def test_a_restored_learner_takes_the_very_same_steps(shapes):
    recipe = Recipe(**SMALL)
    crops = Crops(join([read_dataset(shapes, "train")], 0), recipe, 4, seed=1)
    first, second = (Learner(Scout(1), recipe, torch.device("cpu")) for _ in range(2))
    first.step(crops[0], 0, 0)
    second.restore({name: tensor.clone() for name, tensor in first.state().items()})
    for step in (1, 2):
        assert first.step(crops[step], step, 0) == pytest.approx(
            second.step(crops[step], step, 0), rel=1e-4
        )


def test_a_budget_in_minutes_and_fine_tuning_on_new_classes(shapes, tmp_path):
    model = train(
        [shapes], tmp_path, recipe=str(shapes / "recipe.yaml"), minutes=0.01, weights="thermal"
    )
    state, _ = load_checkpoint(tmp_path / "checkpoint.safetensors")
    assert state.spent_s >= 0.6
    assert Detector(model).infos[0].groups == ["crate"]


def test_fine_tuning_keeps_the_classes_that_it_knows():
    source, _ = load_network(WEIGHTS_FOLDER / "rgb.safetensors")
    network, images = Scout(2).eval(), torch.from_numpy(terrain(64, 64))[None]
    network.take_over(source, [None, 3])
    assert torch.allclose(network(images)[1][..., 1], source(images)[1][..., 3], atol=1e-4)


def test_crops_keep_their_boxes_on_their_objects(shapes, monkeypatch):
    monkeypatch.setattr(photometry, "vary", lambda image, *_: image)
    crops = Crops(join([read_dataset(shapes, "train")], 0), Recipe(**SMALL, mixup=0), 100, seed=0)
    batch = crops[0]
    whiteness = [
        (batch.images_bgr[image, top:bottom, left:right] > 180).float().mean()
        for (left, top, right, bottom), image in zip(
            batch.boxes_xyxy.round().int(), batch.image_ids, strict=True
        )
    ]
    assert len(whiteness) > 100
    assert np.mean(whiteness) > 0.93


def test_cells_are_listed_where_the_index_says():
    for level in Scout.levels:
        centres = level.centres(3, 5, torch.device("cpu"))
        x, y = (centres / level.stride).long().unbind(1)
        assert level.index(x, y, 5).tolist() == list(range(len(centres)))


def test_no_cell_learns_two_objects_even_if_they_are_the_same():
    batch = one_image([[20, 20, 30, 36], [20, 20, 30, 36], [24, 20, 34, 36], [50, 0, 64, 5]])
    cells, objects, quality = assign(Scout.levels, *Scout(2)(batch.images_bgr), batch)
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
def test_ignored_regions_and_unlabelled_classes_are_not_background(options, taught):
    batch = one_image([], **options)
    boxes, logits = Scout(2)(batch.images_bgr)
    (gradient,) = torch.autograd.grad(
        detection_loss(Scout.levels, boxes, logits, batch).sum(), logits
    )
    assert (gradient[0].sum(0) > 0).tolist() == taught


def test_diou_by_hand():
    loss = diou_loss(torch.tensor([0.0, 0, 2, 2]), torch.tensor([1.0, 1, 3, 3]))
    assert loss.item() == pytest.approx(1 - 1 / 7 + 2 / 18)


@pytest.mark.parametrize(
    ("text", "cause"), [("bacth: 3", "'bacth'"), ("batch: many", "batch"), ("crop_px: 100", "32")]
)
def test_a_bad_recipe_is_named(tmp_path, text, cause):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_recipe(str(tmp_path / "r.yaml"))
