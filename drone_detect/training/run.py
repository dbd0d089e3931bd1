"""One training run, from data sets to a model file."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from drone_detect.datasets import Dataset, read_dataset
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
from drone_detect.training.recipes import Recipe, load_recipe, recipe_for
from drone_detect.training.review import MODEL_FILE, Review
from drone_detect.training.start import Source, read_source, start
from drone_detect.training.store import Store
from drone_detect.training.team import Share, join_team

log = logging.getLogger(__name__)

_DEFAULT_MINUTES = 60.0
_UNMEASURED_THRESHOLD = 0.3


def train(
    data: Sequence[Path],
    out: Path,
    *,
    recipe: str | None = None,
    network: str | None = None,
    minutes: float | None = None,
    epochs: float | None = None,
    weights: str | None = None,
    seed: int | None = None,
    resume: bool = False,
) -> Path | None:
    """Train, on a CUDA GPU if there is one. The leading process returns the model file.

    A resumed run keeps its recipe and seed, and its budget unless another is given.
    """
    if minutes is not None and epochs is not None:
        raise InputError("give a budget in minutes or in epochs, not both")
    if any(budget is not None and not 0 < budget < math.inf for budget in (minutes, epochs)):
        raise InputError("the budget must be above 0")
    with join_team() as team:
        if not team.leads:
            logging.getLogger("drone_detect").setLevel(logging.ERROR)
        saved = team.leaders(_saved_run(out, resume) if team.leads else None)
        datasets = [read_dataset(root, "train", or_only=True) for root in data]
        source = read_source(weights) if weights and not saved else None
        settings = _choose_recipe(recipe, network, source, datasets[0], saved[0] if saved else None)
        corpus = join(datasets, settings.set_aside)
        state = (
            saved[0]
            if saved
            else RunState(
                asdict(settings),
                corpus.classes,
                seed or 0,
                None if settings.epochs else _DEFAULT_MINUTES,
                settings.epochs or None,
            )
        )
        if (state.classes, state.seed) != (corpus.classes, state.seed if seed is None else seed):
            raise InputError(
                f"the run in {out} has the seed {state.seed} and the classes {state.classes}"
            )
        if minutes or epochs:
            state.minutes, state.epochs = minutes, epochs

        torch.manual_seed(state.seed)
        model, store = build_network(settings.network, len(corpus.classes)), Store(corpus, settings)
        if not saved:
            start(model, source, store, state)
        state.trained_on = sorted(
            {*state.trained_on, *(fingerprint(sample.path) for sample in corpus.samples)}
        )
        share = team.share(
            settings.gpu_batch if team.device.type == "cuda" else settings.batch, state.seed
        )
        phases = _phases(store, settings, share)
        learner = Learner(model, state, team, share.whole_batch, phases[0][0].steps_per_epoch)
        if saved:
            learner.restore(saved[1])
        if not team.leads:
            run_loop(learner, phases, state, team, None)
            return None

        log.info(
            "Training %s on %d images, in %d %s process(es)",
            settings.network,
            len(corpus.samples),
            team.size,
            team.device.type,
        )
        groups = [group_of(name) for name in corpus.classes]
        info = ModelInfo(
            settings.network,
            corpus.classes,
            groups,
            settings.input_px,
            _UNMEASURED_THRESHOLD,
            state.trained_on,
        )
        review = Review(corpus, data[0], info, team.device.type, out)
        review.show_data(phases[0][0][0])
        run_loop(learner, phases, state, team, Monitor(learner, state, out, review.validate))
    review.finish(
        learner.best if settings.keep_best and state.best_fitness > 0 else learner.average
    )
    return out / MODEL_FILE


def _saved_run(out: Path, resume: bool) -> tuple[RunState, dict[str, torch.Tensor]] | None:
    if resume and (out / CHECKPOINT_FILE).exists():
        return load_checkpoint(out / CHECKPOINT_FILE)
    if (out / CHECKPOINT_FILE).exists():
        raise InputError(f"{out} holds an earlier run; add --resume, or choose another folder")
    if (out / MODEL_FILE).exists():
        raise InputError(f"{out} holds a model but no checkpoint; choose another folder")
    if resume:
        log.warning("%s holds no checkpoint yet, so the run starts from the beginning", out)
    return None


def _choose_recipe(
    name: str | None,
    network: str | None,
    source: Source | None,
    dataset: Dataset,
    saved: RunState | None,
) -> Recipe:
    if name:
        recipe = load_recipe(name)
    elif saved:
        recipe = Recipe(**saved.recipe)
    else:
        recipe = replace(recipe_for(dataset), network=source.name if source else "scout")
    recipe = replace(recipe, network=network or recipe.network)
    if saved and recipe != Recipe(**saved.recipe):
        raise InputError("a resumed run cannot change its recipe or network")
    return recipe


def _phases(store: Store, recipe: Recipe, share: Share) -> list[tuple[Batches, float]]:
    if recipe.batches == "mosaic":
        return [(Mosaics(store, recipe, share), 1)]
    crops = Crops(store, recipe, share)
    return [(crops, 1 - recipe.finish), (crops.for_finish(), 1)]
