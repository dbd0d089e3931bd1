import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import INFO, WhitePatches, matched_share
from hypothesis import given
from hypothesis import strategies as st

from drone_detect import Detector, InputError
from drone_detect.detection.backends import WEIGHTS_FOLDER
from drone_detect.detection.model_info import ModelInfo
from drone_detect.detection.scaling import fit_to_network, network_scale
from drone_detect.detection.selection import Selected, select_boxes, select_from_looks
from drone_detect.detection.suppression import survivors, voted
from drone_detect.evaluation.matching import iou_matrix


@pytest.mark.parametrize(
    ("width", "height", "centre"),
    [
        (1280, 720, (1200, 650)),
        (721, 1281, (650, 1200)),
        (3840, 2160, (3700, 2100)),
        (320, 240, (40, 200)),
    ],
)
def test_boxes_are_in_source_pixels(width, height, centre):
    image = np.zeros((height, width, 3), np.uint8)
    image[centre[1] - 20 : centre[1] + 20, centre[0] - 10 : centre[0] + 10] = 255
    (box,) = Detector(WhitePatches())(image).boxes_xyxy
    assert box.reshape(2, 2).mean(0) == pytest.approx(centre, abs=1)


@given(st.integers(1, 6000), st.integers(1, 1500), st.booleans())
def test_any_shape_fits_the_network_within_its_bound(long, short, upright):
    height, width = (long, short) if upright else (short, long)
    canvas, (scale_x, scale_y) = fit_to_network(
        np.full((height, width, 3), 9, np.uint8), network_scale(width, height, 320)
    )
    assert canvas.shape[0] % 32 == canvas.shape[1] % 32 == 0
    assert (
        (canvas == 9).all(2).sum()
        == round(width * scale_x) * round(height * scale_y)
        < 4.2 * 320**2
    )
    assert set(np.unique(canvas)) <= {0, 9}


def test_900_objects_come_out_and_a_lower_cap_is_flagged():
    cell = np.zeros((18, 32, 3), np.uint8)
    cell[4:12, 4:12] = 255
    grid = np.tile(cell, (30, 30, 1))
    whole, capped = Detector(WhitePatches())(grid), Detector(WhitePatches(), max_boxes=500)(grid)
    assert (len(whole), whole.truncated) == (900, False)
    assert (len(capped), capped.truncated) == (500, True)


def test_an_object_gets_one_box_but_a_rider_keeps_theirs():
    boxes = np.array([[0, 0, 20, 20], [1, 0, 21, 20]], np.float32)
    logits = np.array([[0, 2, 1, -9, -9], [-9, 1.5, -9, -9, -9]], np.float32)
    _, _, class_ids, _ = select_boxes(boxes, logits, 0.3, 10, INFO)
    assert [INFO.classes[index] for index in class_ids] == ["car", "pedestrian"]


def test_a_box_is_the_mean_by_score_of_the_cells_that_found_it():
    boxes = np.array([[0, 0, 20, 20], [4, 0, 24, 20], [50, 0, 70, 20]], np.float32)
    logits = np.full((3, 5), -9, np.float32)
    logits[:, 1] = np.log([3, 1 / 3, 1])  # scores of 0.75, 0.25 and 0.5
    found = select_boxes(boxes, logits, 0.2, 10, INFO)
    assert np.allclose(found.boxes_xyxy, [[1, 0, 21, 20], [50, 0, 70, 20]])
    assert np.allclose(found.scores, [0.75, 0.5])


def test_a_thorough_detection_puts_mirrored_and_smaller_looks_back_in_place():
    image = np.zeros((540, 960, 3), np.uint8)
    image[100:140, 60:90] = 255
    found = Detector(WhitePatches(), thorough=True)(image)
    assert np.allclose(found.boxes_xyxy, [[60, 100, 90, 140]], atol=1.5)
    assert np.allclose(found.scores, Detector(WhitePatches())(image).scores)
    with pytest.raises(InputError, match="one look"):
        Detector(WhitePatches(), thorough=True, paper_rules=True)


def test_looks_average_their_scores_before_an_object_gets_one_class():
    def look(*rows):
        lefts, scores, class_ids = map(np.array, zip(*rows, strict=True))
        return Selected(lefts[:, None] * [1, 0, 1, 0] + [0.0, 0, 20, 20], scores, class_ids, False)

    looks = [
        look((0, 0.5, 1), (0, 0.4, 2), (100, 0.6, 0)),
        look((0, 0.3, 1), (0, 0.6, 2)),
        look((0, 0.4, 1), (0, 0.5, 2)),
    ]
    found = select_from_looks(looks, 0.3, 10, INFO)
    assert (found.class_ids.tolist(), found.scores.tolist()) == ([2], [pytest.approx(0.5)])


def test_nan_is_a_fault_and_not_an_empty_frame():
    with pytest.raises(RuntimeError, match="not finite"):
        select_boxes(np.zeros((4, 4)), np.full((4, 5), np.nan), 0.3, 10, INFO)


def test_real_people_and_cars_are_found(rgb, street):
    found = rgb(street)
    assert {"car", "pedestrian"} <= set(found.labels)
    assert (np.diff(found.scores) <= 0).all()
    assert found.scores.min() >= found.info.threshold


