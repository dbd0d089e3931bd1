"""Opening a model file with each back end, and checking the result against the file's own."""

import importlib
import logging
from pathlib import Path

from drone_detect.detection.model import Model, OwnModel, ResizedModel
from drone_detect.detection.model_info import METADATA_KEY, ModelInfo
from drone_detect.detection.self_check import REFERENCE_KEY, check_reference
from drone_detect.detection.ultralytics_model import UltralyticsModel
from drone_detect.detection.whole_frame_model import WholeFrameModel
from drone_detect.errors import BackendError, InputError

log = logging.getLogger(__name__)


def with_openvino(path: Path, threads: int | None) -> Model:
    from drone_detect.detection.openvino_backend import Graph, OpenVinoBackend, OpenVinoRunner

    graph = Graph(path, threads)
    if METADATA_KEY not in graph.metadata:
        if graph.metadata.get("author") == "Ultralytics":
            return UltralyticsModel(graph.name, graph, graph.metadata)
        raise InputError("not a model that drone-detect or Ultralytics exported")
    info = ModelInfo.from_json(graph.metadata[METADATA_KEY])
    model = (
        WholeFrameModel(OpenVinoRunner(graph), info)
        if graph.takes_whole_frames
        else ResizedModel(OpenVinoBackend(graph, info))
    )
    return _checked(model, graph.metadata)


def with_tensorrt(path: Path) -> Model:
    from drone_detect.detection.openvino_backend import Graph

    graph = Graph(path)  # TensorRT does not read a model's metadata
    if not graph.takes_whole_frames:
        raise BackendError("it needs a file from `export --precision fp16`")
    _need("tensorrt", "install TensorRT 10 or 11")
    _need("cuda.bindings", "install the 'tensorrt' extra")
    from drone_detect.detection.tensorrt_backend import TensorRtRunner

    info, onnx = ModelInfo.from_json(graph.metadata.get(METADATA_KEY)), path.read_bytes()
    model = WholeFrameModel(TensorRtRunner(onnx, info.input_px), info)
    try:
        return _checked(model, graph.metadata)
    except RuntimeError as error:
        log.warning("The engine is bad: %s", error)
    model = WholeFrameModel(TensorRtRunner(onnx, info.input_px, anew=True), info)
    return _checked(model, graph.metadata)


def with_cuda(path: Path) -> Model:
    _need("safetensors.torch", "install the 'gpu' extra")
    import torch

    from drone_detect.detection.cuda_backend import CudaRunner
    from drone_detect.networks.storage import load_network

    if not torch.cuda.is_available():
        raise BackendError(f"torch {torch.__version__} cannot use this GPU; install one that can")
    network, info, metadata = load_network(path)
    return _checked(WholeFrameModel(CudaRunner(network), info), metadata)


def with_torch(path: Path) -> Model:
    _need("safetensors.torch", "install the 'gpu' extra, or use the model's .onnx export")
    from drone_detect.detection.torch_backend import TorchBackend
    from drone_detect.networks.storage import load_network

    network, info, metadata = load_network(path)
    return _checked(ResizedModel(TorchBackend(network, info, "cpu")), metadata)


def _need(module: str, remedy: str) -> None:
    try:
        importlib.import_module(module)
    except (ImportError, OSError) as error:
        raise BackendError(f"{error}; {remedy}") from error


def _checked(model: OwnModel, metadata: dict[str, str]) -> Model:
    check_reference(model, metadata.get(REFERENCE_KEY))
    return model
