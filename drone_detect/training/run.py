"""One training run, from data sets to a model file."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch

from drone_detect.datasets import read_dataset
from drone_detect.detection.groups import group_of
from drone_detect.detection.model_info import ModelInfo, fingerprint
from drone_detect.errors import InputError
from drone_detect.networks.catalogue import build_network
from drone_detect.training.batch import Batches
from drone_detect.training.checkpoint import CHECKPOINT_FILE, RunState, load_checkpoint
from drone_detect.training.corpus import join
from drone_detect.training.crops import Crops
from drone_detect.training.learner import Learner
from drone_detect.training.loop import run_loop
from drone_detect.training.monitor import Monitor
from drone_detect.training.mosaics import Mosaics
from drone_detect.training.plan import Plan
from drone_detect.training.recipes import Recipe
from drone_detect.training.review import MODEL_FILE, Review
from drone_detect.training.start import read_source, start
from drone_detect.training.store import Store
from drone_detect.training.teacher import Teacher
from drone_detect.training.team import Share, join_team

log = logging.getLogger(__name__)

_UNMEASURED_THRESHOLD = 0.3


def train(data: Sequence[Path], out: Path, plan: Plan) -> Path | None:
    """Train, on a CUDA GPU if there is one. The leading process returns the model file."""
    with join_team() as team:
        if not team.leads:
            logging.getLogger("drone_detect").setLevel(logging.ERROR)
        saved, tensors = team.leaders(_saved_run(out, plan.resume) if team.leads else (None, {}))
        datasets = [read_dataset(root, "train", or_only=True) for root in data]
        source = read_source(plan.weights) if plan.weights and not saved else None
        recipe = plan.choose_recipe(datasets[0], source.name if source else None, saved)
        corpus = join(datasets, recipe.set_aside)
        state = plan.run_state(recipe, corpus.classes, saved)

        torch.manual_seed(state.seed)
        network, store = build_network(recipe.network, len(corpus.classes)), Store(corpus, recipe)
        if not saved:
            start(network, source, store, state)
        fingerprints = {fingerprint(sample.path) for sample in corpus.samples}
        teacher = None
        if state.teacher:
            teaching = read_source(state.teacher)
            teacher = Teacher(teaching, network, corpus.classes, team.device)
            fingerprints.update(teaching.trained_on)
        state.trained_on = sorted(fingerprints.union(state.trained_on))
        batch = recipe.gpu_batch if team.device.type == "cuda" else recipe.batch
        share = team.share(batch, state.seed)
        phases = _phases(store, recipe, share)
        steps_per_epoch = phases[0][0].steps_per_epoch
        learner = Learner(network, state, team, share.whole_batch, steps_per_epoch, teacher)
        if saved:
            learner.restore(tensors)
        if not team.leads:
            run_loop(learner, phases, state, team, None)
            return None

        workers = f"{team.size} {team.device.type} process(es)"
        log.info("Training %s on %d images, in %s", recipe.network, len(corpus.samples), workers)
        review = Review(corpus, data[0], _describe(recipe, state), team.device.type, out)
        review.show_data(phases[0][0][0])
        run_loop(learner, phases, state, team, Monitor(learner, state, out, review.validate))
    review.finish(learner.best if recipe.keep_best and state.best_fitness > 0 else learner.average)
    return out / MODEL_FILE


def _describe(recipe: Recipe, state: RunState) -> ModelInfo:
    classes, groups = state.classes, [group_of(name) for name in state.classes]
    return ModelInfo(
        recipe.network, classes, groups, recipe.input_px, _UNMEASURED_THRESHOLD, state.trained_on
    )


def _saved_run(out: Path, resume: bool) -> tuple[RunState | None, dict[str, torch.Tensor]]:
    if resume and (out / CHECKPOINT_FILE).exists():
        return load_checkpoint(out / CHECKPOINT_FILE)
    if (out / CHECKPOINT_FILE).exists():
        raise InputError(f"{out} holds an earlier run; add --resume, or choose another folder")
    if (out / MODEL_FILE).exists():
        raise InputError(f"{out} holds a model but no checkpoint; choose another folder")
    if resume:
        log.warning("%s holds no checkpoint yet, so the run starts from the beginning", out)
    return None, {}


def _phases(store: Store, recipe: Recipe, share: Share) -> list[tuple[Batches, float]]:
    if recipe.batches == "mosaic":
        return [(Mosaics(store, recipe, share), 1)]
    crops = Crops(store, recipe, share)
    return [(crops, 1 - recipe.finish), (crops.for_finish(), 1)]
