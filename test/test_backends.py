"""Every back end gives the CPU's answers, or is refused. `gpu` marks the tests of real ones."""

import importlib.util
import json
import shutil

import cv2
import numpy as np
import onnx
import pytest
import torch
from helpers import INFO, matched_share, terrain
from stand_in_gpu import StandInGpu

from drone_detect import Detector, InputError
from drone_detect.detection import backends, detector
from drone_detect.detection.backends import WEIGHTS_FOLDER, has_gpu
from drone_detect.detection.model import ResizedModel
from drone_detect.detection.self_check import REFERENCE_KEY, make_reference
from drone_detect.detection.torch_backend import TorchBackend
from drone_detect.detection.whole_frame_model import WholeFrameModel
from drone_detect.export.onnx_file import export_onnx
from drone_detect.networks.storage import load_network, save_network
from drone_detect.networks.whole_frame import BEST_CELLS, WholeFrame

WEIGHTS, FP16 = WEIGHTS_FOLDER / "rgb.safetensors", WEIGHTS_FOLDER / "rgb.fp16.onnx"
REAL_GPU = [pytest.mark.gpu, pytest.mark.skipif(not has_gpu(), reason="no CUDA GPU")]


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for module in (backends, detector):
        monkeypatch.setattr(module, "has_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return StandInGpu(monkeypatch)


@pytest.fixture(scope="module")
def exact():
    return Detector(WEIGHTS, device="cpu")


@pytest.fixture(
    params=[
        "OpenVINO",
        "stand-in",
        pytest.param("TensorRT", marks=REAL_GPU),
        pytest.param("torch", marks=REAL_GPU),
    ]
)
def whole_frames(request):
    """Makes a Detector on each back end that runs the graph for GPUs."""
    if request.param == "stand-in":
        request.getfixturevalue("gpu")
    if request.param == "TensorRT" and not importlib.util.find_spec("tensorrt"):
        pytest.skip("TensorRT is not installed")
    suffix = ".safetensors" if request.param == "torch" else ".fp16.onnx"
    device = "cpu" if request.param == "OpenVINO" else "cuda"
    return lambda *threshold, folder=WEIGHTS_FOLDER, **options: Detector(
        folder / f"rgb{suffix}", *threshold, device=device, **options
    )


@pytest.fixture(scope="module")
def giants(tmp_path_factory):
    """A folder with the shipped model, changed to draw every box twelve times too large."""
    folder, (network, info, _) = tmp_path_factory.mktemp("giants"), load_network(WEIGHTS)
    for head in network.box_heads:
        head.bias.data.view(-1, 4)[:, 2:] += np.log(12)
    save_network(folder / "rgb.safetensors", network, info)
    export_onnx(folder / "rgb.safetensors", folder / "rgb.fp16.onnx", "fp16")
    return folder


def test_frames_of_any_size_and_brightness_give_the_cpus_boxes(whole_frames, exact, street):
    fast = whole_frames()
    for picture in (street, street[:, 400:1001], street[::2, ::2]):
        assert matched_share(exact(picture), fast(picture), 1) > 0.9
    assert len(fast(np.zeros((2, 5000, 3), np.uint8))) == 0
    for level in (0, 255):
        assert len(fast(np.full((540, 960, 3), level, np.uint8))) == 0


def test_a_box_whose_area_overflows_fp16_is_whole(whole_frames, giants, street):
    wanted = Detector(giants / "rgb.safetensors", device="cpu")(street).boxes_xyxy
    areas = np.ptp(wanted.reshape(-1, 2, 2), axis=1).prod(1)
    assert areas.max() * (960 / street.shape[1]) ** 2 > 65504
    assert (
        abs(whole_frames(folder=giants)(street).boxes_xyxy - wanted[areas.argmax()]).max(1).min()
        < 15
    )


def test_900_objects_come_out_and_a_lower_cap_is_flagged(whole_frames, exact, street):
    crowd = np.tile(cv2.resize(street, (640, 360)), (3, 3, 1))
    threshold = float(Detector(WEIGHTS, 0.001, device="cpu")(crowd).scores[899]) * 0.999
    found, capped = whole_frames(threshold)(crowd), whole_frames(threshold, max_boxes=500)(crowd)
    assert (len(found), found.truncated) == (pytest.approx(900, rel=0.05), False)
    assert (len(capped), capped.truncated) == (500, True)


class EagerRunner:
    name = "eager"

    def __init__(self, network):
        self.graph, self.downloads = WholeFrame(network), 0

    @torch.no_grad()
    def best_cells(self, frame_bgr, grid):
        best, self.cells = self.graph(torch.tensor(frame_bgr), torch.tensor(grid))
        return best.numpy()

    def every_cell(self):
        self.downloads += 1
        return self.cells.numpy()


@pytest.mark.parametrize(
    ("size_wh", "scale"), [((333, 201), 0.7), ((40, 30), 3), ((900, 500), 0.2)]
)
def test_the_graph_resizes_as_opencv_does_and_sends_few_cells_back(size_wh, scale):
    (network, info, _), picture = load_network(WEIGHTS), terrain(*size_wh)
    model, plain = (
        WholeFrameModel(runner := EagerRunner(network), info),
        ResizedModel(TorchBackend(network, info, "cpu")),
    )
    assert (len(model.cells(picture, scale, 0).logits), runner.downloads) == (BEST_CELLS, 0)
    ours, theirs = (each.cells(picture, scale, -np.inf) for each in (model, plain))
    assert abs(ours.logits - theirs.logits).mean() < 0.15  # OpenCV rounds to bytes
    assert np.array_equal(ours.scale_xy, theirs.scale_xy)


def test_nan_in_one_weak_cell_is_a_fault():
    def network(_):
        logits = torch.full((1, 3000, 5), -9.0)
        logits[0, 2500, 3] = -torch.inf
        return torch.ones(1, 3000, 4), logits

    with pytest.raises(RuntimeError, match="not finite"):
        WholeFrameModel(EagerRunner(network), INFO).cells(terrain(64, 64), 1, 0)


def test_the_graph_for_tensorrt_keeps_to_its_limits():
    graph = onnx.load(FP16).graph
    (first,) = (node for node in graph.node if "frame_bgr" in node.input)
    (sampling,) = (node for node in graph.node if node.op_type == "GridSample")
    assert (first.op_type, BEST_CELLS < 3840) == ("Cast", True)
    assert onnx.helper.get_node_attr_value(sampling, "mode") == b"bilinear"
    assert not {"NonZero", "NonMaxSuppression", "If", "Loop"} & {one.op_type for one in graph.node}


def test_an_engine_is_built_once_and_again_when_anything_changes(gpu, tmp_path, caplog):
    def builds_for(file=FP16):
        before = gpu.builds
        assert Detector(file).backend_name == "TensorRT on cuda"
        return gpu.builds - before

    assert (builds_for(), builds_for()) == (1, 0)
    assert "Building an engine for TensorRT 10.3.0 on Stand-in, capability 8.7" in caplog.text
    (engine,) = (tmp_path / "drone_detect").iterdir()
    whole = engine.read_bytes()
    for damaged in (whole[:1000], whole.replace(b"10.3.0", b"10.4.0"), b""):
        engine.write_bytes(damaged)
        assert (builds_for(), builds_for()) == (1, 0)

    assert builds_for(WEIGHTS_FOLDER / "thermal.fp16.onnx") == 1
    (other,) = set(engine.parent.iterdir()) - {engine}
    shutil.copy(other, engine)
    assert builds_for() == 1
    gpu.trt.__version__ = "11.1.0"
    assert builds_for() == 1
    gpu.name = b"Another"
    assert builds_for() == 1


def test_a_larger_input_gets_a_larger_engine(gpu):
    assert len(Detector(FP16, input_px=2560)(np.zeros((60, 1920, 3), np.uint8))) == 0
    assert gpu.builds == 2


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda rows: rows * np.nan, "not finite"), (lambda rows: rows.clip(-3), "self-check")],
)
def test_a_bad_engine_is_rebuilt_then_refused_and_the_cpu_takes_over(gpu, spoil, cause):
    gpu.spoil = spoil
    fallen = Detector()
    assert fallen.backend_name == "OpenVINO on the CPU"
    assert cause in fallen.fault
    assert "cannot use this GPU" in fallen.fault
    assert (fallen(terrain(320, 240)).model, fallen.thorough) == ("rgb", False)
    with pytest.raises(InputError, match=cause):
        Detector("rgb", device="cuda")


