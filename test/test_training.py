import json
import subprocess
import sys
from dataclasses import asdict, replace

import pytest
import torch
from helpers import SMALL, wait_for

from drone_detect import Detector, InputError
from drone_detect.datasets import read_dataset
from drone_detect.networks.catalogue import build_network
from drone_detect.training.checkpoint import RunState, load_checkpoint
from drone_detect.training.corpus import join
from drone_detect.training.crops import Crops
from drone_detect.training.learner import Learner
from drone_detect.training.plan import Plan
from drone_detect.training.recipes import RECIPES, Recipe, load_recipe
from drone_detect.training.run import train
from drone_detect.training.schedules import SgdSchedule
from drone_detect.training.store import Store
from drone_detect.training.team import Share, Team

PICTURES = {
    "labels.png",
    "batch.jpg",
    "curves.png",
    "precision_recall.png",
    "confusion.png",
    "detections.jpg",
}


def learner_of(recipe, **state):
    state = RunState(asdict(recipe), ["crate"], 0, None, 100, **state)
    return Learner(build_network(recipe.network, 1), state, Team(torch.device("cpu")), 64, 10)


@pytest.fixture(scope="module")
def crops(shapes):
    recipe = Recipe(**SMALL)
    return Crops(Store(join([read_dataset(shapes, "train")], 0), recipe), recipe, Share(4, seed=1))


def test_train_killed_resumed_exported_and_scored(cli, shapes, tmp_path):
    arguments = [
        "train",
        shapes,
        "--out",
        tmp_path,
        "--recipe",
        shapes / "recipe.yaml",
        "--epochs",
        16,
        "--resume",
    ]
    with subprocess.Popen([sys.executable, "-m", "drone_detect", *map(str, arguments)]) as process:
        wait_for((tmp_path / "checkpoint.safetensors").exists, 120)
        process.kill()
    with pytest.raises(InputError, match="add --resume"):
        train([shapes], tmp_path, Plan())
    with pytest.raises(InputError, match="cannot change"):
        train([shapes], tmp_path, Plan(network="yolov7", resume=True))
    resumed = cli(*arguments).stderr
    assert "100%" in resumed
    assert "step 1 " not in resumed
    assert {path.name for path in (tmp_path / "plots").iterdir()} == PICTURES

    model = tmp_path / "m.onnx"
    assert (
        cli("export", tmp_path / "model.safetensors", "--out", model, "--data", shapes).stdout
        == f"{model}\n"
    )
    assert json.loads(cli("eval", shapes, "--model", model, "--json").stdout)["map50"] > 90
    assert (
        "trained on 19 of these" in cli("eval", shapes, "--model", model, "--split", "train").stdout
    )


