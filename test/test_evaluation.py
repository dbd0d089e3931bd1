import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from drone_detect import InputError
from drone_detect.datasets import Dataset, read_dataset
from drone_detect.evaluation.coco import score_coco
from drone_detect.evaluation.predictions import Predicted, read_predictions
from drone_detect.evaluation.threshold import best_operating_point


def cars(count):
    dataset = Dataset(["car", "bus"], 1)
    dataset.add(Path("a.jpg"), "a", [("", 1, [20 * index, 0, 10, 10]) for index in range(count)])
    return dataset


def test_the_peers_predictions_score_as_pycocotools_scores_them(cli, data):
    file = data / "peer-predictions/leaf-yolo-n.json"
    scores = json.loads(cli("eval", data / "visdrone", "--predictions", file, "--json").stdout)

    samples = read_dataset(data / "visdrone", "holdout").samples
    labels = [
        {"image_id": sample.path.stem, "category_id": class_id + 1, "bbox": [x, y, x2 - x, y2 - y]}
        for sample in samples
        for (x, y, x2, y2), class_id in zip(
            sample.boxes_xyxy.tolist(), sample.class_ids.tolist(), strict=True
        )
    ]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": sample.path.stem} for sample in samples],
        "categories": [{"id": number} for number in range(1, 11)],
        "annotations": [
            label | {"id": number, "area": 1, "iscrowd": 0}
            for number, label in enumerate(labels, 1)
        ],
    }
    truth.createIndex()
    reference = COCOeval(truth, truth.loadRes(str(file)), "bbox")
    reference.params.maxDets, reference.params.areaRng = [500], [[0, 1e10]]
    reference.evaluate()
    reference.accumulate()
    precision = 100 * reference.eval["precision"]
    assert scores["protocol"] == "coco"
    assert scores["map50"] == pytest.approx(precision[0].mean(), abs=1e-3)
    assert scores["map50_95"] == pytest.approx(precision.mean(), abs=1e-3)
    assert scores["per_class"]["car"] == pytest.approx(precision[0, :, 3].mean(), abs=1e-3)


@pytest.mark.parametrize(("max_boxes", "expected"), [(500, 100), (100, 66.3)])
def test_the_cap_is_applied_and_an_absent_class_does_not_count(max_boxes, expected):
    dataset = cars(150)
    perfect = Predicted(
        dataset.samples[0].boxes_xyxy, np.linspace(0.9, 0.5, 150), np.zeros(150, int)
    )
    scores = score_coco(dataset, [perfect], max_boxes)
    assert scores.map50 == pytest.approx(expected, abs=0.1)
    assert scores.per_class["bus"] is None


def test_no_predictions_score_nothing(tmp_path):
    (tmp_path / "a.json").write_text("[]")
    assert score_coco(cars(3), read_predictions(tmp_path / "a.json", cars(3)), 500).map50 == 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"image_id": "b"}, "no image 'b'"),
        ({"category_id": 0}, "not from 1 to 2"),
        ({"bbox": [1]}, "4 numbers"),
    ],
)
def test_a_bad_prediction_is_named(tmp_path, changes, cause):
    result = {"image_id": "a", "category_id": 1, "bbox": [0, 0, 1, 1], "score": 0.5}
    (tmp_path / "a.json").write_text(json.dumps([result, result | changes]))
    with pytest.raises(InputError, match=f"result 1: .*{cause}"):
        read_predictions(tmp_path / "a.json", cars(1))


def test_the_threshold_falls_between_the_true_and_the_false():
    dataset = cars(2)
    boxes = dataset.samples[0].boxes_xyxy[[0, 1, 1]]  # the third is a duplicate
    found = Predicted(boxes, np.array([0.9, 0.5, 0.415]), np.array([0, 1, 0]))
    assert best_operating_point(dataset, [found], np.array([0, 0])) == (0.42, 1, 1)
