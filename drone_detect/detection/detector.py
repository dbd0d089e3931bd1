"""A picture in, its people and vehicles out."""

import copy
import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from drone_detect.detection.backends import Device, Opened, has_gpu, open_model
from drone_detect.detection.detections import Detections
from drone_detect.detection.modality import LensFollower
from drone_detect.detection.model import Backend, Model, OwnModel, Request, ResizedModel
from drone_detect.detection.model_info import MAX_INPUT_PX, ModelInfo
from drone_detect.errors import InputError
from drone_detect.pictures import to_bgr8

log = logging.getLogger(__name__)


class Detector:
    """Finds objects in pictures of any size.

    Args:
        model: `rgb`, `rgb-large`, `thermal`, or a model file: ours, or an Ultralytics ONNX export.
            `auto` takes `thermal` or `rgb` to suit each picture, and on a GPU `rgb-large`.
        threshold: the lowest score reported; by default the model's own.
        max_boxes: the most boxes reported for one picture.
        input_px: the long side at which the network sees a frame; by default the model's own.
        device: `auto` takes a CUDA GPU when TensorRT or torch can use one.
        threads: the CPU threads for an ONNX model; by default, one for each core. One thread is
            slower, but takes the least processor time.
        thorough: merge three looks at each picture, which takes over twice as long and makes
            `rgb-large` more accurate. By default, only where `auto` has taken `rgb-large`.
        paper_rules: scale and select as the papers' evaluation does, for comparable scores.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Backend = "auto",
        threshold: float | None = None,
        *,
        max_boxes: int = 1000,
        input_px: int | None = None,
        device: Device = "auto",
        threads: int | None = None,
        thorough: bool | None = None,
        paper_rules: bool = False,
    ) -> None:
        if threshold is not None and not 0 < threshold < 1:
            raise InputError(f"threshold must be between 0 and 1, not {threshold}")
        if max_boxes < 1:
            raise InputError(f"max_boxes must be at least 1, not {max_boxes}")
        if input_px is not None and not 32 <= input_px <= MAX_INPUT_PX:
            raise InputError(f"input_px must be from 32 to {MAX_INPUT_PX}, not {input_px}")
        if thorough and paper_rules:
            raise InputError("the papers' rules allow one look at a picture, so not thorough")
        self._threshold, self._max_boxes, self._input_px = threshold, max_boxes, input_px
        if isinstance(model, str | os.PathLike):
            opened = _open_models(os.fspath(model), device, threads)
        else:
            opened = {model.name: Opened(ResizedModel(model), None)}
        self._models = {name: each.model for name, each in opened.items()}
        if thorough and not all(isinstance(each, OwnModel) for each in self._models.values()):
            raise InputError("thorough needs one of drone-detect's own models")
        # Why a model runs on the CPU though there is a GPU.
        self.fault = next((each.fault for each in opened.values() if each.fault), None)
        self._paper_rules = paper_rules
        most_accurate = model == "auto" and "rgb-large" in opened and not paper_rules
        self.thorough = most_accurate if thorough is None else thorough
        self._lens = LensFollower()
        self._last_model: str | None = None
        self._lock = threading.Lock()  # a back end reuses its buffers

    @property
    def infos(self) -> list[ModelInfo]:
        """The description of each model that may be used."""
        return [model.info for model in self._models.values()]

    @property
    def backend_name(self) -> str:
        return next(iter(self._models.values())).name

    def __call__(
        self, image_bgr: np.ndarray, *, in_stream: bool = False, with_weak: bool = False
    ) -> Detections:
        """Detect in BGR, BGRA or grey, of 8 or 16 bits.

        With `in_stream`, `auto` changes its model only when several frames in a row agree.
        With `with_weak`, the result's `weak` holds the boxes down to half of the threshold.
        """
        image_bgr = to_bgr8(image_bgr)
        with self._lock:
            model = self.choose_model(image_bgr, in_stream)
            return self.detect_with(model, image_bgr, with_weak)

    def twin(self, threads: int) -> "Detector | None":
        """Another of these, to run beside it. None where the back end gains nothing by that."""
        if not self.backend_name.startswith("OpenVINO"):
            return None
        twin = copy.copy(self)
        twin._models = _Lazily(lambda name: open_model(name, "cpu", threads).model)
        return twin

    def detect_with(self, model: str, image_bgr: np.ndarray, with_weak: bool) -> Detections:
        """For one thread at a time, on BGR bytes."""
        info = self._models[model].info
        threshold = self._threshold or info.threshold
        request = Request(
            threshold,
            self._max_boxes,
            self._input_px or info.input_px,
            self._paper_rules,
            self.thorough,
            with_weak,
        )
        found = self._models[model].detect(image_bgr, request)
        boxes = found.boxes_xyxy.clip(0, np.tile(np.array(image_bgr.shape[1::-1], np.float32), 2))
        seen = (boxes[:, 2:] > boxes[:, :2]).all(1)  # not wholly in the padding
        sure = found.scores >= np.float32(threshold) if with_weak else np.ones_like(seen)
        truncated = found.truncated and bool(sure.all())
        every = Detections(boxes, found.scores, found.class_ids, info, model, truncated)
        return replace(
            every.take(seen & sure), weak=every.take(seen & ~sure) if with_weak else None
        )

    def choose_model(self, image_bgr: np.ndarray, in_stream: bool) -> str:
        first = next(iter(self._models))
        if len(self._models) == 1:
            return first
        model = "thermal" if self._lens.is_thermal(image_bgr, in_stream) else first
        if model != self._last_model:
            log.info("Chose the %s model for these pictures", model)
        self._last_model = model
        return model


def _open_models(model: str, device: Device, threads: int | None) -> dict[str, Opened]:
    """For `auto`, the colour model comes first."""
    if model != "auto":
        return {model: open_model(model, device, threads)}
    names = ("rgb", "thermal")
    if device in ("auto", "cuda") and has_gpu():
        try:
            colour = {"rgb-large": open_model("rgb-large", "cuda")}
        except InputError as error:  # on a CPU it would be too slow for a patrol
            log.warning("Colour pictures go to the small model, since %s", error)
            colour = {"rgb": open_model("rgb", device, threads)}
        return colour | {"thermal": open_model("thermal", device, threads)}
    with ThreadPoolExecutor() as pool:  # compiling takes most of a start, and only one core
        opened = pool.map(lambda name: open_model(name, device, threads), names)
        return dict(zip(names, opened, strict=True))


class _Lazily(dict[str, Model]):
    def __init__(self, make: Callable[[str], Model]) -> None:
        self._make = make

    def __missing__(self, name: str) -> Model:
        return self.setdefault(name, self._make(name))
