"""PDWT-YOLO beside YOLOv7-tiny on HIT-UAV, for a few equal steps from random weights.

Each has its paper's box loss. Both learn from small crops with Muon, because the papers' mosaics
and SGD learn next to nothing in the minutes that a CPU allows.
"""

import argparse
import json
from pathlib import Path

from drone_detect import Detector
from drone_detect.datasets import read_dataset
from drone_detect.evaluation.predictions import LOWEST_SCORE, predict
from drone_detect.evaluation.protocols import score
from drone_detect.training.checkpoint import CHECKPOINT_FILE, load_checkpoint
from drone_detect.training.plan import Plan
from drone_detect.training.recipes import RECIPES
from drone_detect.training.run import train

RECIPE = {
    **{"base": "thermal", "crop_px": 160, "batch": 8, "gpu_batch": 8, "set_aside": 0.01},
    **{"learning_rate": 0.003, "warm_up_steps": 50, "min_zoom": 0.8, "max_zoom": 1.25},
    **dict.fromkeys(["recolour", "mixup", "paste", "finish"], 0),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="HIT-UAV")
    parser.add_argument("out", type=Path, help="a folder for the runs")
    parser.add_argument("--epochs", type=float, default=0.3)
    parser.add_argument("--networks", nargs="+", default=["yolov7-tiny", "pdwt-yolo"])
    arguments = parser.parse_args()
    val = read_dataset(arguments.data, "val")
    for network in arguments.networks:
        folder = arguments.out / network
        folder.mkdir(parents=True, exist_ok=True)
        recipe = folder / "recipe.yaml"
        recipe.write_text(
            json.dumps(RECIPE | {"network": network, "box_loss": RECIPES[network].box_loss})
        )
        model = train(
            [arguments.data], folder, Plan(str(recipe), epochs=arguments.epochs, resume=True)
        )
        state, _ = load_checkpoint(folder / CHECKPOINT_FILE)
        scores = score(
            val,
            predict(Detector(model, LOWEST_SCORE, max_boxes=300, paper_rules=True), val),
            "yolo",
        )
        print(
            f"{network}: {state.step} steps in {state.spent_s / 60:.1f} minutes; {scores}",
            flush=True,
        )


if __name__ == "__main__":
    main()
