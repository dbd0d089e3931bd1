"""Ultralytics' small detectors on their fastest CPU back end, OpenVINO INT8.

They are built from their YAML, offline, and exported by Ultralytics' own exporter. Their random
weights find no boxes, which spares them the cost of box selection.
"""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

import cv2

from drone_detect.telemetry import silence_telemetry

CACHE = Path(__file__).parent / ".cache"
CACHE.mkdir(exist_ok=True)
silence_telemetry()
os.environ.update(
    YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=str(CACHE)
)
import ultralytics  # noqa: E402
import yaml  # noqa: E402

ultralytics.settings.update(sync=False)

# YOLO26 has a head for NMS and one without, and either may be the faster.
PEERS = {
    "YOLO11n": ("yolo11n", {}),
    "YOLO26n": ("yolo26n", {}),
    "YOLO26n, no NMS": ("yolo26n", {"nms": False}),
}


def load_peer(name, size_hw, classes, pictures):
    """A function from a frame to its boxes. The peer gets as many classes as our model has."""
    network, options = PEERS[name]
    folder = CACHE / "-".join(map(str, [network, *options, *size_hw, classes]))
    exported = folder / "peer_int8_openvino_model"
    if not exported.exists():
        with redirect_stdout(sys.stderr):
            _export(network, options, folder, size_hw, classes, pictures)
    model = ultralytics.YOLO(exported, task="detect")
    return lambda frame: model.predict(frame, imgsz=size_hw, verbose=False)[0].boxes


def _export(network, options, folder, size_hw, classes, pictures):
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(pictures[:4]):
        cv2.imwrite(str(folder / f"images/{number}.jpg"), picture)
        (folder / f"labels/{number}.txt").write_text("0 0.5 0.5 0.1 0.1")
    data = {"path": str(folder), "train": "images", "val": "images", "nc": classes}
    (folder / "data.yaml").write_text(yaml.safe_dump(data))
    model = ultralytics.YOLO(f"{network}.yaml")
    model.model = ultralytics.nn.DetectionModel(f"{network}.yaml", nc=classes, verbose=False)
    model.save(folder / "peer.pt")
    ultralytics.YOLO(folder / "peer.pt").export(
        format="openvino", quantize=8, imgsz=size_hw, data=folder / "data.yaml", **options
    )
