import json
import re

import pytest
from helpers import matched_share

from drone_detect import Detector
from drone_detect.datasets import read_dataset
from drone_detect.detection.backends import WEIGHTS_FOLDER
from drone_detect.detection.model_info import fingerprint

FORMS = ("onnx", "fp16.onnx", "safetensors")
MODELS = [("rgb", "visdrone", "holdout", 29.5), ("thermal", "hit-uav", "val", 75)]


@pytest.mark.parametrize(("model", "folder", "split", "bar"), MODELS)
def test_scores_meet_the_bar_and_the_card(cli, data, model, folder, split, bar):
    int8, fp32 = (
        json.loads(cli("eval", data / folder, "--split", split, "--model", file, "--json").stdout)[
            "map50"
        ]
        for file in (WEIGHTS_FOLDER / f"{model}.onnx", WEIGHTS_FOLDER / f"{model}.safetensors")
    )
    assert int8 >= bar
    assert abs(int8 - fp32) < 1
    stated = re.search(
        r"\| INT8, as shipped \| ([\d.]+)", (WEIGHTS_FOLDER / f"{model}.md").read_text()
    )
    assert int8 == pytest.approx(float(stated[1]), abs=0.7)  # processors round differently


def test_the_most_accurate_setting_meets_its_bar_and_the_card(cli, data):
    options = "--split", "holdout", "--model", "rgb-large", "--thorough", "--json"
    scores = json.loads(cli("eval", data / "visdrone", *options).stdout)
    assert scores["images_trained_on"] == 0
    assert scores["map50"] > 36
    assert scores["map50_95"] > 19.4
    card = (WEIGHTS_FOLDER / "rgb-large.md").read_text()
    stated = re.search(r"\| INT8, \[thorough\]\S+ \| ([\d.]+)", card)
    assert scores["map50"] == pytest.approx(float(stated[1]), abs=0.7)


@pytest.mark.parametrize(("model", "folder", "split", "bar"), MODELS)
def test_no_scored_image_was_trained_on(data, model, folder, split, bar):
    (info,) = Detector(model).infos
    assert len(info.trained_on) > 400
    assert not set(info.trained_on) & {
        fingerprint(sample.path) for sample in read_dataset(data / folder, split).samples
    }


def test_every_form_of_the_large_model_finds_the_same_objects(street):
    int8, *others = (
        Detector(WEIGHTS_FOLDER / f"rgb-large.{suffix}", device="cpu")(street) for suffix in FORMS
    )
    assert all(matched_share(found, int8, 3) > 0.9 for found in others)


@pytest.mark.parametrize(("model", "most_mb"), [("rgb", 8), ("thermal", 8), ("rgb-large", 27)])
def test_all_forms_agree_and_are_small(model, most_mb):
    onnx, fp16, weights = (
        Detector(WEIGHTS_FOLDER / f"{model}.{suffix}").infos[0] for suffix in FORMS
    )
    assert onnx == fp16 == weights
    assert (
        f"| Default threshold | {onnx.threshold:.2f}"
        in (WEIGHTS_FOLDER / f"{model}.md").read_text()
    )
    assert sum(path.stat().st_size for path in WEIGHTS_FOLDER.glob(f"{model}.*")) < most_mb * 1e6
