"""Finding a model's file and choosing what runs it. A back end is imported only when chosen."""

import ctypes
import logging
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

from drone_detect.detection import opening
from drone_detect.detection.model import Model
from drone_detect.errors import BackendError, InputError, naming, one_line

log = logging.getLogger(__name__)

Device = Literal["auto", "cpu", "cuda"]
SHIPPED = ("rgb", "rgb-large", "thermal")
WEIGHTS_FOLDER = Path(__file__).parent.parent / "weights"


class Way(NamedTuple):
    """One back end with one file."""

    name: str
    on_gpu: bool
    path: Path
    opener: Callable[[Path], Model]

    def open(self) -> Model:
        """Raises BackendError if this machine cannot run it, and InputError if the file is bad."""
        try:
            with naming(self.path):
                return self.opener(self.path)
        except (ImportError, RuntimeError) as error:
            raise BackendError(f"{self.name}: {one_line(error)}") from error


class Opened(NamedTuple):
    model: Model
    fault: str | None  # why it runs on the CPU though there is a GPU


def find_model(model: str, shipped_suffix: str) -> Path:
    path = (
        WEIGHTS_FOLDER / f"{model}{shipped_suffix}"
        if model in SHIPPED
        else Path(model).expanduser()
    )
    if not path.is_file():
        raise InputError(f"the model {model!r} is neither {', '.join(SHIPPED)}, nor a file")
    if path.suffix.lower() not in (".onnx", ".safetensors"):
        raise InputError(f"{path}: a model file ends in .onnx or .safetensors")
    return path


def ways_to_run(model: str, threads: int | None = None) -> list[Way]:
    """The fastest first."""
    int8, fp16, weights = (
        find_model(model, suffix) for suffix in (".onnx", ".fp16.onnx", ".safetensors")
    )
    tensorrt = Way("TensorRT", True, fp16, opening.with_tensorrt)
    cuda = Way("torch on cuda", True, weights, opening.with_cuda)
    openvino = Way("OpenVINO", False, int8, partial(opening.with_openvino, threads=threads))
    if model in SHIPPED:
        return [tensorrt, cuda, openvino, openvino._replace(name="OpenVINO in FP32", path=fp16)]
    if int8.suffix.lower() == ".onnx":
        return [tensorrt, openvino]
    return [cuda, Way("torch on cpu", False, weights, opening.with_torch)]


def open_model(model: str, device: Device, threads: int | None = None) -> Opened:
    """By the first back end that reproduces the file's reference result."""
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"device must be auto, cpu or cuda, not {device!r}")
    gpu, refusals = device != "cpu" and has_gpu(), list[str]()
    if device == "cuda" and not gpu:
        raise InputError("device is cuda, but NVIDIA's driver finds no GPU")
    for way in ways_to_run(model, threads):
        if not (gpu if way.on_gpu else device != "cuda"):
            continue
        try:
            opened = way.open()
        except BackendError as error:
            refusals.append(str(error))
            continue
        why, fault = "; ".join(refusals), None
        if gpu and not way.on_gpu:
            log.error(fault := f"there is a GPU, but {model} runs on the CPU ({why})")
        elif why:
            log.warning("%s runs with %s, after %s", model, way.name, why)
        return Opened(opened, fault)
    raise InputError(f"nothing here can run the model {model}: {'; '.join(refusals)}")


@cache
def has_gpu() -> bool:
    """Asks the driver, since importing torch or TensorRT takes seconds."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False
