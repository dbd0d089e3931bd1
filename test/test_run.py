import json
import shutil

import cv2
import numpy as np
import pytest
from helpers import square_zone, terrain
from PIL import Image

from drone_detect.simulator.flight import Flight
from drone_detect.sources import read_frames


def test_the_demo_alerts_once_for_each_person_and_car(cli, records, tmp_path):
    assert "simulated" in cli("demo", cwd=tmp_path).stdout
    alerts, flight = records(tmp_path / "demo/alerts.jsonl"), Flight()
    alerted = []
    for alert in (alert for alert in alerts if alert["event"] == "start"):
        centre = np.reshape(alert["box"], (2, 2)).mean(0)
        alerted += [
            actor
            for actor in flight.actors
            if actor.group == alert["group"]
            and np.hypot(*flight.position_px(actor, alert["time"]) - centre) < 25
        ]
    assert len(alerts) == 2 * len(alerted) == 2 * len(set(alerted)) == 2 * len(flight.actors)
    assert cv2.imread(str(tmp_path / "demo/demo.jpg")).shape == (512, 640, 3)


def test_a_folder_of_photos_with_a_bad_one(cli, records, data, tmp_path):
    photos = tmp_path / "vol d'été"
    photos.mkdir()
    shutil.copy(sorted((data / "visdrone/holdout/images").iterdir())[1], photos / "2.JPG")
    shutil.copy(data / "hit-uav/normal_json/val/0_100_30_0_03306.jpg", photos / "10.jpg")
    (photos / "3.jpg").write_bytes((photos / "2.JPG").read_bytes()[:9000])
    (photos / "._2.JPG").write_bytes(b"macOS")
    result = cli("run", photos, "--out", tmp_path / "out")
    assert "3.jpg" in result.stderr
    assert "unreadable: 1" in result.stdout
    frames = records(tmp_path / "out/detections.jsonl")
    assert [(frame["name"], frame["model"]) for frame in frames] == [
        ("2.JPG", "rgb"),
        ("10.jpg", "thermal"),
    ]
    starts = [
        alert for alert in records(tmp_path / "out/alerts.jsonl") if alert["event"] == "start"
    ]
    assert (
        len(starts)
        == sum(box["label"] != "DontCare" for frame in frames for box in frame["detections"])
        > 10
    )
    assert all((tmp_path / "out" / alert["evidence"]).is_file() for alert in starts)

    before = (tmp_path / "out/alerts.jsonl").read_bytes()
    assert "earlier run" in cli("run", photos, "--out", tmp_path / "out", status=2).stderr
    assert (tmp_path / "out/alerts.jsonl").read_bytes() == before


def test_a_real_video_with_a_zone(cli, records, data, tmp_path):
    zone = square_zone(0, 0, 0.5, 1, units="fraction", name="west", classes=["vehicle"])
    (tmp_path / "zones.geojson").write_text(json.dumps(zone))
    cli(
        "run", data / "video/junction.mp4", "--out", tmp_path, "--zones", tmp_path / "zones.geojson"
    )
    frames = records(tmp_path / "detections.jsonl")
    assert len(frames) == 436
    assert frames[24]["time"] == pytest.approx(1.001)
    starts = [alert for alert in records(tmp_path / "alerts.jsonl") if alert["event"] == "start"]
    assert 5 <= len(starts) <= 30
    assert all(
        alert["zone"] == "west" and alert["box"][0] + alert["box"][2] <= 640.2 for alert in starts
    )


def test_a_video_cut_short_gives_its_frames_and_says_so(tmp_path):
    path = tmp_path / "cut.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (320, 240))
    for seed in range(40):
        writer.write(terrain(320, 240, seed))
    writer.release()
    assert [frame.time_s for frame in read_frames(path)] == pytest.approx(np.arange(40) / 10)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    *frames, error = read_frames(path)
    assert f"read {len(frames)} of about 40" in str(error)


def test_a_photo_is_turned_upright_and_timed_by_its_exif(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    exif.get_ifd(0x8769).update({0x9003: "1970:01:01 03:00:00", 0x9011: "+02:00"})
    Image.fromarray(terrain(64, 32)).save(tmp_path / "a.jpg", exif=exif)
    (frame,) = read_frames(tmp_path / "a.jpg")
    assert (frame.size_wh, frame.time_s) == ((32, 64), 3600)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run absent.mp4 --out out", "absent.mp4 does not exist"),
        ("run text.mp4 --out out", "text.mp4 is not an image or a video"),
        ("run . --out out", "holds no images"),
        ("run text.mp4 --out out --model yolo", "'yolo' is neither"),
        ("run text.mp4 --out out --threshold 30", "threshold"),
        ("run text.mp4 --out out --zones absent.json", "absent.json"),
        ("run text.mp4", "--out"),
        ("eval . --model rgb", "not laid out"),
        ("eval .", "--model or --predictions"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(cli, tmp_path, arguments, cause):
    (tmp_path / "text.mp4").write_text("not a video")
    result = cli(*arguments.split(), status=2, cwd=tmp_path)
    (line,) = result.stderr.splitlines()
    assert cause in line
    assert not result.stdout
    assert not (tmp_path / "out").exists()
