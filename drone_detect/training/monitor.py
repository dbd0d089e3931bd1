"""Between steps: the run's history, validation, checkpoints and progress lines."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from drone_detect.evaluation.scores import Scores
from drone_detect.networks.network import Network
from drone_detect.training.checkpoint import CHECKPOINT_FILE, RunState, save_checkpoint
from drone_detect.training.history import write_history
from drone_detect.training.learner import Learner

log = logging.getLogger(__name__)

_ROWS = 200
_CHECKPOINT_EVERY_S = 30.0
_WORK_PER_CHORE = 25  # validation and checkpoints each take at most one part in this many


class Monitor:
    def __init__(
        self, learner: Learner, state: RunState, folder: Path, validate: Callable[[Network], Scores]
    ) -> None:
        self._learner, self._state, self._folder, self._validate = learner, state, folder, validate
        self._losses: list[Tensor] = []
        self._validation_due_s, self._validation_due = 0.0, state.progress + 0.05
        self._checkpoint_due_s = 0.0

    def after_step(self, losses: Tensor) -> None:
        state = self._state
        self._losses.append(losses)
        done = state.progress >= 1
        if done or not state.history or state.progress >= state.history[-1]["progress"] + 1 / _ROWS:
            self._add_row()
            if done or (
                state.progress >= self._validation_due and state.spent_s >= self._validation_due_s
            ):
                self._add_scores()
        if done or state.spent_s >= self._checkpoint_due_s:
            start = time.monotonic()
            save_checkpoint(self._folder / CHECKPOINT_FILE, state, self._learner.tensors())
            write_history(self._folder, state.history)
            self._checkpoint_due_s = state.spent_s + max(
                _CHECKPOINT_EVERY_S, _WORK_PER_CHORE * (time.monotonic() - start)
            )
            self._report()

    def _add_row(self) -> None:
        state, means = self._state, torch.stack(self._losses).nanmean(0).tolist()
        row = {
            "progress": state.progress,
            "step": state.step,
            "epoch": state.spent_epochs,
            "minutes": state.spent_s / 60,
        }
        state.history.append(
            row
            | {
                f"{part}_loss": mean
                for part, mean in zip(self._learner.loss_parts, means, strict=True)
            }
        )
        self._losses = []

    def _add_scores(self) -> None:
        state, start = self._state, time.monotonic()
        scores = self._validate(self._learner.settled_average())
        state.history[-1] |= {"map50": scores.map50, "map50_95": scores.map50_95}
        if (fitness := 0.1 * scores.map50 + 0.9 * scores.map50_95) >= state.best_fitness:
            state.best_fitness = fitness
            self._learner.keep_as_best()
        self._validation_due = state.progress + 0.01
        self._validation_due_s = state.spent_s + _WORK_PER_CHORE * (time.monotonic() - start)

    def _report(self) -> None:
        state, progress = self._state, min(1, self._state.progress)
        parts = [f"{progress:4.0%}", f"step {state.step}", f"epoch {state.spent_epochs:.1f}"]
        parts += [
            f"{part} loss {state.history[-1][f'{part}_loss']:.3g}"
            for part in self._learner.loss_parts
            if f"{part}_loss" in state.history[-1]
        ]
        parts += [f"mAP50 (yolo) {row['map50']:.1f}" for row in state.history if "map50" in row][
            -1:
        ]
        log.info(
            "  ".join([*parts, f"{state.spent_s / 60 * (1 - progress) / progress:.0f} min left"])
        )
