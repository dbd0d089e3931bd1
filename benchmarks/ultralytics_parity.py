"""Whether `Detector` gives Ultralytics' own boxes on Ultralytics' ONNX exports.

The networks are built from their YAML. Their random weights are biased to find boxes.
"""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

import cv2
import numpy as np
import torch
from peer import CACHE, ultralytics

from drone_detect import Detector
from drone_detect.sources.images import list_images, read_image

EXPORTS = [
    ("yolov8n", {"imgsz": 320}),
    ("yolo11n", {"imgsz": (224, 384)}),
    ("yolo11n", {"imgsz": 320, "dynamic": True}),
    ("yolo11n", {"imgsz": 320, "nms": True}),
    ("yolo26n", {"imgsz": 320}),
    ("yolo26n", {"imgsz": 320, "nms": False}),
]


@torch.no_grad()
def random_weights(network, pictures):
    torch.manual_seed(0)
    model = ultralytics.YOLO(f"{network}.yaml")
    for layer in model.model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
        elif isinstance(layer, torch.nn.Conv2d) and layer.bias is not None:
            layer.bias.fill_(-2.3 if layer.out_channels == 80 else 3)  # classes, or box sides
    letterbox = ultralytics.data.augment.LetterBox(320)
    model.model.train()(
        torch.from_numpy(
            cv2.dnn.blobFromImages(
                [letterbox(image=picture) for picture in pictures], 1 / 255, swapRB=True
            )
        )
    )
    model.save(CACHE / "parity.pt")
    return CACHE / "parity.pt"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of pictures")
    parser.add_argument(
        "--weights", type=Path, help="a trained .pt, in place of the random networks"
    )
    parser.add_argument("--threshold", type=float, default=0.25)
    arguments = parser.parse_args()
    pictures = [read_image(path) for path in list_images(arguments.folder)[:3]]
    pictures += [np.rot90(pictures[0])[:701].copy(), pictures[1][:150, :211].copy()]
    print(
        "| Export | Their boxes | Ours | Of theirs, with ours within 0.1 px and 0.001 |\n"
        + "|---" * 4
        + "|"
    )
    exports = (
        [(arguments.weights.name, options) for _, options in EXPORTS[:4]]
        if arguments.weights
        else EXPORTS
    )
    for network, options in exports:
        with redirect_stdout(sys.stderr):
            model = ultralytics.YOLO(arguments.weights or random_weights(network, pictures))
            file = model.export(format="onnx", simplify=False, **options)
        peer, detector, counts = (
            ultralytics.YOLO(file, task="detect"),
            Detector(file, arguments.threshold, max_boxes=300),
            np.zeros(3, int),
        )
        for picture in pictures:
            theirs, found = (
                peer.predict(picture, conf=arguments.threshold, verbose=False)[
                    0
                ].boxes.data.numpy(),
                detector(picture),
            )
            theirs = theirs[(theirs[:, 2:4] > theirs[:, :2]).all(1)]  # we drop boxes in the padding
            apart = abs(theirs[:, None] - np.c_[found.boxes_xyxy, found.scores, found.class_ids])
            counts += (
                len(theirs),
                len(found),
                (apart < (0.1, 0.1, 0.1, 0.1, 0.001, 0.5)).all(2).any(1).sum(),
            )
        print(f"| {network} {options} |", " | ".join(map(str, counts)), "|", flush=True)


if __name__ == "__main__":
    main()
