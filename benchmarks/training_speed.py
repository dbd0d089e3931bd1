"""Accuracy for training time on HIT-UAV: `scout` beside Ultralytics' YOLO11n, on the same cores.

YOLO11n starts from random weights, and `scout` from an ImageNet backbone. Both are scored on val by
the COCO protocol, in FP32. It takes a little over an hour.
"""

import argparse
import logging
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from statistics import mean

import torch
from peer import ultralytics
from yolo_folder import add_picture, write_data_yaml

from drone_detect import Detector
from drone_detect.datasets import read_dataset
from drone_detect.evaluation.predictions import LOWEST_SCORE, predict
from drone_detect.evaluation.protocols import score
from drone_detect.sources.images import read_image
from drone_detect.training.plan import Plan
from drone_detect.training.run import train

# Its defaults suit hundreds of epochs: half an hour would be all warm-up, at 64 images an update.
PEER_SETTINGS = {
    "batch": 4,
    "nbs": 4,
    "warmup_epochs": 0.1,
    "optimizer": "AdamW",
    "lr0": 0.002,
    "warmup_bias_lr": 0.0,
    "close_mosaic": 0,
}


def train_peer(data, out, minutes):
    for split in ("train", "val"):
        dataset = read_dataset(data, split)
        for sample in dataset.samples[: 8 if split == "val" else None]:  # it validates on our time
            add_picture(
                out,
                split,
                f"{sample.path.stem}.bmp",
                read_image(sample.path),
                sample.boxes_xyxy,
                sample.class_ids,
            )
    model = ultralytics.YOLO("yolo11n.yaml")
    model.add_callback(
        "on_train_start", lambda _: torch.set_num_threads(len(os.sched_getaffinity(0)))
    )
    model.train(
        data=write_data_yaml(out, dataset.classes, "val"),
        project=out,
        time=minutes / 60,
        pretrained=False,
        device="cpu",
        cache="ram",
        plots=False,
        **PEER_SETTINGS,
    )
    return ultralytics.YOLO(model.trainer.last).export(
        format="onnx", imgsz=(512, 640), simplify=False
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="HIT-UAV")
    parser.add_argument("out", type=Path, help="a new folder for the runs")
    parser.add_argument("--minutes", type=float, default=30)
    arguments = parser.parse_args()
    data, out, minutes = arguments.data, arguments.out.resolve(), arguments.minutes
    logging.getLogger("drone_detect").setLevel(logging.INFO)
    logging.getLogger("drone_detect").addHandler(logging.StreamHandler())
    val = read_dataset(data, "val")
    print(
        "| Network | Minutes | mAP50 | mAP50:95 | Mean AP50 of Person, Car and Bicycle |\n"
        + "|---" * 5
        + "|"
    )
    for name, budget in (("YOLO11n", minutes), ("scout", minutes / 10), ("scout", minutes)):
        folder = out / f"{name}-{budget:g}"
        with redirect_stdout(sys.stderr):
            model = (
                train([data], folder, Plan(minutes=budget))
                if name == "scout"
                else train_peer(data, folder, budget)
            )
        scores = score(val, predict(Detector(model, LOWEST_SCORE), val), "coco")
        common = mean(scores.per_class[key] for key in ("Person", "Car", "Bicycle"))
        print(
            f"| {name} | {budget:g} | {scores.map50:.1f} | {scores.map50_95:.1f} | {common:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
