"""The COCO protocol: 101-point AP, a plain mean over classes, and no ignored regions."""

from typing import Any

import numpy as np
from hotcoco import COCO, COCOeval

from drone_detect.datasets import Dataset
from drone_detect.evaluation.predictions import Predicted
from drone_detect.evaluation.scores import Scores, summarise


def score_coco(dataset: Dataset, predictions: list[Predicted], max_boxes: int) -> Scores:
    """`max_boxes` counts for each image and class."""
    truth = [
        annotation
        for image, sample in enumerate(dataset.samples)
        for annotation in _annotations(image, sample.boxes_xyxy, sample.class_ids)
    ]
    found = [
        annotation | {"score": score}
        for image, (boxes, scores, class_ids) in enumerate(predictions)
        for annotation, score in zip(
            _annotations(image, boxes, class_ids), scores.tolist(), strict=True
        )
    ]
    evaluation = COCOeval(_as_coco(dataset, truth), _as_coco(dataset, found), "bbox")
    evaluation.params.maxDets = [max_boxes]
    evaluation.evaluate()
    evaluation.accumulate()
    assert evaluation.eval is not None
    # Precision is (IoU, recall, class, size, cap), with -1 for a class that has no truth.
    ap = np.asarray(evaluation.eval["precision"])[..., -1].mean(1).transpose(2, 1, 0)
    ap[ap < 0] = np.nan
    return summarise(
        "coco", len(predictions), max_boxes, dataset.classes, ap, np.ones(len(dataset.classes))
    )


def _annotations(image: int, boxes_xyxy: np.ndarray, class_ids: np.ndarray) -> list[dict[str, Any]]:
    # Rounding gives back a file's own widths, so an IoU of exactly a threshold stays on its side.
    xywh = np.hstack([boxes_xyxy[:, :2], boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]]).round(9).tolist()
    return [
        {
            "image_id": image,
            "category_id": class_id,
            "bbox": box,
            "area": box[2] * box[3],
            "iscrowd": 0,
        }
        for box, class_id in zip(xywh, class_ids.tolist(), strict=True)
    ]


def _as_coco(dataset: Dataset, annotations: list[dict[str, Any]]) -> COCO:
    return COCO(
        {
            "images": [
                {"id": image, "width": 0, "height": 0} for image in range(len(dataset.samples))
            ],
            "categories": [
                {"id": index, "name": name} for index, name in enumerate(dataset.classes)
            ],
            "annotations": [item | {"id": number} for number, item in enumerate(annotations, 1)],
        }
    )
