"""Training batches of small crops near objects, at about the scale seen in flight.

Small crops skip empty ground, so an hour holds many more steps than whole images would allow.
"""

from dataclasses import replace

import cv2
import numpy as np
import torch

from drone_detect.evaluation.matching import areas
from drone_detect.training import photometry
from drone_detect.training.batch import Batch, Labels, collate, moved_boxes
from drone_detect.training.recipes import Recipe
from drone_detect.training.store import Store
from drone_detect.training.team import Share

_MIN_VISIBLE = 0.4  # an object with less of its box in the crop is ignored


class Crops:
    def __init__(self, store: Store, recipe: Recipe, share: Share) -> None:
        self._store, self._corpus, self._recipe, self._share = store, store.corpus, recipe, share
        # An epoch shows the network as many pixels as the images hold at flying scale.
        flying_px = store.sizes_wh.prod(1) @ store.scales**2
        self.steps_per_epoch = max(1.0, float(flying_px) / (share.whole_batch * recipe.crop_px**2))

        samples = store.corpus.samples
        counts = np.array([len(sample.class_ids) for sample in samples])
        self._image_of = np.repeat(np.arange(len(counts)), counts)
        self._boxes = np.concatenate([sample.boxes_xyxy for sample in samples])
        class_ids = np.concatenate([sample.class_ids for sample in samples])
        rarity = 1 / np.bincount(class_ids)[class_ids]
        # A picture that `max_enlargement` holds below flying scale has less to teach.
        detail = (store.sizes_wh.max(1) * store.scales / recipe.input_px).clip(max=1) ** 2
        image_odds = (detail / np.sqrt(counts.clip(1)))[self._image_of]
        self._crop_odds = np.cumsum(rarity**recipe.rare_classes * image_odds)
        self._paste_odds = np.cumsum(rarity * detail[self._image_of])
        # No object draws a crop to a picture of empty ground, so those get a fifth of the rest.
        boost = np.clip((counts > 0).sum() / max(1, (counts == 0).sum()) / 4, 1, 20)
        self._image_odds = np.cumsum(np.where(counts, 1, boost))

    def for_finish(self) -> "Crops":
        """Crops that are more like whole frames: larger, with more empty ground, and unmixed.

        Small crops are all border to the deepest layers, and mixup teaches that faint shapes
        are objects.
        """
        recipe, side = self._recipe, self._recipe.crop_px + self._recipe.crop_px // 64 * 32
        recipe = replace(
            recipe, crop_px=side, paste=0, mixup=0, near_object=recipe.near_object * 0.8
        )
        return Crops(
            self._store, recipe, self._share._replace(batch=max(2, self._share.batch // 2))
        )

    def __getitem__(self, step: int) -> Batch:
        rng = self._share.rng(step)
        images, labels = zip(*(self._augmented(rng) for _ in range(self._share.batch)), strict=True)
        return collate(torch.from_numpy(np.stack(images)), labels, self._recipe.crop_px)

    def _augmented(self, rng: np.random.Generator) -> tuple[np.ndarray, Labels]:
        image, labels = self._cut(rng)
        if rng.random() < self._recipe.paste:
            for _ in range(rng.integers(1, 5)):
                labels = self._paste(image, labels, rng)
        if rng.random() < self._recipe.mixup:
            (other, other_labels), share = self._cut(rng), rng.uniform(0.4, 0.6)
            image, labels = (
                cv2.addWeighted(image, share, other, 1 - share, 0),
                labels.joined(other_labels),
            )
        if rng.random() < self._recipe.recolour:
            image = photometry.vary(image, self._recipe, rng)
        return image, labels

    def _cut(self, rng: np.random.Generator) -> tuple[np.ndarray, Labels]:
        side = self._recipe.crop_px
        if rng.random() < self._recipe.near_object:
            target = _draw(self._crop_odds, rng)
            index, centre = int(self._image_of[target]), self._boxes[target].reshape(2, 2).mean(0)
        else:
            index = _draw(self._image_odds, rng)
            centre = rng.random(2) * self._store.sizes_wh[index]
        scale = self._scale(index, rng)
        size, reach = self._store.sizes_wh[index], side / scale
        margin = np.minimum(0.45 * reach, size / 2)  # a little padding shows, as it does in flight
        centre = (centre + rng.uniform(-0.4, 0.4, 2) * reach).clip(margin, size - margin)
        linear = _random_turn(rng) * scale
        shift = side / 2 - linear @ centre
        pixels = cv2.warpAffine(self._store[index], _opencv_matrix(linear, shift), (side, side))

        sample = self._corpus.samples[index]
        boxes = moved_boxes(sample.boxes_xyxy, linear, shift)
        inside = boxes.clip(0, side)
        visible = areas(inside) / areas(boxes)
        kept = (visible >= _MIN_VISIBLE) & (areas(inside) >= 6)
        ignored = np.concatenate(
            [moved_boxes(sample.ignored_xyxy, linear, shift), inside[~kept & (visible > 0)]]
        )
        return pixels, Labels(
            inside[kept], sample.class_ids[kept], ignored, self._corpus.labelled[index]
        )

    def _paste(self, image: np.ndarray, labels: Labels, rng: np.random.Generator) -> Labels:
        """Blend an object, of any class with equal odds, into a free place of the image."""
        source = _draw(self._paste_odds, rng)
        index, box = int(self._image_of[source]), self._boxes[source].reshape(2, 2)
        scale = self._scale(index, rng)
        extent = (box[1] - box[0]) * scale
        size = np.ceil(extent * 1.3 + 10).astype(int)
        if size.max() > self._recipe.crop_px * 0.6 or extent.min() < 4:
            return labels
        corner = rng.integers(0, self._recipe.crop_px - size)
        offset, end = np.tile(corner, 2), corner + size
        if areas(labels.boxes_xyxy.clip(offset, np.tile(end, 2))).any():
            return labels

        linear = np.diag([scale * rng.choice([-1, 1]), scale])
        shift = size / 2 - linear @ box.mean(0)
        patch = cv2.warpAffine(
            self._store[index],
            _opencv_matrix(linear, shift),
            size.tolist(),
            borderMode=cv2.BORDER_REPLICATE,
        )
        alpha = np.outer(_fade(size[1], extent[1]), _fade(size[0], extent[0]))[..., None]
        ground = image[corner[1] : end[1], corner[0] : end[0]]
        ground[:] = ground * (1 - alpha) + patch * alpha

        # Neighbours come along in the patch: whole ones are taught, and the others ignored.
        sample = self._corpus.samples[index]
        boxes = moved_boxes(sample.boxes_xyxy, linear, shift)
        inside = boxes.clip(0, np.tile(size, 2))
        visible = areas(inside) / areas(boxes)
        whole, part = visible > 0.95, (visible > 0.2) & (visible <= 0.95)
        return labels.joined(
            Labels(
                inside[whole] + offset,
                sample.class_ids[whole],
                inside[part] + offset,
                labels.labelled,
            )
        )

    def _scale(self, index: int, rng: np.random.Generator) -> float:
        zoom = np.exp(rng.uniform(np.log(self._recipe.min_zoom), np.log(self._recipe.max_zoom)))
        return float(self._store.scales[index] * zoom)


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


def _opencv_matrix(linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Boxes count from a pixel's corner, and OpenCV from its centre."""
    return np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])


def _fade(total: int, core: float) -> np.ndarray:
    """1 over the middle `core` pixels, falling to 0 at both ends."""
    return ((total / 2 - abs(np.arange(total) + 0.5 - total / 2)) / ((total - core) / 2)).clip(0, 1)
