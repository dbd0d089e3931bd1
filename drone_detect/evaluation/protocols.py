"""The three sets of scoring rules. They give different numbers for the same detections."""

from typing import Literal

from drone_detect.datasets import Dataset
from drone_detect.errors import InputError
from drone_detect.evaluation.predictions import Predicted
from drone_detect.evaluation.scores import Scores
from drone_detect.evaluation.visdrone import score_visdrone
from drone_detect.evaluation.yolo import score_yolo

Protocol = Literal["coco", "visdrone", "yolo"]
MAX_BOXES = {"coco": 500, "visdrone": 500, "yolo": 300}


def score(
    dataset: Dataset, predictions: list[Predicted], protocol: Protocol, max_boxes: int | None = None
) -> Scores:
    if not any(len(sample.class_ids) for sample in dataset.samples):
        raise InputError("the split holds no labelled object")
    max_boxes = max_boxes or MAX_BOXES[protocol]
    if protocol == "coco":
        from drone_detect.evaluation.coco import score_coco  # its library is no part of training

        return score_coco(dataset, predictions, max_boxes)
    return (score_yolo if protocol == "yolo" else score_visdrone)(dataset, predictions, max_boxes)
