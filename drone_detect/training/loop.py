"""The training loop: step until the budget is spent, with progress and checkpoints."""

import ctypes
import itertools
import logging
import os
import platform
import time
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import torch

from drone_detect.training.checkpoint import RunState, save_checkpoint
from drone_detect.training.crops import Batch, Crops
from drone_detect.training.learner import Learner

log = logging.getLogger(__name__)

_REPORT_EVERY_S = 30.0
_LONGEST_STEP_S = 20.0  # any longer is a paused process or a sleeping machine, not training


def run_loop(learner: Learner, crops: Crops, state: RunState, checkpoint: Path) -> None:
    _keep_freed_memory()
    torch.set_flush_denormal(True)
    losses: list[list[float]] = []
    reported_s = state.spent_s
    for phase, until in ((crops, 1 - learner.recipe.finish), (crops.for_finish(), 1)):
        last = time.monotonic()
        for batch in _batches(phase, state.step, learner.device.type == "cuda"):
            if state.progress >= until:
                break
            losses.append(learner.step(batch, state.step, state.progress))
            now = time.monotonic()
            state.step += 1
            state.spent_epochs += 1 / phase.steps_per_epoch
            state.spent_s += min(now - last, _LONGEST_STEP_S)
            last = now
            due = state.spent_s - reported_s >= _REPORT_EVERY_S
            if due or state.step == 1 or state.progress >= 1:
                save_checkpoint(checkpoint, state, learner.state())
                _report(state, losses)
                losses, reported_s = [], state.spent_s


def _batches(crops: Crops, first_step: int, on_gpu: bool) -> Iterable[Batch]:
    """On a CPU the network needs every core, so only a GPU run has loader processes."""
    return torch.utils.data.DataLoader(
        crops,
        batch_size=None,
        sampler=itertools.count(first_step),
        num_workers=min(16, os.cpu_count() or 1) if on_gpu else 0,
        worker_init_fn=_one_opencv_thread,
        pin_memory=on_gpu,
    )


def _report(state: RunState, losses: list[list[float]]) -> None:
    progress = min(1, state.progress)
    class_loss, box_loss = np.mean(losses, 0)
    left_min = state.spent_s / 60 * (1 - progress) / progress
    log.info(
        f"{progress:4.0%}  step {state.step}  epoch {state.spent_epochs:.1f}  "
        f"class loss {class_loss:.3f}  box loss {box_loss:.3f}  {left_min:.0f} min left"
    )


def _one_opencv_thread(_worker: int) -> None:
    cv2.setNumThreads(0)


def _keep_freed_memory() -> None:
    """Stop glibc returning activations to the kernel, only to fault them in again next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 32 << 20)
