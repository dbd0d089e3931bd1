"""Training batches: small crops near objects, at about the scale seen in flight.

Small crops skip empty ground, so an hour holds many more steps than whole images would allow.
"""

import copy
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from drone_detect.detection.scaling import network_scale
from drone_detect.sources.images import read_image
from drone_detect.training import photometry
from drone_detect.training.corpus import Corpus
from drone_detect.training.recipes import Recipe

MASK_STRIDE_PX = 4
_CACHE_BYTES = 4 << 30
_MIN_VISIBLE = 0.4  # an object with less of its box in the crop is ignored


class Batch(NamedTuple):
    images_bgr: Tensor  # (B, S, S, 3) uint8
    boxes_xyxy: Tensor  # (N, 4), the objects of all images
    class_ids: Tensor  # (N,)
    image_ids: Tensor  # (N,)
    background: Tensor  # (B, S/4, S/4) bool: false where nothing may be taught as background
    labelled: Tensor  # (B, classes) bool


class _Crop(NamedTuple):
    image: np.ndarray
    boxes_xyxy: np.ndarray
    class_ids: np.ndarray
    ignored_xyxy: np.ndarray
    labelled: np.ndarray


class Crops(torch.utils.data.Dataset[Batch]):
    """Item i is the batch of step i. It depends only on the seed, so a resumed run repeats it."""

    def __init__(self, corpus: Corpus, recipe: Recipe, batch: int, seed: int) -> None:
        self._corpus, self._recipe, self._batch, self._seed = corpus, recipe, batch, seed
        self._cache: dict[int, np.ndarray] = {}
        self._scales = []
        seen_bytes, flying_px = 0, 0.0
        for index, sample in enumerate(corpus.samples):
            image = read_image(sample.path)
            height, width = image.shape[:2]
            self._scales.append(network_scale(width, height, recipe.input_px))
            flying_px += width * height * self._scales[-1] ** 2
            seen_bytes += image.nbytes
            if seen_bytes <= _CACHE_BYTES:
                self._cache[index] = image
        self._flying_px = flying_px

        counts = np.array([len(sample.class_ids) for sample in corpus.samples])
        self._image_of = np.repeat(np.arange(len(counts)), counts)
        self._boxes = np.concatenate([sample.boxes_xyxy for sample in corpus.samples])
        self._class_ids = np.concatenate([sample.class_ids for sample in corpus.samples])
        rarity = 1 / np.bincount(self._class_ids)[self._class_ids]
        self._crop_odds = np.cumsum(np.sqrt(rarity / counts[self._image_of]))
        self._paste_odds = np.cumsum(rarity)

    @property
    def steps_per_epoch(self) -> float:
        """An epoch shows the network as many pixels as the images hold at flying scale."""
        return max(1.0, self._flying_px / (self._batch * self._recipe.crop_px**2))

    def for_finish(self) -> "Crops":
        """Crops that are more like whole frames: larger, with more empty ground, and unmixed.

        Small crops are all border to the deepest layers, and mixup teaches that faint shapes
        are objects. Left so, a network sees cars in tyre marks.
        """
        crops, recipe = copy.copy(self), self._recipe
        side = recipe.crop_px + recipe.crop_px // 64 * 32
        crops._recipe = replace(
            recipe, crop_px=side, paste=0, mixup=0, near_object=recipe.near_object * 0.8
        )
        crops._batch = max(2, self._batch // 2)
        return crops

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        crops = [self._augmented(rng) for _ in range(self._batch)]
        side = self._recipe.crop_px // MASK_STRIDE_PX
        background = np.ones((len(crops), side, side), bool)
        for mask, crop in zip(background, crops, strict=True):
            for left, top, right, bottom in (
                (crop.ignored_xyxy / MASK_STRIDE_PX).round().astype(int)
            ):
                mask[top:bottom, left:right] = False
        arrays = (
            np.stack([crop.image for crop in crops]),
            np.concatenate([crop.boxes_xyxy for crop in crops]).astype(np.float32),
            np.concatenate([crop.class_ids for crop in crops]),
            np.repeat(np.arange(len(crops)), [len(crop.class_ids) for crop in crops]),
            background,
            np.stack([crop.labelled for crop in crops]),
        )
        return Batch(*map(torch.from_numpy, arrays))

    def _augmented(self, rng: np.random.Generator) -> _Crop:
        crop = self._cut(rng)
        if rng.random() < self._recipe.paste:
            for _ in range(rng.integers(1, 5)):
                crop = self._paste(crop, rng)
        if rng.random() < self._recipe.mixup:
            other, share = self._cut(rng), rng.uniform(0.4, 0.6)
            crop = _Crop(
                cv2.addWeighted(crop.image, share, other.image, 1 - share, 0),
                np.concatenate([crop.boxes_xyxy, other.boxes_xyxy]),
                np.concatenate([crop.class_ids, other.class_ids]),
                np.concatenate([crop.ignored_xyxy, other.ignored_xyxy]),
                crop.labelled & other.labelled,
            )
        return crop._replace(image=photometry.vary(crop.image, self._recipe.thermal, rng))

    def _cut(self, rng: np.random.Generator) -> _Crop:
        side = self._recipe.crop_px
        if rng.random() < self._recipe.near_object:
            target = _draw(self._crop_odds, rng)
            index = int(self._image_of[target])
            image = self._image(index)
            centre = self._boxes[target].reshape(2, 2).mean(0)
        else:
            index = int(rng.integers(len(self._scales)))
            image = self._image(index)
            centre = rng.random(2) * image.shape[1::-1]
        scale = self._scales[index] * self._zoom(rng)
        size, reach = np.array(image.shape[1::-1]), side / scale
        margin = np.minimum(0.45 * reach, size / 2)  # a little padding shows, as it does in flight
        centre = (centre + rng.uniform(-0.4, 0.4, 2) * reach).clip(margin, size - margin)
        linear = _random_turn(rng) * scale
        shift = side / 2 - linear @ centre
        # Boxes count from a pixel's corner, OpenCV from its centre.
        matrix = np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])
        pixels = cv2.warpAffine(image, matrix, (side, side))

        sample = self._corpus.samples[index]
        boxes = _moved(sample.boxes_xyxy, linear, shift)
        inside = boxes.clip(0, side)
        visible = _areas(inside) / _areas(boxes)
        kept = (visible >= _MIN_VISIBLE) & (_areas(inside) >= 6)
        regions = _moved(sample.ignored_xyxy, linear, shift).clip(0, side)
        ignored = np.concatenate([regions, inside[~kept & (visible > 0)]])
        return _Crop(
            pixels, inside[kept], sample.class_ids[kept], ignored, self._corpus.labelled[index]
        )

    def _paste(self, crop: _Crop, rng: np.random.Generator) -> _Crop:
        """Blend an object, of any class with equal odds, into a free place of the crop."""
        source = _draw(self._paste_odds, rng)
        index, box = int(self._image_of[source]), self._boxes[source].reshape(2, 2)
        scale = self._scales[index] * self._zoom(rng)
        extent = (box[1] - box[0]) * scale
        size = np.ceil(extent * 1.3 + 10).astype(int)
        if size.max() > self._recipe.crop_px * 0.6 or extent.min() < 4:
            return crop
        corner = rng.integers(0, self._recipe.crop_px - size)
        place = np.concatenate([corner, corner + size])
        if _areas(crop.boxes_xyxy.clip(np.tile(place[:2], 2), np.tile(place[2:], 2))).any():
            return crop

        linear = np.diag([scale * rng.choice([-1, 1]), scale])
        shift = size / 2 - linear @ box.mean(0)
        matrix = np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])
        patch = cv2.warpAffine(
            self._image(index), matrix, size.tolist(), borderMode=cv2.BORDER_REPLICATE
        )
        fade_x, fade_y = (
            ((total / 2 - abs(np.arange(total) + 0.5 - total / 2)) / ((total - core) / 2)).clip(
                0, 1
            )
            for total, core in zip(size, extent, strict=True)
        )
        alpha = np.outer(fade_y, fade_x)[..., None]
        ground = crop.image[place[1] : place[3], place[0] : place[2]]
        ground[:] = ground * (1 - alpha) + patch * alpha

        # Neighbours come along in the patch: whole ones are taught, and the others ignored.
        sample = self._corpus.samples[index]
        boxes = _moved(sample.boxes_xyxy, linear, shift)
        inside = boxes.clip(0, np.tile(size, 2))
        visible = _areas(inside) / _areas(boxes)
        whole, offset = visible > 0.95, np.tile(corner, 2)
        return crop._replace(
            boxes_xyxy=np.concatenate([crop.boxes_xyxy, inside[whole] + offset]),
            class_ids=np.concatenate([crop.class_ids, sample.class_ids[whole]]),
            ignored_xyxy=np.concatenate(
                [crop.ignored_xyxy, inside[~whole & (visible > 0.2)] + offset]
            ),
        )

    def _zoom(self, rng: np.random.Generator) -> float:
        return float(
            np.exp(rng.uniform(np.log(self._recipe.min_zoom), np.log(self._recipe.max_zoom)))
        )

    def _image(self, index: int) -> np.ndarray:
        cached = self._cache.get(index)
        return read_image(self._corpus.samples[index].path) if cached is None else cached