@pytest.mark.parametrize("thorough", [False, True])
def test_asking_for_weak_boxes_does_not_move_the_others(street, thorough):
    detector = Detector("rgb", device="cpu", thorough=thorough)
    found = detector(street, with_weak=True)
    assert len(found.weak) > 0
    assert np.allclose(found.boxes_xyxy, detector(street).boxes_xyxy, atol=1e-3)


def test_4k_keeps_its_small_people(rgb, street):
    tile = cv2.resize(street, (1920, 1080))
    alone, fourfold = (
        rgb(image).groups.count("person") for image in (tile, np.tile(tile, (2, 2, 1)))
    )
    assert alone >= 5
    assert fourfold >= 3.3 * alone


def test_alpha_depth_and_memory_layout_do_not_matter(rgb, street):
    expected = rgb(street).boxes_xyxy
    with_alpha = cv2.cvtColor(street, cv2.COLOR_BGR2BGRA)
    for image in (
        with_alpha,
        with_alpha[..., :3],
        street.astype(np.uint16) * 257,
        np.asfortranarray(street),
    ):
        assert np.array_equal(rgb(image).boxes_xyxy, expected)


@pytest.mark.parametrize("model", ["rgb", "rgb-large", "thermal"])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_picture_holds_nothing(model, level):
    assert len(Detector(model)(np.full((500, 700), level, np.uint8))) == 0


def test_torch_finds_what_openvino_finds(rgb, street):
    through_torch = Detector(WEIGHTS_FOLDER / "rgb.safetensors", device="cpu")
    assert matched_share(through_torch(street), rgb(street), 3) > 0.85


@given(
    st.integers(0, 2**32), st.integers(0, 300), st.sampled_from([3, 40, 900]), st.floats(0.3, 0.8)
)
def test_suppression_equals_the_plain_greedy_rule(seed, count, spread_px, iou):
    rng = np.random.default_rng(seed)
    centres = rng.uniform(-20, spread_px, (count // 5 + 1, 2))[
        rng.integers(0, count // 5 + 1, count)
    ]
    centres, half = centres + rng.normal(0, 2, (count, 2)), rng.uniform(6, 14, (count, 2))
    boxes, kinds = np.hstack([centres - half, centres + half]), rng.integers(0, 2, count)
    scores, kept = rng.uniform(0.01, 1, count).round(2), []
    clashes = (iou_matrix(boxes, boxes) > iou) & (kinds[:, None] == kinds)
    for index in np.argsort(-scores, kind="stable").tolist():
        kept += [index] * (not clashes[index, kept].any())
    assert survivors(boxes, scores, kinds, iou).tolist() == kept

    leaders = np.array([kept[row.argmax()] for row in clashes[:, kept]])
    means = [np.average(boxes[leaders == one], 0, scores[leaders == one]) for one in kept]
    chosen, means_xyxy, totals = voted(boxes, scores, kinds, iou)
    assert chosen.tolist() == kept
    assert np.allclose(totals, [scores[leaders == one].sum() for one in kept])
    assert np.allclose(means_xyxy, np.reshape(means, (-1, 4)))


def test_a_large_frame_has_no_seams():
    image = np.zeros((2160, 3840, 3), np.uint8)
    # A bus across the middle, a person on the centre, and two people 4 px apart.
    objects = [[1800, 400, 2040, 460], [1910, 1060, 1930, 1100]]
    objects += [[600, 1060, 620, 1100], [624, 1060, 644, 1100]]
    for left, top, right, bottom in objects:
        image[top:bottom, left:right] = 255
    assert sorted(Detector(WhitePatches())(image).boxes_xyxy.tolist()) == sorted(objects)


def test_the_cpu_path_loads_no_torch_and_no_telemetry():
    program = """
import sys, numpy, drone_detect
drone_detect.Detector("rgb", device="cpu")(numpy.zeros((64, 64, 3), "uint8"))
print([name for name in ("openvino", "torch", "openvino_telemetry") if sys.modules.get(name)])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "['openvino']\n"


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (None, "NumPy array"),
        (np.zeros((0, 5, 3), np.uint8), "empty"),
        (np.zeros((3, 50, 50), np.uint8), "channels"),
        (np.zeros((50, 50, 3), np.float32), "float32"),
        (np.broadcast_to(np.uint8(0), (20000, 20000, 3)), "limit"),
    ],
)
def test_a_bad_picture_is_named(image, cause):
    with pytest.raises(InputError, match=cause):
        Detector(WhitePatches())(image)


@pytest.mark.parametrize("suffix", [".onnx", ".safetensors"])
@pytest.mark.parametrize("length", [0, 5000])
def test_a_model_file_cut_short_is_named(tmp_path, suffix, length):
    path = tmp_path / f"cut{suffix}"
    path.write_bytes((WEIGHTS_FOLDER / f"rgb{suffix}").read_bytes()[:length])
    with pytest.raises(InputError, match=path.name):
        Detector(path)


def test_a_model_description_survives_and_a_newer_one_is_refused():
    info = replace(INFO, trained_on=["0123456789ab"])
    assert ModelInfo.from_json(info.to_json()) == info
    with pytest.raises(InputError, match="version 2"):
        ModelInfo.from_json(info.to_json().replace('"version": 1', '"version": 2'))
