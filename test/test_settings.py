import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import WhitePatches, square_zone

from drone_detect import Detector, InputError
from drone_detect.config import Config, load_config
from drone_detect.files import read_yaml
from drone_detect.pipeline import Pipeline, make_detector
from drone_detect.zones import read_zones


def zone_file(folder, *features, encoding="utf-8"):
    path = folder / "zones.geojson"
    path.write_text(
        json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False),
        encoding,
    )
    return path


def test_the_shipped_file_and_the_reference_page_follow_the_configuration():
    root = Path(__file__).parents[1]
    assert read_yaml(root / "config/patrol.yaml") == Config().model_dump()
    for name, text in runpy.run_path(root / "docs/make_settings.py")["FILES"].items():
        assert (root / name).read_text("utf-8") == text, "run docs/make_settings.py"


@pytest.mark.parametrize(
    "text", ["mqtt: [mqtt://me:hunter2@h]", "webhook_secret: a: hunter2", "source: 'hunter2"]
)
def test_no_error_repeats_a_secret(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError) as error:
        load_config(tmp_path / "a.yaml")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_options_override_the_file_whose_paths_count_from_its_folder(tmp_path, encoding):
    (tmp_path / "a.yaml").write_text(
        "zones: dépôt.geojson\r\nthreshold: 0.4\r\nlost_s: 2\r\n", encoding
    )
    config = load_config(tmp_path / "a.yaml", threshold=0.6, lost_s=None)
    assert (config.zones, config.threshold, config.lost_s) == (tmp_path / "dépôt.geojson", 0.6, 2)


@pytest.mark.parametrize(
    ("text", "options", "thorough"),
    [("", {}, False), ("thorough: yes", {}, True), ("thorough: true", {"thorough": False}, False)],
)
def test_thorough_reaches_the_detector(tmp_path, text, options, thorough):
    (tmp_path / "a.yaml").write_text(f"model: thermal\n{text}")
    assert make_detector(load_config(tmp_path / "a.yaml", **options)).thorough is thorough


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("treshold: 0.3", "unknown setting 'treshold'"),
        ("threshold: 30", "threshold: .*less than 1"),
        ("threshold: 0,3", "threshold: "),
        ("lost_s: .nan", "lost_s: "),
        ("max_boxes: yes", "max_boxes: "),
        ("model: rgb\nmodel: thermal", "line 2 sets 'model' again"),
        ("a: &a [1]\nb: *a", "aliases"),
        ("- model", "key: value"),
        ("model: [", "not valid YAML"),
        ("a: " + "[" * 5000, "not valid YAML"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_setting_is_named_with_its_file(tmp_path, text, cause):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=f"a.yaml: .*{cause}"):
        load_config(tmp_path / "a.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_zones_in_pixels_and_fractions_with_a_hole(tmp_path, encoding):
    yard = square_zone(0, 0, 100, 100, name="Dépôt", classes="Person, car", fill="#f00")
    yard["geometry"]["coordinates"].append([[40, 40], [60, 40], [60, 60], [40, 60], [40, 40]])
    first, second = read_zones(
        zone_file(tmp_path, yard, square_zone(0.5, 0, 1, 1, units="fraction"), encoding=encoding)
    )
    points = np.array([[10, 10], [50, 50], [150, 50]])
    assert (first.name, first.classes, second.name) == ("Dépôt", {"person", "car"}, "zone 2")
    assert first.contains(points, (200, 100)).tolist() == [True, False, False]
    assert second.contains(points, (200, 100)).tolist() == [False, False, True]


BOW_TIE = {"type": "Polygon", "coordinates": [[[0, 0], [9, 9], [9, 0], [0, 9], [0, 0]]]}


@pytest.mark.parametrize(
    ("feature", "cause"),
    [
        (
            square_zone(0, 0, 1, 0.5) | {"properties": {"name": "picture"}},
            "set the property 'units'",
        ),
        (square_zone(0, 0, 9, 9) | {"geometry": BOW_TIE}, "Self-intersection"),
        (square_zone(0, 0, 9, 9) | {"geometry": {"type": "Point", "coordinates": [1, 2]}}, "Point"),
        (square_zone(0, 0, 9, 9) | {"geometry": None}, "not a GeoJSON Feature"),
        (square_zone(0, 0, 99, 99, units="fraction"), "look like pixels"),
        (square_zone(0, 0, 1, 1), "look like fractions"),
        (square_zone(0, 0, 9, 9, Ignore=True), "did you mean 'ignore'"),
        (square_zone(0, 0, 9, 9, name="a\nb"), "name: "),
        (square_zone(0, 0, 9, 9, classes=[]), "classes"),
        (square_zone(0, 0, 9, 9, loiter_s=-5), "loiter_s: "),
        (square_zone(0, 0, 9, 9, entry=False), "would never alert"),
        (square_zone(0, 0, 9, 9, name="zone 1"), "used twice"),
    ],
)
def test_a_bad_zone_is_named(tmp_path, feature, cause):
    with pytest.raises(InputError, match=f"zones.geojson: feature 2: .*{cause}"):
        read_zones(zone_file(tmp_path, square_zone(0, 0, 9, 9), feature))


def test_a_class_that_the_model_lacks_fails_at_start(tmp_path):
    config = Config(zones=zone_file(tmp_path, square_zone(0, 0, 9, 9, classes=["person", "boat"])))
    with pytest.raises(InputError, match="names 'boat'"):
        Pipeline(config, Detector(WhitePatches()))