def _draw(cumulative_odds: np.ndarray, rng: np.random.Generator) -> int:
    return int(np.searchsorted(cumulative_odds, rng.random() * cumulative_odds[-1]))


def _random_turn(rng: np.random.Generator) -> np.ndarray:
    """A 2x2 matrix that may mirror, stretch a little, tilt, or (seldom) turn by quarters."""
    angle = rng.normal(0, 0.1) if rng.random() < 0.3 else 0.0
    if rng.random() < 0.06:
        angle += rng.integers(1, 4) * np.pi / 2
    stretch = np.exp(rng.normal(0, 0.06))
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return rotation * [stretch * rng.choice([-1, 1]), 1 / stretch]


def _moved(boxes_xyxy: np.ndarray, linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Boxes after an affine map. Objects are rounded, so a tilt grows their boxes only a little."""
    centres = (boxes_xyxy[:, :2] + boxes_xyxy[:, 2:]) / 2 @ linear.T + shift
    half = abs(boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]) / 2
    half = (half**1.5 @ abs(linear.T) ** 1.5) ** (1 / 1.5)
    return np.concatenate([centres - half, centres + half], 1)


def _areas(boxes_xyxy: np.ndarray) -> np.ndarray:
    return (boxes_xyxy[:, 2] - boxes_xyxy[:, 0]) * (boxes_xyxy[:, 3] - boxes_xyxy[:, 1])
