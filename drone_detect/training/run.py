"""One training run, from data sets to a model file."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from drone_detect.datasets import read_dataset
from drone_detect.detection.backends import find_model
from drone_detect.detection.detector import Detector
from drone_detect.detection.groups import group_of
from drone_detect.detection.model_info import ModelInfo, fingerprint
from drone_detect.detection.torch_backend import TorchBackend
from drone_detect.errors import InputError, naming
from drone_detect.evaluation.predictions import predict
from drone_detect.evaluation.threshold import best_operating_point
from drone_detect.networks.mobilenet import load_imagenet
from drone_detect.networks.scout import Scout
from drone_detect.networks.storage import load_network, save_network
from drone_detect.training.checkpoint import RunState, load_checkpoint
from drone_detect.training.corpus import Corpus, join
from drone_detect.training.crops import Crops
from drone_detect.training.learner import Learner
from drone_detect.training.loop import run_loop
from drone_detect.training.recipes import Recipe, load_recipe, recipe_for

log = logging.getLogger(__name__)

_DEFAULT_MINUTES = 60.0
_UNMEASURED_THRESHOLD = 0.3


def train(
    data: Sequence[Path],
    out: Path,
    *,
    recipe: str | None = None,
    minutes: float | None = None,
    epochs: float | None = None,
    weights: str | None = None,
    seed: int | None = None,
    resume: bool = False,
) -> Path:
    """Train `scout`, on a CUDA GPU if there is one, and return the model file.

    A resumed run keeps its recipe and seed, and its budget unless another is given.
    """
    if minutes is not None and epochs is not None:
        raise InputError("give a budget in minutes or in epochs, not both")
    if any(budget is not None and not 0 < budget < float("inf") for budget in (minutes, epochs)):
        raise InputError("the budget must be above 0")
    checkpoint, model_file = out / "checkpoint.safetensors", out / "model.safetensors"
    if not resume and (checkpoint.exists() or model_file.exists()):
        raise InputError(f"{out} holds an earlier run; add --resume, or choose another folder")
    if resume and not checkpoint.exists():
        raise InputError(f"there is no {checkpoint} to resume from")

    datasets = [read_dataset(root, "train", or_only=True) for root in data]
    if resume:
        state, tensors = load_checkpoint(checkpoint)
        settings = Recipe(**state.recipe)
        if seed not in (None, state.seed) or (recipe and load_recipe(recipe) != settings):
            raise InputError("a resumed run cannot change its recipe or seed")
        corpus = join(datasets, settings.set_aside)
        if corpus.classes != state.classes:
            raise InputError(f"the run in {out} has other classes: {', '.join(state.classes)}")
    else:
        settings = load_recipe(recipe) if recipe else recipe_for(datasets[0])
        corpus = join(datasets, settings.set_aside)
        state = RunState(asdict(settings), corpus.classes, seed or 0, _DEFAULT_MINUTES, None)
    if minutes or epochs:
        state.minutes, state.epochs = minutes, epochs
    out.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(state.seed)
    network = Scout(len(corpus.classes))
    if not resume:
        state.trained_on = _start(network, corpus.classes, settings, weights)
    state.trained_on = sorted(
        {*state.trained_on, *(fingerprint(sample.path) for sample in corpus.samples)}
    )
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    learner = Learner(network, settings, device)
    if resume:
        learner.restore(tensors)
    log.info(
        "Training on %d images on the %s, with %d set aside",
        *(
            len(corpus.samples),
            "GPU" if device.type == "cuda" else "CPU",
            len(corpus.set_aside.samples),
        ),
    )
    batch = settings.gpu_batch if device.type == "cuda" else settings.batch
    run_loop(learner, Crops(corpus, settings, batch, state.seed), state, checkpoint)

    groups = [group_of(name) for name in corpus.classes]
    info = ModelInfo(
        "scout", corpus.classes, groups, settings.input_px, _UNMEASURED_THRESHOLD, state.trained_on
    )
    save_network(
        model_file, learner.average, _with_threshold(learner.average, info, corpus, device)
    )
    return model_file


def _start(network: Scout, classes: list[str], recipe: Recipe, weights: str | None) -> list[str]:
    """Load the starting weights, and return the images that those were trained on."""
    if weights is not None:
        path = find_model(weights, ".safetensors")
        with naming(path):
            source, info = load_network(path)
        known = [name.lower() for name in info.classes]
        network.take_over(
            source,
            [known.index(name.lower()) if name.lower() in known else None for name in classes],
        )
        return info.trained_on
    if recipe.pretrained:
        load_imagenet(network.backbone)
    return []


def _with_threshold(
    network: Scout, info: ModelInfo, corpus: Corpus, device: torch.device
) -> ModelInfo:
    if not any(len(sample.class_ids) for sample in corpus.set_aside.samples):
        log.warning(
            "Too few flights to set any aside, so the threshold is an unmeasured %.2f",
            info.threshold,
        )
        return info
    detector = Detector(TorchBackend(network, info, device.type), threshold=0.1)
    point = best_operating_point(
        corpus.set_aside, predict(detector, corpus.set_aside), info.group_ids
    )
    log.info("Threshold %.2f: precision %.2f and recall %.2f on the flights set aside", *point)
    return replace(info, threshold=point.threshold)
