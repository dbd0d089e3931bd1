"""Ultralytics' ONNX exports of YOLOv8, YOLO11 and YOLO26, with the boxes that Ultralytics gives."""

import ast
from collections.abc import Callable, Mapping

import cv2
import numpy as np

from drone_detect.detection.groups import group_of
from drone_detect.detection.model import Request
from drone_detect.detection.model_info import ModelInfo
from drone_detect.detection.selection import Selected, require_finite
from drone_detect.errors import InputError

_DYNAMIC_PX = 640
_THRESHOLD, _NMS_IOU, _GREY, _MAX_CANDIDATES = 0.25, 0.7, 114, 30_000


class UltralyticsModel:
    def __init__(
        self, name: str, run: Callable[[np.ndarray], list[np.ndarray]], metadata: Mapping[str, str]
    ) -> None:
        if metadata.get("task") != "detect":
            raise InputError(f"this Ultralytics model's task is {metadata.get('task')}, not detect")
        try:
            names, size_hw, options = (
                ast.literal_eval(metadata.get(key, "{}")) for key in ("names", "imgsz", "args")
            )
            if options.get("dynamic"):  # Ultralytics then takes no notice of the exported size
                size_hw = [_DYNAMIC_PX] * 2
            classes = [str(names[number]) for number in range(len(names))]
            self._size_wh, self._stride = (
                np.array([size_hw[1], size_hw[0]], int),
                int(metadata["stride"]),
            )
            self._dynamic = bool(options.get("dynamic"))
            self._selects_itself = bool(options.get("nms")) or metadata.get("end2end") == "True"
            self.info = ModelInfo(
                "ultralytics", classes, list(map(group_of, classes)), max(size_hw), _THRESHOLD, []
            )
        except (ValueError, SyntaxError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"this Ultralytics model's description is damaged: {error!r}"
            ) from error
        if metadata.get("batch", "1") != "1" and not self._dynamic:
            raise InputError("this model takes a batch of pictures; export it with batch=1")
        self.name, self._run = name, run

    def detect(self, image_bgr: np.ndarray, request: Request) -> Selected:
        size_wh = self._size_wh
        if request.input_px != self.info.input_px:
            if not self._dynamic:
                raise InputError("this model was exported for one size, so input_px cannot be set")
            size_wh = np.full(2, request.input_px + -request.input_px % self._stride)
        source_wh = np.array(image_bgr.shape[1::-1])
        new_wh = (source_wh * min(size_wh / source_wh)).round().clip(1).astype(int)
        padding = (size_wh - new_wh) % self._stride if self._dynamic else size_wh - new_wh
        (left, top), (right, bottom) = (padding // 2).tolist(), (padding - padding // 2).tolist()
        resized = cv2.resize(image_bgr, new_wh.tolist())
        canvas = cv2.copyMakeBorder(
            resized, top, bottom, left, right, cv2.BORDER_CONSTANT, value=[_GREY] * 3
        )
        output = self._run(cv2.dnn.blobFromImage(canvas, 1 / 255, swapRB=True))[0][0]
        require_finite(output)
        found = self._select(output, request.least_score).best(request.max_boxes)
        boxes = (found.boxes_xyxy - (left, top, left, top)) * np.tile(source_wh / new_wh, 2)
        return found._replace(boxes_xyxy=boxes.astype(np.float32))

    def _select(self, output: np.ndarray, threshold: float) -> Selected:
        if self._selects_itself:  # rows of x1, y1, x2, y2, score, class
            rows = output[output[:, 4] > threshold]
            return Selected(
                rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int64), len(rows) == len(output)
            )
        rows = output[:, output[4:].max(0) > threshold].T  # centre, size, and each class's score
        boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])
        return (
            Selected(boxes, rows[:, 4:].max(1), rows[:, 4:].argmax(1), False)
            .best(_MAX_CANDIDATES)
            .suppressed(_NMS_IOU)
        )
