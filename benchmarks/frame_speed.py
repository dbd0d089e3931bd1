"""Frame in, boxes out, on the CPU: `Detector()` at its defaults beside the peer, taking turns."""

import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import mean, median

import cv2
import torch
from peer import COLOUR_CLASSES, COLOUR_HW, PEERS, load_model, load_peer

from drone_detect import Detector
from drone_detect.datasets import Sample
from drone_detect.detection.model_info import ModelInfo
from drone_detect.export.onnx_file import export_onnx
from drone_detect.networks.blocks import fused
from drone_detect.networks.catalogue import build_network
from drone_detect.networks.storage import save_network
from drone_detect.sources.images import read_image

ROUNDS = 5
# Each prints its peak memory in kB once it has its first boxes.
STARTS = {
    "ours": "from drone_detect import Detector; Detector(device='cpu')(frame)",
    "peer": "from ultralytics import YOLO; YOLO(sys.argv[2], task='detect')(frame, verbose=False)",
}
START = """import sys, cv2, re
frame = cv2.resize(cv2.imread(sys.argv[1]), (1920, 1080))
sys.modules["openvino_telemetry"] = None
{}
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], flush=True)"""


def time_in_turns(detectors, frames, rounds=ROUNDS):
    """Each detector's median milliseconds. They take turns, so that drift touches all alike."""
    times = {name: [] for name in detectors}
    for _ in range(rounds):
        for name, detect in detectors.items():
            for frame in frames[:3]:
                detect(frame)
            for frame in frames:
                start = time.perf_counter()
                detect(frame)
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: median(values) for name, values in times.items()}


def sliced(name, frames):
    """SAHI at its quickest: four slices that do not overlap, and no pass over the whole frame."""
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    peer = load_model(name, COLOUR_HW, COLOUR_CLASSES, frames)
    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model=peer, image_size=COLOUR_HW, device="cpu"
    )
    options = {"slice_height": 1080, "slice_width": 1920, "verbose": 0}
    options |= {"overlap_height_ratio": 0, "overlap_width_ratio": 0, "perform_standard_pred": False}
    return lambda frame: get_sliced_prediction(frame, model, **options)


def detector_rows(colour, thermal):
    for paths, frame_wh, peer_hw in (
        (colour, (1280, 720), COLOUR_HW),
        (colour, (1920, 1080), COLOUR_HW),
        (thermal, (640, 512), (512, 640)),
        (colour[::4], (3840, 2160), (1088, 1920)),
    ):
        frames, ours = (
            [cv2.resize(read_image(path), frame_wh) for path in paths],
            Detector(device="cpu"),
        )
        found = list(map(ours, frames))
        groups = {"": lambda name: load_peer(name, peer_hw, len(found[0].info.classes), frames)}  # noqa: B023
        if frame_wh[0] > 1920:
            groups[", the peer with SAHI"] = lambda name: sliced(name, frames)  # noqa: B023
        for suffix, load in groups.items():
            ms = time_in_turns({"ours": ours} | {name: load(name) for name in PEERS}, frames)
            what = "`Detector`, {}x{}, ".format(*frame_wh) + f"{mean(map(len, found)):.0f} boxes"
            yield f"{what}{suffix}: ms", ms.pop("ours"), min(ms.values())


def start_rows(colour):
    def start(program, *arguments):
        started = time.perf_counter()
        command = [sys.executable, "-c", START.format(STARTS[program]), colour[0], *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            peak_mb = int(process.stdout.readline()) / 1000
            return time.perf_counter() - started, peak_mb

    ours = [start("ours") for _ in range(3)]
    folders = [load_model(name, COLOUR_HW, COLOUR_CLASSES).model_name for name in PEERS]
    peers = [start("peer", folder) for folder in folders for _ in range(3)]
    for index, what in enumerate(("Start to first detection: s", "Peak memory: MB")):
        yield what, *(min(row[index] for row in runs) for runs in (ours, peers))


def save_untrained(name, folder, input_px):
    """Speed does not depend on what a network has learnt."""
    network, classes = build_network(name, 5).eval(), list("abcde")
    info = ModelInfo(name, classes, [None] * 5, input_px, 0.5, [])
    save_network(Path(folder, "model.safetensors"), network, info)
    return network, Path(folder, "model.safetensors")


def paper_rows(thermal):
    with tempfile.TemporaryDirectory() as folder:
        network, weights = save_untrained("pdwt-yolo", folder, 640)
        samples = [Sample(path, *[None] * 4, "") for path in thermal[:4]]
        frames, ours = [read_image(path) for path in thermal[:4]], {}
        for precision in ("fp32", "int8"):
            with redirect_stdout(sys.stderr):  # NNCF's progress bars
                export_onnx(weights, Path(folder, f"{precision}.onnx"), precision, samples)
            ours[precision] = Detector(Path(folder, f"{precision}.onnx"), device="cpu")
        network = fused(network).to(memory_format=torch.channels_last)
        eager = torch.inference_mode()(lambda frame: network(torch.from_numpy(frame)[None]))
        ms = time_in_turns(ours | {"eager": eager}, frames, 2)
    for precision in ours:
        yield f"`pdwt-yolo` in {precision}, beside eager torch: ms", ms[precision], ms["eager"]
