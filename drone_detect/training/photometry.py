"""Random changes to a crop's colours and sharpness, which leave its boxes alone."""

import cv2
import numpy as np

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]
_LUMA_BGR = np.array([0.114, 0.587, 0.299], np.float32)
_PALETTES = (cv2.COLORMAP_INFERNO, cv2.COLORMAP_HOT, cv2.COLORMAP_PLASMA, cv2.COLORMAP_TURBO)


def vary(image: np.ndarray, thermal: bool, rng: np.random.Generator) -> np.ndarray:
    if not thermal:
        image = _vary_colour(image, rng)
    image = _vary_tone(image, tint=0.0 if thermal else 0.04, rng=rng)
    if rng.random() < 0.12:
        sigma_x, sigma_y = rng.uniform(0.3, 1.3, 2)
        image = cv2.GaussianBlur(image, (5, 5), sigmaX=sigma_x, sigmaY=sigma_y)
    if rng.random() < 0.12:
        noise = rng.standard_normal(image.shape[:2], np.float32) * rng.uniform(2, 9)
        image = (image + noise[..., None]).clip(0, 255).astype(np.uint8)
    if thermal:
        palette = rng.random()
        if palette < 0.15:
            image = 255 - image  # black-hot
        elif palette < 0.25:
            image = cv2.applyColorMap(image, _PALETTES[rng.integers(len(_PALETTES))])
    if rng.random() < 0.1:
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 85))])
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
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
    light = rng.random()
    if light < 0.08:  # haze
        haze = rng.uniform(0.2, 0.55)
        curve = curve * (1 - haze) + haze * rng.uniform(0.6, 0.9)
    elif light < 0.16:  # dusk
        curve = curve * rng.uniform(0.25, 0.6)
    else:
        curve = curve * rng.uniform(0.75, 1.25) + rng.normal(0, 0.04)
    return cv2.LUT(image, (curve * 255).clip(0, 255).astype(np.uint8)[None])
