"""Random changes to a crop's colours and sharpness, which leave its boxes alone."""

import cv2
import numpy as np

from drone_detect.evaluation.degradations import CONDITIONS, black_hot, false_colour
from drone_detect.training.recipes import Recipe

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]
_LUMA_BGR = np.array([0.114, 0.587, 0.299], np.float32)


def vary(image: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> np.ndarray:
    thermal = recipe.thermal
    if not thermal:
        image = _vary_colour(image, rng)
    image = _vary_tone(image, tint=0.0 if thermal else 0.04, rng=rng)
    if rng.random() < 0.06:
        image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.3, 1.2))
    if rng.random() < 0.06:
        noise = rng.standard_normal(image.shape[:2], np.float32) * rng.uniform(2, 9)
        image = (image + noise[..., None]).clip(0, 255).astype(np.uint8)
    for degrade in CONDITIONS.values():
        if rng.random() < recipe.conditions:
            image = degrade(image, rng.uniform(0.1, 0.7), rng, 1)
    if thermal and (palette := rng.random()) < 0.3:
        image = (black_hot if palette < 0.18 else false_colour)(image, 1, rng, 1)
    return image


def _vary_colour(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    saturation = rng.uniform(0.4, 1.6) if rng.random() < 0.95 else 0.0
    mixing = np.eye(3) + rng.normal(0, 0.06, (3, 3))
    if rng.random() < 0.15:  # paint and clothes come in every colour
        mixing = mixing[rng.permutation(3)]
    mixing /= mixing.sum(1, keepdims=True)
    return cv2.transform(image, saturation * mixing + (1 - saturation) * _LUMA_BGR)


def _vary_tone(image: np.ndarray, tint: float, rng: np.random.Generator) -> np.ndarray:
    curve = _LEVELS ** np.exp(rng.normal(0, 0.22)) * np.exp(rng.normal(0, tint, 3))
    curve = curve * rng.uniform(0.75, 1.25) + rng.normal(0, 0.04)
    return cv2.LUT(image, (curve * 255).clip(0, 255).astype(np.uint8)[None])
