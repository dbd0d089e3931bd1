"""The tables of a model's card: what it finds at its default threshold, by size."""

import argparse
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from drone_detect import Detector
from drone_detect.datasets import Dataset, read_dataset
from drone_detect.detection.groups import PERSON, VEHICLE, group_of
from drone_detect.detection.scaling import network_scale
from drone_detect.detection.suppression import survivors
from drone_detect.evaluation.predictions import predict
from drone_detect.evaluation.protocols import score
from drone_detect.evaluation.threshold import are_strays, found_objects
from drone_detect.geo.lens import focal_of_view
from drone_detect.sources.images import image_size
from drone_detect.training.corpus import join

EDGES_PX = {PERSON: (0, 8, 12, 16, 24, np.inf), VEHICLE: (0, 12, 24, 48, 96, np.inf)}
LONG_SIDE_M = {PERSON: 1.7 * np.sqrt(0.5), VEHICLE: 4.0}  # as seen from 45 degrees up
MERGED = {"people": {"pedestrian", "people"}, "vehicles": {"car", "van", "truck", "bus"}}


def merged_ap50(dataset, predictions):
    """With each set of VisDrone's classes as one, and suppression done again within it."""
    ids = np.full(len(dataset.classes), len(MERGED))
    for number, names in enumerate(MERGED.values()):
        ids[[name in names for name in dataset.classes]] = number
    samples = [replace(sample, class_ids=ids[sample.class_ids]) for sample in dataset.samples]
    renamed = [found._replace(class_ids=ids[found.class_ids]) for found in predictions]
    kept = [found.take(survivors(*found, 0.55)) for found in renamed]
    scores = score(Dataset([*MERGED, "others"], [], samples), kept, "coco")
    return {name: scores.per_class[name] for name in MERGED}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument(
        "--set-aside", type=float, help="use the flights that this share sets aside"
    )
    parser.add_argument("--hfov", type=float, default=72, help="of the camera, for the heights")
    parser.add_argument("--thorough", action="store_true")
    arguments = parser.parse_args()
    dataset = read_dataset(arguments.data, arguments.split)
    detector = Detector(arguments.model, thorough=arguments.thorough)
    if arguments.set_aside:
        dataset = join([dataset], arguments.set_aside).set_aside
    predictions = predict(Detector(arguments.model, 0.001, thorough=arguments.thorough), dataset)
    scores = score(dataset, predictions, "coco")
    print(f"{scores.images} images: {scores.map50:.1f} / {scores.map50_95:.1f}", scores.per_class)
    if "pedestrian" in dataset.classes:
        print("As one class:", merged_ap50(dataset, predictions))

    input_px, rows, strays = detector.infos[0].input_px, [], []
    for sample, found in zip(dataset.samples, predict(detector, dataset), strict=True):
        sides = (sample.boxes_xyxy[:, 2:] - sample.boxes_xyxy[:, :2]).max(1)
        hit = np.isin(range(len(sides)), found_objects(dataset, sample, found))
        groups = [group_of(dataset.classes[index]) for index in sample.class_ids]
        rows += zip(
            groups, sides * network_scale(*image_size(sample.path), input_px), hit, strict=True
        )
        strays.append(are_strays(sample, found).sum())
    print(f"At {detector.infos[0].threshold}: {np.mean(strays):.2f} boxes on empty ground a frame")
    for group, edges in EDGES_PX.items():
        sides, hit = np.array([row[1:] for row in rows if row[0] == group]).T
        reach_m = focal_of_view(arguments.hfov) * input_px * LONG_SIDE_M[group] * np.sqrt(0.5)
        print(f"\n{group}: recall {hit.mean():.2f}")
        for low, high in pairwise(edges):
            band = hit[(sides >= low) & (sides < high)]
            heights = f"{reach_m / high:.0f} to {reach_m / low if low else np.inf:.0f} m"
            recall = band.sum() / max(1, len(band))
            print(f"| {low} to {high} px | {heights} | {len(band)} | {recall:.0%} |")


if __name__ == "__main__":
    main()
