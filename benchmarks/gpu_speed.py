"""A 1080p frame in host memory to boxes, and training, on a CUDA GPU."""

import csv
import tempfile
from pathlib import Path

import cv2
from frame_speed import save_untrained, time_in_turns
from peer import COLOUR_HW, gpu_peers

from drone_detect import Detector
from drone_detect.sources.images import read_image
from drone_detect.training.plan import Plan
from drone_detect.training.recipes import RECIPES
from drone_detect.training.run import train


def rows(colour, data):
    frames = [cv2.resize(read_image(path), (1920, 1080)) for path in colour]
    with tempfile.TemporaryDirectory() as folder:
        ours = {
            "rgb": Detector("rgb", device="cuda"),
            "rgb-large": Detector("rgb-large", device="cuda"),
            "rgb-large, thorough": Detector("rgb-large", device="cuda", thorough=True),
        }
        ours["pdwt-yolo"] = Detector(save_untrained("pdwt-yolo", folder, 640)[1], device="cuda")
        peers = gpu_peers(COLOUR_HW)
        ms = time_in_turns(ours | peers, frames)
        for name, detector in ours.items():
            yield f"{name}, {detector.backend_name}: ms", ms[name], min(map(ms.get, peers))
        if data:
            train([data], Path(folder, "run"), Plan("pdwt-yolo", minutes=1))
            with Path(folder, "run/history.csv").open() as file:
                history = list(csv.DictReader(file))
            first, last = history[len(history) // 2], history[-1]
            steps, minutes = (float(last[key]) - float(first[key]) for key in ("step", "minutes"))
            images = steps * RECIPES["pdwt-yolo"].gpu_batch
            yield "Training `pdwt-yolo`: images a second", images / minutes / 60, None
