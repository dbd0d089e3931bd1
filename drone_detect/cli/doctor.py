"""`doctor`: what works on this machine, how fast, and how to mend the rest."""

import os
import re
import statistics
import sys
import time
from typing import Annotated

import numpy as np
import typer

from drone_detect.detection.backends import SHIPPED, Way, has_gpu, ways_to_run
from drone_detect.detection.model import Model, Request
from drone_detect.errors import BackendError, InputError, one_line
from drone_detect.pictures import check_size
from drone_detect.ros.checks import Finding, check_ros

_TIMED_S, _MOST_RUNS = 0.5, 50


def doctor(
    model: Annotated[
        list[str] | None, typer.Option(help="A model to try; by default, the shipped ones.")
    ] = None,
    frame: Annotated[str, typer.Option(help="The camera's size.")] = "1920x1080",
) -> None:
    """Try each back end, build any TensorRT engine, and check ROS. Exits with 1 on a fault."""
    if not (size := re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", frame.strip())):
        raise InputError(f"--frame is a width and a height, such as 1920x1080, not {frame!r}")
    check_size(width := int(size[1]), height := int(size[2]))
    picture = np.random.default_rng(0).integers(90, 130, (height, width, 3), np.uint8)
    gpu = "NVIDIA's driver finds a GPU" if has_gpu() else "there is no NVIDIA GPU"
    findings = [Finding("ok", f"Python {sys.version.split()[0]}, {os.cpu_count()} cores; {gpu}")]
    for name in model or SHIPPED:
        findings += _check_model(name, picture)
    findings += check_ros(picture.nbytes)
    for level, text in findings:
        print(f"{level:<8}{text}")
    if any(finding.level == "FAULT" for finding in findings):
        raise typer.Exit(1)


def _check_model(name: str, picture: np.ndarray) -> list[Finding]:
    findings, working = [], list[Way]()
    for way in ways_to_run(name):
        if way.on_gpu and not has_gpu():
            continue
        try:
            model = way.open()
            spent = f"{_milliseconds(model, picture, False):.1f} ms"
            if way.on_gpu:
                spent += f" ({_milliseconds(model, picture, True):.1f} if thorough)"
        except RuntimeError as error:
            cause = error if isinstance(error, BackendError) else f"{way.name}: {one_line(error)}"
            findings.append(Finding("note", f"{name} cannot run with {cause}"))
            continue
        chosen = "" if working else ", and is chosen"
        findings.append(Finding("ok", f"{name} with {way.name} takes {spent}{chosen}"))
        working.append(way)
    if not working:
        findings.append(Finding("FAULT", f"nothing here can run {name}"))
    elif has_gpu() and not working[0].on_gpu:
        findings.append(Finding("FAULT", f"{name} would run on the CPU, beside an idle GPU"))
    return findings


def _milliseconds(model: Model, picture: np.ndarray, thorough: bool) -> float:
    request = Request(model.info.threshold, 1000, model.info.input_px, thorough=thorough)
    spent_s = list[float]()
    model.detect(picture, request)
    while len(spent_s) < _MOST_RUNS and sum(spent_s) < _TIMED_S:
        started = time.perf_counter()
        model.detect(picture, request)
        spent_s.append(time.perf_counter() - started)
    return 1000 * statistics.median(spent_s)
