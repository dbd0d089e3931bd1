import cv2
import numpy as np
import pytest

from drone_detect import InputError
from drone_detect.datasets import read_dataset
from drone_detect.training.corpus import join

ROWS = [
    "10,10,8,0,1,4,0,0",
    "0,0,50,50,0,0,0,0",
    "60,5,9,9,0,11,0,0",
    "70,5,9,9,1,10,0,0,",
    "90,5,6,12,1,1,0,0",
]


def make_split(folder, labels, text, encoding="utf-8"):
    (folder / "images").mkdir(parents=True)
    (folder / labels).mkdir()
    cv2.imwrite(str(folder / "images/a.JPG"), np.zeros((100, 200, 3), np.uint8))
    (folder / labels / "a.txt").write_text(text, encoding)


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n\r\n", "utf-8-sig")])
def test_visdrone_as_published(tmp_path, newline, encoding):
    make_split(tmp_path / "VisDrone2019-DET-train", "annotations", newline.join(ROWS), encoding)
    dataset = read_dataset(tmp_path, "train")
    (sample,) = dataset.samples
    assert [dataset.classes[index] for index in sample.class_ids] == ["motor", "pedestrian"]
    assert sample.boxes_xyxy.tolist() == [[70, 5, 79, 14], [90, 5, 96, 17]]
    assert sample.ignored_xyxy.tolist() == [[0, 0, 50, 50], [60, 5, 69, 14]]
    (dropped,) = dataset.dropped
    assert "a.txt:1: " in dropped


@pytest.mark.parametrize(
    "row",
    ["1,2,3", "a,b,c,d,e,f", "1,2,nan,4,1,1", "1,2,3,4,1,12", "1,2,3,4,1,inf", "1,2,1e60,4,1,1"],
)
def test_a_bad_label_is_dropped_and_named(tmp_path, row):
    make_split(tmp_path / "train", "annotations", f"{ROWS[4]}\n{row}")
    dataset = read_dataset(tmp_path, "train")
    assert len(dataset.samples[0].class_ids) == len(dataset.dropped) == 1
    assert "a.txt:2: " in dataset.dropped[0]


def test_yolo(tmp_path):
    make_split(tmp_path / "train", "labels", "1 0.5 0.5 0.1 0.4\n")
    (tmp_path / "data.yaml").write_text("train: train/images\nnames: {0: boat, 1: buoy}")
    dataset = read_dataset(tmp_path, "train")
    assert dataset.classes == ["boat", "buoy"]
    assert dataset.samples[0].boxes_xyxy.tolist() == [[90, 30, 110, 70]]


def test_hit_uav_as_published(data):
    dataset = read_dataset(data / "hit-uav", "val")
    assert dataset.classes == ["Person", "Car", "Bicycle", "OtherVehicle", "DontCare"]
    assert len(dataset.samples) == 290
    assert np.bincount(np.concatenate([sample.class_ids for sample in dataset.samples]))[
        3:
    ].tolist() == [12, 7]


@pytest.mark.parametrize("folder", ["hit-uav", "visdrone/holdout"])
def test_a_scoring_split_is_never_taken_for_training(data, folder):
    with pytest.raises(InputError, match="no 'train' split"):
        read_dataset(data / folder, "train", or_only=True)


def test_joined_sets_keep_their_own_classes_and_whole_flights_are_set_aside(data):
    corpus = join(
        [read_dataset(data / name, "train") for name in ("visdrone", "aerial-cars")], 0.05
    )
    assert (len(corpus.samples), len(corpus.set_aside.samples)) == (520, 21)
    assert not {sample.flight for sample in corpus.samples} & {
        sample.flight for sample in corpus.set_aside.samples
    }
    assert np.array(corpus.classes)[corpus.labelled[-1]].tolist() == ["car", "van", "truck", "bus"]
    assert corpus.classes[np.bincount(corpus.samples[-1].class_ids).argmax()] == "car"
