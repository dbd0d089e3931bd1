"""The training loop: step until the budget is spent."""

import ctypes
import itertools
import os
import platform
import time
from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import torch

from drone_detect.training.batch import Batch, Batches
from drone_detect.training.checkpoint import RunState
from drone_detect.training.learner import Learner
from drone_detect.training.monitor import Monitor
from drone_detect.training.team import Team

_PAUSE_S = (
    20.0  # a step this long, and ten times the last, was a paused process or a sleeping machine
)


def run_loop(
    learner: Learner,
    phases: Sequence[tuple[Batches, float]],
    state: RunState,
    team: Team,
    monitor: Monitor | None,
) -> None:
    """`phases` are sources of batches, each with the progress at which it ends."""
    _keep_freed_memory()
    torch.set_flush_denormal(True)
    step_s = float("inf")
    for batches, until in phases:
        if state.progress >= until:
            continue
        last = time.monotonic()
        for batch in _loaded(batches, state.step, team):
            losses = learner.step(batch)
            now = time.monotonic()
            step_s, last = team.leaders(min(now - last, max(_PAUSE_S, 10 * step_s))), now
            state.step += 1
            state.spent_epochs += 1 / batches.steps_per_epoch
            state.spent_s += step_s
            if monitor:
                monitor.after_step(losses)
            if state.progress >= until:
                break


def _loaded(batches: Any, first_step: int, team: Team) -> Iterable[Batch]:
    """On a CPU the network needs every core, so only a GPU run has loader processes."""
    on_gpu = team.device.type == "cuda"
    cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return torch.utils.data.DataLoader(
        batches,
        batch_size=None,
        sampler=itertools.count(first_step),
        num_workers=min(16, cores) if on_gpu else 0,
        worker_init_fn=_one_opencv_thread,
        multiprocessing_context="fork" if on_gpu and cores else None,  # shares the cached pictures
        pin_memory=on_gpu,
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