def test_two_processes_train_a_papers_recipe(cli, shapes, tmp_path):
    (tmp_path / "r.yaml").write_text("base: pdwt-yolo\ninput_px: 64\nbatch: 4\nepochs: 2")
    run = tmp_path / "run"
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    command = [
        *torchrun,
        "-m",
        "drone_detect",
        "train",
        shapes,
        "--out",
        run,
        "--recipe",
        tmp_path / "r.yaml",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout == f"{run / 'model.safetensors'}\n", result.stderr
    assert "in 2 cpu process(es)" in result.stderr
    state, tensors = load_checkpoint(run / "checkpoint.safetensors")
    assert state.step == 10  # 2 epochs of 20 images, 2 + 2 at a step
    assert tensors["objective.box_loss.mean_loss"] < 1
    scores = json.loads((run / "scores.json").read_text())
    assert (scores["protocol"], scores["scored_on"], scores["images"]) == (
        "yolo",
        "the val split",
        5,
    )

    cli("compare", run, "thermal", "--out", tmp_path / "both", "--data", shapes)
    assert {path.name for path in (tmp_path / "both").iterdir()} == {"curves.png", "detections.jpg"}


@pytest.mark.parametrize(
    "recipe", [Recipe(**SMALL), replace(RECIPES["pdwt-yolo"], warm_up_steps=0)], ids=["muon", "sgd"]
)
def test_a_restored_learner_takes_the_very_same_steps(crops, recipe):
    first, second = learner_of(recipe, step=40), learner_of(recipe, step=40)
    first.step(crops[0])
    second.restore({name: tensor.clone() for name, tensor in first.tensors().items()})
    for step in (1, 2):
        assert torch.allclose(first.step(crops[step]), second.step(crops[step]), rtol=1e-3)


@pytest.mark.parametrize(("epoch", "moves"), [(9, False), (10, True)])
def test_loaded_layers_are_frozen_and_then_released(crops, epoch, moves):
    loaded, new = "backbone.0.0.0.weight", "backbone.0.1.0.weight"
    learner = learner_of(Recipe(**SMALL, freeze_epochs=10), pretrained=[loaded], spent_epochs=epoch)
    before = {name: learner.network.get_parameter(name).clone() for name in (loaded, new)}
    learner.step(crops[0])
    assert [not learner.network.get_parameter(name).equal(old) for name, old in before.items()] == [
        moves,
        True,
    ]


def test_the_papers_schedule():
    schedule = SgdSchedule(build_network("yolov7-tiny", 1), RECIPES["pdwt-yolo"], 16, 1000)
    groups = schedule.optimisers[0].param_groups

    def at(step, progress):
        return [
            schedule.prepare(step, progress),
            *(group["lr"] for group in groups),
            groups[0]["momentum"],
        ]

    assert at(0, 0) == pytest.approx([1, 0, 0.1, 0, 0.8])
    assert at(1000, 0) == pytest.approx([4, 0.01, 0.01, 0.01, 0.937])
    assert at(5000, 0.5)[1] == pytest.approx(0.0055)
    assert at(9999, 1)[1] == pytest.approx(0.001)
    assert [group["weight_decay"] for group in groups] == [0.0005, 0, 0]
    assert 1 - schedule.average_share(2000) == pytest.approx(0.9999 * 0.632121)


def test_a_budget_in_minutes_and_fine_tuning_on_new_classes(shapes, tmp_path):
    options = {"recipe": str(shapes / "recipe.yaml"), "minutes": 0.01, "weights": "thermal"}
    with pytest.raises(InputError, match="do not fit pdwt-yolo"):
        train([shapes], tmp_path, Plan(network="pdwt-yolo", **options))
    (info,) = Detector(train([shapes], tmp_path, Plan(**options))).infos
    assert load_checkpoint(tmp_path / "checkpoint.safetensors")[0].spent_s >= 0.6
    assert info.groups == ["crate"]
    assert set(Detector("thermal").infos[0].trained_on) < set(info.trained_on)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bacth: 3", "'bacth'"),
        ("batch: many", "batch must be of type int"),
        ("crop_px: 100", "32"),
        ("box_loss: siou", "wiou"),
        ("mixup: 15", "from 0 to 1"),
        ("network: yolov7+p2", "no switch"),
        ("literal_loss: true", "scout lacks"),
    ],
)
def test_a_bad_recipe_is_named(tmp_path, text, cause):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(InputError, match=f"r.yaml: .*{cause}"):
        load_recipe(str(tmp_path / "r.yaml"))


@pytest.mark.parametrize("name", ["rgb", "rgb-large"])
def test_fine_tuning_a_shipped_model_takes_its_own_recipe(shapes, name):
    (info,) = Detector(name, device="cpu").infos
    assert Plan().choose_recipe(read_dataset(shapes, "train"), info.network, None) == RECIPES[name]


def test_a_rate_may_be_written_as_people_write_it(tmp_path):
    (tmp_path / "r.yaml").write_text("learning_rate: 1e-3")
    assert load_recipe(str(tmp_path / "r.yaml")).learning_rate == 0.001