def test_a_gpu_takes_the_most_accurate_setting_and_needs_no_second_engine_for_4k(gpu):
    auto = Detector()
    assert (auto.thorough, auto(terrain(4096, 64)).model, gpu.builds) == (True, "rgb-large", 2)
    assert not any(one.thorough for one in (Detector(thorough=False), Detector(device="cpu")))


def test_looks_on_a_gpu_give_the_cpus_boxes_and_keep_their_buffers(gpu, street):
    fast, exact = (Detector(file, thorough=True) for file in (FP16, WEIGHTS))
    fast(street[::-1])
    before = gpu.allocations
    assert matched_share(exact(street), fast(street), 1) > 0.9
    assert (fast.backend_name, gpu.allocations) == ("TensorRT on cuda", before)


def changed_reference(file, out, change):
    model = onnx.load(file)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    reference = change(json.loads(metadata.pop(REFERENCE_KEY)))
    onnx.helper.set_model_props(
        model, metadata | ({REFERENCE_KEY: json.dumps(reference)} if reference else {})
    )
    onnx.save(model, out)
    return out


def test_int8_that_is_wrong_here_gives_way_to_fp32(tmp_path, monkeypatch):
    for file in WEIGHTS_FOLDER.glob("rgb.*"):
        shutil.copy(file, tmp_path)
    file = changed_reference(
        tmp_path / "rgb.onnx",
        tmp_path / "rgb.onnx",
        lambda stored: stored | {"rows": np.add(stored["rows"], 3).tolist()},
    )
    monkeypatch.setattr(backends, "WEIGHTS_FOLDER", tmp_path)
    assert Detector("rgb", device="cpu").backend_name == "OpenVINO on the CPU, in FP32"
    with pytest.raises(InputError, match="fails the model's self-check"):
        Detector(file, device="cpu")


