"""The extra memory of assignment and loss: 8 images at 1280 px with P2, one holding 3,600 boxes."""

import time
from pathlib import Path

import numpy as np
import torch

from drone_detect.networks.catalogue import build_network
from drone_detect.training.anchor_loss import AnchorLoss
from drone_detect.training.batch import Labels, collate
from drone_detect.training.recipes import RECIPES

SIDE_PX, BOXES, IMAGES, CLASSES = 1280, 3600, 8, 10


def memory_mb(key):
    return int(Path("/proc/self/status").read_text().split(key)[1].split()[0]) / 1000


def main():
    rng, network = np.random.default_rng(0), build_network("pdwt-yolo", CLASSES)
    corners = rng.uniform(0, SIDE_PX - 30, (BOXES, 2))
    boxes, class_ids = (
        np.hstack([corners, corners + rng.uniform(5, 30, (BOXES, 2))]),
        rng.integers(CLASSES, size=BOXES),
    )
    labels = [
        Labels(boxes[:count], class_ids[:count], boxes[:0], np.ones(CLASSES, bool))
        for count in [BOXES] + [0] * (IMAGES - 1)
    ]
    batch = collate(torch.zeros(IMAGES, SIDE_PX, SIDE_PX, 3, dtype=torch.uint8), labels, SIDE_PX)
    levels = [
        torch.randn(
            IMAGES, SIDE_PX // stride, SIDE_PX // stride, 3, 5 + CLASSES, requires_grad=True
        )
        for stride in network.strides
    ]

    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before_mb, start = memory_mb("VmRSS:"), time.process_time()
    loss = AnchorLoss(RECIPES["pdwt-yolo"], network)(levels, batch).sum()
    extra_mb, cpu_s = memory_mb("VmHWM:") - before_mb, time.process_time() - start
    print(f"loss {loss:.3f}; {extra_mb:.0f} MB extra; {cpu_s:.1f} CPU seconds")


if __name__ == "__main__":
    main()
