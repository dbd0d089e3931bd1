import json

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


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            cv2.imwrite(str(root / name), np.zeros((100, 200, 3), np.uint8))
        else:
            (root / name).write_text(
                content if isinstance(content, str) else json.dumps(content), "utf-8-sig"
            )


def voc(*objects):
    box = "<bndbox><xmin>{}</xmin><ymin>31</ymin><xmax>110</xmax><ymax>70</ymax></bndbox>"
    parts = (
        f"<object><name>{name}</name><difficult>{hard}</difficult>{box.format(left)}</object>"
        for name, hard, left in objects
    )
    return f"<annotation>{''.join(parts)}</annotation>"


def coco(*extra):
    return {
        "images": [{"id": 7, "file_name": "a.jpg"}],
        "categories": [{"id": 18, "name": "buoy"}, {"id": 3, "name": "boat"}],
        "annotations": [{"image_id": 7, "category_id": 18, "bbox": [90, 30, 20, 40]}, *extra],
    }


YOLO_BOX = "1 0.5 0.5 0.1 0.4\n"
LAYOUTS = {
    "yolo": {
        "data.yaml": "path: ../gone\nval: images/val\nnames: {0: boat, 1: buoy}",
        "images/val/deep/a.jpg": None,
        "labels/val/deep/a.txt": YOLO_BOX,
    },
    "yolo from roboflow, outlined": {
        "data.yaml": "val: ../valid/images\nnc: 2\nnames: ['boat', 'buoy']",
        "valid/images/a.jpg": None,
        "valid/labels/a.txt": "1 0.45 0.3 0.55 0.5 0.5 0.7",
    },
    "yolo by list": {
        "data.yaml": "val: [val.txt]\nnames: [boat, buoy]",
        "val.txt": "./pictures/a.jpg\n",
        "pictures/a.jpg": None,
        "pictures/a.txt": YOLO_BOX,
    },
    "coco": {
        "annotations/instances_val2017.json": coco(),
        "annotations/person_keypoints_val2017.json": "{}",
        "val2017/a.jpg": None,
    },
    "coco from roboflow": {"valid/_annotations.coco.json": coco(), "valid/a.jpg": None},
    "coco from cvat": {
        "annotations/instances_Validation.json": coco(),
        "images/Validation/a.jpg": None,
    },
    "voc": {
        "ImageSets/Main/val.txt": "a\n",
        "ImageSets/Main/boat_val.txt": "a -1\n",
        "JPEGImages/a.jpg": None,
        "JPEGImages/b.jpg": None,
        "Annotations/a.xml": voc(("buoy", 0, 91), ("buoy", 1, 11)),
        "Annotations/b.xml": voc(("boat", 0, 91)),
    },
    "voc from roboflow": {
        "valid/a.jpg": None,
        "valid/a.xml": voc(("buoy", 0, 91)),
        "train/b.jpg": None,
        "train/b.xml": voc(("boat", 0, 91)),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_label(tmp_path, layout):
    write(tmp_path, LAYOUTS[layout])
    dataset = read_dataset(tmp_path, "val")
    (sample,) = dataset.samples
    assert (dataset.classes, sample.class_ids.tolist(), dataset.dropped) == (
        ["boat", "buoy"],
        [1],
        [],
    )
    assert sample.boxes_xyxy.round(6).tolist() == [[90, 30, 110, 70]]
    assert sample.path.is_file()


@pytest.mark.parametrize(
    ("layout", "file", "content", "place"),
    [
        ("yolo", "labels/val/deep/a.txt", YOLO_BOX + "\n1 100 50 20 40", "a.txt:3: "),
        (
            "yolo",
            "labels/val/deep/a.txt",
            YOLO_BOX + "2 0.5 0.5 0.1 0.1",
            "a.txt:2: unknown category 2",
        ),
        ("yolo", "labels/val/deep/a.txt", YOLO_BOX + "1 nan 0.5 0.1 0.1", "a.txt:2: "),
        ("yolo", "labels/val/deep/a.txt", YOLO_BOX + "1 0.5 0.5 0.1", "a.txt:2: "),
        (
            "coco from roboflow",
            "valid/_annotations.coco.json",
            coco({"image_id": 7, "bbox": None}),
            "annotation 1: ",
        ),
        (
            "coco from roboflow",
            "valid/_annotations.coco.json",
            coco({"image_id": 8, "category_id": 3, "bbox": [1, 1, 5, 5]}),
            "annotation 1: no such image",
        ),
        (
            "voc",
            "Annotations/a.xml",
            voc(("buoy", 0, 91), ("buoy", 0, "left")),
            "a.xml: object 2: ",
        ),
    ],
    ids=range(7),
)
def test_a_bad_label_of_any_format_is_named(tmp_path, layout, file, content, place):
    write(tmp_path, LAYOUTS[layout] | {file: content})
    dataset = read_dataset(tmp_path, "val")
    (dropped,) = dataset.dropped
    assert place in dropped
    assert len(dataset.samples[0].class_ids) == 1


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