def test_a_file_with_no_reference_opens_and_a_damaged_one_is_named(tmp_path, street, rgb):
    file, out = WEIGHTS_FOLDER / "rgb.onnx", tmp_path / "m.onnx"
    old = Detector(changed_reference(file, out, lambda _: None), device="cpu")
    assert np.array_equal(old(street).boxes_xyxy, rgb(street).boxes_xyxy)
    with pytest.raises(InputError, match="reference result is damaged"):
        Detector(
            changed_reference(file, out, lambda stored: stored | {"cells": [10**9]}), device="cpu"
        )


def test_doctor_times_each_back_end_and_names_a_fault(cli, monkeypatch):
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    report = cli("doctor", "--model", "thermal", "--frame", "640x512").stdout
    assert report.count("thermal with OpenVINO") == 2
    assert "ROS is not sourced" in report
    monkeypatch.setenv("AMENT_PREFIX_PATH", "/nowhere")
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", "absent.xml")
    report = cli("doctor", "--model", WEIGHTS_FOLDER / "thermal.onnx", status=1).stdout
    assert "FAULT   the Fast DDS profile absent.xml does not exist" in report
    assert "1920x1080" in cli("doctor", "--frame", "large", status=2).stderr


def test_the_self_check_runs_the_network_at_the_size_that_it_flies():
    shapes = []

    class Noting:
        name, info = "noting", INFO

        def __call__(self, image):
            shapes.append(image.shape)
            return np.zeros((50, 4)), np.zeros((50, 1))

    make_reference(ResizedModel(Noting()))
    assert INFO.input_px / 2 < shapes[0][0] < shapes[0][1] == INFO.input_px
