import csv

import numpy as np
import pytest
import torch
from helpers import terrain

from drone_detect import Detector, InputError
from drone_detect.detection.model_info import ModelInfo
from drone_detect.networks.catalogue import build_network
from drone_detect.networks.storage import save_network
from drone_detect.training.checkpoint import load_checkpoint
from drone_detect.training.history import plot_curves
from drone_detect.training.plan import Plan
from drone_detect.training.run import train
from drone_detect.training.start import Source
from drone_detect.training.teacher import Teacher, unexplained

CPU = torch.device("cpu")
PICTURES = torch.from_numpy(np.stack([terrain(96, 96, seed) for seed in range(2)]))


def teacher_of(network, pupil, classes="abc"):
    return Teacher(Source("scout", network, list("ABC"), []), pupil, list(classes), CPU)


@pytest.mark.parametrize("names", [("scout-large", "scout"), ("scout", "scout-large")])
def test_each_cell_is_taught_by_the_teachers_cell_at_the_same_place(names):
    network, pupil = (build_network(name, 3) for name in names)
    for head in (*network.box_heads, *pupil.box_heads):
        torch.nn.init.zeros_(head.weight)  # each box now tells its cell's place and stride
    assert torch.equal(teacher_of(network, pupil).look(PICTURES)[0], pupil(PICTURES)[0])


def test_scores_are_taught_by_class_name_and_an_unknown_class_is_left_alone(excited):
    network = excited("scout")
    for head in network.class_heads:
        head.bias.data.view(-1, 3)[:] = torch.tensor([3.0, 0, -3])
    teacher = teacher_of(network, network, "cxa")
    seen = teacher.look(PICTURES)
    logits = torch.zeros_like(seen[1], requires_grad=True)
    (slope,) = torch.autograd.grad(teacher.loss((seen[0], logits, *seen[2:]), seen), logits)
    assert slope.sum((0, 1)).sign().tolist() == [1, 0, -1]


def test_with_no_labels_a_pupil_comes_to_its_teachers_boxes():
    torch.manual_seed(0)
    network, pupil = build_network("scout-large", 3), build_network("scout", 3)
    for boxes, scores in zip(network.box_heads, network.class_heads, strict=True):
        boxes.bias.data[:], scores.bias.data[:] = torch.tensor([0.5, -0.5, 0.3, -0.3]), 0
    teacher = teacher_of(network, pupil)
    seen, optimiser = teacher.look(PICTURES), torch.optim.Adam(pupil.parameters(), 0.003)
    errors = []
    for _ in range(25):
        output = pupil(PICTURES)
        errors.append((output[0] - seen[0]).abs().mean().item())
        teacher.loss(output, seen).backward()
        optimiser.step()
        optimiser.zero_grad()
    assert errors[-1] < errors[0] / 2


def test_features_count_as_learned_if_a_linear_map_gives_the_teachers():
    torch.manual_seed(0)
    features = torch.randn(8, 6, 16, 16)
    finer = torch.nn.ConvTranspose2d(6, 5, 2, stride=2)(features)
    assert unexplained(features, finer) < 0.001
    assert unexplained(features, torch.randn_like(finer)) > 0.99
    assert unexplained(torch.zeros_like(features), finer).item() == pytest.approx(1)


def test_a_teacher_that_cannot_teach_is_refused():
    scout, yolo = build_network("scout", 3), build_network("yolov7-tiny", 3)
    for network, pupil, classes, cause in (
        (yolo, scout, "abc", "both be scouts"),
        (scout, yolo, "abc", "both be scouts"),
        (scout, scout, "xyz", "knows none of the classes"),
    ):
        with pytest.raises(InputError, match=cause):
            teacher_of(network, pupil, classes)


def test_a_resumed_run_keeps_its_teacher_and_names_the_teachers_pictures(
    cli, shapes, tmp_path, monkeypatch
):
    file, run = tmp_path / "teacher.safetensors", tmp_path / "run"
    info = ModelInfo("scout-large+class-branch", ["Crate"], ["crate"], 192, 0.3, ["0123456789ab"])
    save_network(file, build_network(info.network, 1), info)
    recipe = ("--recipe", shapes / "recipe.yaml")
    monkeypatch.chdir(tmp_path)
    cli("train", shapes, "--out", run, *recipe, "--epochs", 0.5, "--teacher", file.name)
    monkeypatch.chdir(run)
    steps = load_checkpoint(run / "checkpoint.safetensors")[0].step
    model = train([shapes], run, Plan(epochs=1, resume=True))

    rows = list(csv.DictReader((run / "history.csv").read_text().splitlines()))
    assert int(rows[-1]["step"]) > steps
    assert float(rows[-1]["teacher_loss"]) > 0
    assert "0123456789ab" in Detector(model).infos[0].trained_on


def test_a_history_with_no_column_for_the_teacher_is_read(tmp_path):
    (tmp_path / "history.csv").write_text("epoch,box_loss,map50\n1,2.5,\n2,1.5,40\n")
    plot_curves([tmp_path], tmp_path / "curves.png")
    assert (tmp_path / "curves.png").stat().st_size > 1000
