"""Whether each network, with its own loss, learns four small real pictures by heart."""

import argparse
import json
from pathlib import Path

from yolo_folder import add_picture, write_data_yaml

from drone_detect import Detector
from drone_detect.datasets import read_dataset
from drone_detect.evaluation.predictions import LOWEST_SCORE, predict
from drone_detect.evaluation.protocols import score
from drone_detect.export.onnx_file import export_onnx
from drone_detect.networks.catalogue import NETWORKS
from drone_detect.sources.images import read_image
from drone_detect.training.plan import Plan
from drone_detect.training.run import train

SIDE_PX, PICTURES = 96, 4
# One step is one epoch: all four pictures, unaltered.
RECIPE = {
    **dict.fromkeys(
        ["mosaic", "mixup", "translate", "flip", "hue", "saturation", "value", "warm_up_epochs"], 0
    ),
    **{"min_zoom": 1, "max_zoom": 1, "input_px": SIDE_PX, "batch": PICTURES, "gpu_batch": PICTURES},
    **{
        "batches": "mosaic",
        "optimiser": "muon",
        "learning_rate": 0.01,
        "warm_up_steps": 10,
        "set_aside": 0,
    },
    **{"final_rate_share": 0.01, "keep_best": False, "objectness_gain": 10},
}


def write_patches(dataset, root):
    """Patches that hold several whole objects, and no part of any other."""
    written = 0
    for sample in (sample for sample in dataset.samples[::7] if len(sample.class_ids)):
        left, top = (sample.boxes_xyxy[0, :2] - SIDE_PX // 3).astype(int).clip(0)
        patch = read_image(sample.path)[top : top + SIDE_PX, left : left + SIDE_PX]
        boxes = sample.boxes_xyxy - (left, top, left, top)
        inside = boxes.clip(0, SIDE_PX)
        whole, touching = (inside == boxes).all(1), (inside[:, 2:] > inside[:, :2]).all(1)
        if patch.shape[:2] == (SIDE_PX, SIDE_PX) and whole.sum() == touching.sum() >= 3:
            add_picture(
                root, "train", f"{written}.png", patch, boxes[whole], sample.class_ids[whole]
            )
            if (written := written + 1) == PICTURES:
                return write_data_yaml(root, dataset.classes, val="train")
    raise SystemExit("The data set has too few patches of several objects")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data set with a train split")
    parser.add_argument("out", type=Path, help="a folder for the runs")
    parser.add_argument("--networks", nargs="+", default=list(NETWORKS))
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()
    root = arguments.out.resolve()
    data = write_patches(read_dataset(arguments.data, "train"), root)
    for network in arguments.networks:
        (root / "recipe.yaml").write_text(
            json.dumps(RECIPE | {"base": network.replace("scout", "rgb")})
        )
        weights = train(
            [data],
            root / network,
            Plan(str(root / "recipe.yaml"), epochs=arguments.steps, resume=True),
        )
        patches, int8 = read_dataset(data, "train"), weights.with_suffix(".onnx")
        export_onnx(weights, int8, "int8", patches.samples)
        for model in (weights, int8):
            scores = score(patches, predict(Detector(model, LOWEST_SCORE), patches), "coco")
            print(f"{network}, {model.name}: mAP50 {scores.map50:.1f} (coco)", flush=True)


if __name__ == "__main__":
    main()
