"""Frame in, boxes out: `Detector()` at its defaults beside Ultralytics' `predict`, in one run."""

import argparse
import time
from pathlib import Path
from statistics import mean, median

import cv2
from peer import PEERS, load_peer

from drone_detect import Detector
from drone_detect.sources.images import list_images, read_image

ROUNDS, PICTURES = 5, 30


def time_in_turns(detectors, frames):
    """Each detector's median milliseconds. They take turns, so that drift touches all alike."""
    times = {name: [] for name in detectors}
    for _ in range(ROUNDS):
        for name, detect in detectors.items():
            for frame in frames[:5]:
                detect(frame)
            for frame in frames:
                start = time.perf_counter()
                detect(frame)
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: median(values) for name, values in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("colour", type=Path, help="a folder of colour drone pictures")
    parser.add_argument("thermal", type=Path, help="a folder of thermal ones")
    arguments = parser.parse_args()
    cases = [
        (arguments.colour, (1280, 720), (544, 960)),
        (arguments.colour, (1920, 1080), (544, 960)),
        (arguments.colour, (3840, 2160), (1088, 1920)),
        (arguments.thermal, (640, 512), (512, 640)),
    ]
    print(f"| Frame | Model | Our boxes | Ours | {' | '.join(PEERS)} | Ratio to the fastest |")
    print("|---" * (5 + len(PEERS)) + "|")
    for folder, frame_wh, peer_hw in cases:
        paths = list_images(folder)
        frames = [
            cv2.resize(read_image(path), frame_wh)
            for path in paths[:: max(1, len(paths) // PICTURES)]
        ]
        ours = Detector(device="cpu")
        found = [ours(frame) for frame in frames]
        peers = {
            name: load_peer(name, peer_hw, len(found[0].info.classes), frames) for name in PEERS
        }
        ms = time_in_turns({"ours": ours, **peers}, frames)
        cells = ["{}x{}".format(*frame_wh), found[0].model, f"{mean(map(len, found)):.0f}"]
        cells += [f"{value:.1f} ms" for value in ms.values()]
        print(
            "|",
            " | ".join(cells),
            f"| {min(ms[name] for name in PEERS) / ms['ours']:.1f}x |",
            flush=True,
        )


if __name__ == "__main__":
    main()
