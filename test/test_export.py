import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import matched_share, terrain

from drone_detect import Detector, InputError
from drone_detect.datasets import read_dataset
from drone_detect.detection.backends import WEIGHTS_FOLDER
from drone_detect.export.onnx_file import export_onnx
from drone_detect.networks.catalogue import NETWORKS


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_an_export_finds_what_torch_finds_at_any_shape(street, tmp_path, precision):
    export_onnx(WEIGHTS_FOLDER / "rgb.safetensors", tmp_path / "m.onnx", precision)
    assert b"site-packages" not in (tmp_path / "m.onnx").read_bytes()
    exported, original = (
        Detector(tmp_path / "m.onnx"),
        Detector(WEIGHTS_FOLDER / "rgb.safetensors", device="cpu"),
    )
    for picture in (street, street[:, 400:1000]):
        assert matched_share(original(picture), exported(picture), 0.5) > (
            0.999 if precision == "fp32" else 0.9
        )


@pytest.mark.parametrize("name", list(NETWORKS)[1:])
def test_each_other_network_gives_the_same_boxes_in_torch_and_openvino(exported, name):
    weights, file = exported(name)
    for picture in (terrain(160, 96), terrain(96, 160, 1)):
        expected, found = (
            Detector(model, 1e-4, device="cpu")(picture) for model in (weights, file)
        )
        expected = expected.take(np.arange(len(expected)) < 20)
        assert len(expected) >= 10
        rows = [
            np.c_[each.boxes_xyxy, 1000 * each.scores, each.class_ids] for each in (expected, found)
        ]
        assert abs(rows[0][:, None] - rows[1]).max(2).min(1).max() < 0.2


def test_openvino_runs_an_int8_network_with_concatenations_as_onnx_runtime_does(
    exported, shapes, tmp_path
):
    file, picture = tmp_path / "m.onnx", terrain(160, 96)
    export_onnx(exported("yolov7-tiny")[0], file, "int8", read_dataset(shapes, "train").samples[:4])
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    logits = onnxruntime.InferenceSession(file, options).run(
        ["logits"], {"image_bgr": picture[None]}
    )[0]
    best = Detector(file)(picture).scores[0]
    # A random network magnifies rounding to about 0.5. With signed activations, the gap is 6.
    assert np.log(best / (1 - best)) == pytest.approx(logits.max(), abs=2.5)


def test_sampling_is_named_as_tensorrt_understands_it(exported):
    nodes = [
        node
        for node in onnx.load(exported("yolov7-improved")[1]).graph.node
        if node.op_type == "GridSample"
    ]
    assert [onnx.helper.get_node_attr_value(node, "mode") for node in nodes] == [b"bilinear"] * 7


def ultralytics_file(path, output, **changes):
    """A graph with a fixed output, and the metadata of an Ultralytics export at 640x640."""
    graph = onnx.parser.parse_graph(
        "fixed (float[1,3,640,640] images) => (float[1,a,b] output0) "
        "<float zero = {0}> { mean = ReduceMean<keepdims=0>(images) "
        "nought = Mul(mean, zero) output0 = Add(rows, nought) }"
    )
    graph.initializer.append(onnx.numpy_helper.from_array(np.float32(output)[None], "rows"))
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])
    metadata = {
        "author": "Ultralytics",
        "task": "detect",
        "stride": "32",
        "imgsz": "[640, 640]",
        "names": "{0: 'person', 1: 'car'}",
    }
    onnx.helper.set_model_props(model, metadata | changes)
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(
    ("output", "changes"),
    [
        (
            np.transpose(
                [
                    [100, 240, 40, 20, 0.3, 0.9],
                    [101, 240, 40, 20, 0.1, 0.8],
                    [300, 300, 9, 9, 0.2, 0.1],
                ]
            ),
            {},
        ),
        ([[80, 230, 120, 250, 0.9, 1], [0, 0, 9, 9, 0.1, 0]], {"end2end": "True"}),
    ],
    ids=["with NMS to do", "end to end"],
)
def test_an_ultralytics_export_is_letterboxed_and_decoded(tmp_path, output, changes):
    found = Detector(ultralytics_file(tmp_path / "y.onnx", output, **changes))(terrain(1280, 720))
    assert (found.labels, found.groups) == (["car"], ["vehicle"])
    assert found.boxes_xyxy.tolist() == [[160, 180, 240, 220]]  # halved, below 140 rows of padding
    with pytest.raises(InputError, match="thorough needs"):
        Detector(tmp_path / "y.onnx", thorough=True)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"task": "segment"}, "segment"),
        ({"names": "open('x')"}, "damaged"),
        ({"author": "someone"}, "not a model that"),
    ],
)
def test_an_onnx_file_that_cannot_be_used_is_named(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        Detector(ultralytics_file(tmp_path / "y.onnx", np.zeros((6, 3)), **changes))
