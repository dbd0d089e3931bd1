import cv2
import numpy as np
import pytest
from helpers import terrain

from drone_detect import Detector
from drone_detect.detection.modality import LensFollower, looks_thermal
from drone_detect.sources.images import list_images, read_image


def through_jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], 1)


@pytest.fixture(scope="module")
def thermal_pictures(data):
    return [read_image(path) for path in list_images(data / "hit-uav/normal_json/val")[::15]]


@pytest.mark.parametrize(
    ("gain", "haze"), [(1, 0), (0.12, 0), (0.3, 150)], ids=["day", "dark", "fog"]
)
def test_visible_pictures(data, gain, haze):
    for path in list_images(data / "visdrone/holdout/images")[::10]:
        picture = cv2.convertScaleAbs(read_image(path), alpha=gain, beta=haze)
        assert looks_thermal(through_jpeg(picture)) is False, path


@pytest.mark.parametrize("palette", ["white-hot", "black-hot", "INFERNO", "MAGMA", "HOT", "JET"])
def test_thermal_pictures(thermal_pictures, palette):
    for picture in thermal_pictures:
        if palette.isupper():
            picture = cv2.applyColorMap(picture, getattr(cv2, f"COLORMAP_{palette}"))
        picture = 255 - picture if palette == "black-hot" else picture.copy()
        cv2.putText(picture, "REC 12.5 C", (20, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 255, 0), 2)
        assert looks_thermal(through_jpeg(picture))


def test_a_stream_follows_a_change_of_lens_but_not_one_odd_frame():
    colour = terrain(320, 240)
    pictures = {"c": colour, "t": colour[..., [0, 0, 0]], "-": np.zeros_like(colour)}
    lens = LensFollower()
    chosen = "".join("ct"[lens.is_thermal(pictures[key], True)] for key in "ctcctttt----")
    assert chosen == "cccccctttttt"


def test_auto_says_which_model_it_chose(street, thermal_pictures):
    detector = Detector()
    assert [detector(picture).model for picture in (street, thermal_pictures[0])] == [
        "rgb",
        "thermal",
    ]
