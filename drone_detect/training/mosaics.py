"""Training batches as YOLOv7 makes them: mosaics of whole images, zoomed, mixed and recoloured.

The loader only lays images on canvases and moves their labels. `Canvases` does the pixel work.
"""

from typing import Any

import numpy as np
import torch

from drone_detect.evaluation.matching import areas
from drone_detect.training.batch import Batch, Labels, collate, moved_boxes
from drone_detect.training.canvases import GREY, Canvases
from drone_detect.training.recipes import Recipe
from drone_detect.training.store import Store
from drone_detect.training.team import Share

_NINE_IMAGE_SHARE = 0.2


class Mosaics:
    def __init__(self, store: Store, recipe: Recipe, share: Share) -> None:
        self._store, self._recipe, self._share, self._side = store, recipe, share, recipe.input_px
        self.steps_per_epoch = max(1.0, len(store.corpus.samples) / share.whole_batch)
        # A mosaic joins images that label the same classes, so that its background can be taught.
        self._kinds = np.unique(store.corpus.labelled, axis=0, return_inverse=True)[1].ravel()

    def __getitem__(self, step: int) -> Batch:
        rng, recipe, count = self._share.rng(step), self._recipe, self._share.batch
        firsts = self._next_in_epoch(step)
        mixed = np.flatnonzero(rng.random(count) < recipe.mixup)
        indices = [*firsts, *(self._companions(firsts[place], 1, rng)[0] for place in mixed)]
        mirrored = np.where(rng.random(count) < recipe.flip, -1, 1)[[*range(count), *mixed]]

        canvases = np.full((len(indices), 2 * self._side, 2 * self._side, 3), GREY, np.uint8)
        zooms = (
            rng.uniform(recipe.min_zoom, recipe.max_zoom, (len(indices), 1))
            * np.c_[mirrored, abs(mirrored)]
        )
        centres = (0.5 + rng.uniform(-1, 1, (len(indices), 2)) * recipe.translate) * self._side
        shifts = centres - zooms * self._side
        labels = [
            self._in_view(self._lay_out(canvas, index, rng), zoom, shift)
            for canvas, index, zoom, shift in zip(canvases, indices, zooms, shifts, strict=True)
        ]
        for place, other in zip(mixed, labels[count:], strict=True):
            labels[place] = labels[place].joined(other)
        gains = 1 + rng.uniform(-1, 1, (count, 3)) * (recipe.hue, recipe.saturation, recipe.value)
        numbers = (
            torch.tensor(array, dtype=torch.float32)
            for array in (zooms, shifts, rng.beta(8, 8, len(mixed)), gains)
        )
        return collate(
            Canvases(torch.from_numpy(canvases), torch.from_numpy(mixed), *numbers),
            labels[:count],
            self._side,
        )

    def _next_in_epoch(self, step: int) -> list[int]:
        """Every image leads one mosaic an epoch, in an order that all processes agree on."""
        share, total = self._share, len(self._kinds)
        epochs, places = np.divmod(
            step * share.whole_batch + share.rank * share.batch + np.arange(share.batch), total
        )
        orders = {
            epoch: np.random.default_rng([share.seed, epoch]).permutation(total)
            for epoch in set(epochs)
        }
        return [int(orders[epoch][place]) for epoch, place in zip(epochs, places, strict=True)]

    def _companions(self, index: int, count: int, rng: np.random.Generator) -> list[int]:
        return list(rng.choice(np.flatnonzero(self._kinds == self._kinds[index]), count))

    def _lay_out(self, canvas: np.ndarray, first: int, rng: np.random.Generator) -> Labels:
        """Paint images around a random point, and return their labels on the canvas."""
        point = rng.integers(self._side // 2, self._side * 3 // 2 + 1, 2)
        first_wh = np.array(self._store[first].shape[1::-1])
        # Each image has a corner to touch, and lies to its left (-1) or right (0), above or below.
        places: list[tuple[np.ndarray, Any]]
        if rng.random() >= self._recipe.mosaic:
            places = [(self._side - first_wh // 2, (0, 0))]
        elif rng.random() >= _NINE_IMAGE_SHARE:
            places = [(point, sides) for sides in ((-1, -1), (0, -1), (-1, 0), (0, 0))]
        else:
            ring = [(0, 0), *((x, y) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y)]
            places = [
                (point - first_wh // 2 + first_wh * np.maximum(cell, 0), np.minimum(cell, 0))
                for cell in ring
            ]

        labels = Labels(
            np.empty((0, 4)),
            np.empty(0, np.int64),
            np.empty((0, 4)),
            self._store.corpus.labelled[first],
        )
        for index, (corner, sides) in zip(
            [first, *self._companions(first, len(places) - 1, rng)], places, strict=True
        ):
            # In a ring of nine, images are cut to the first one's size so that none covers another.
            picture = (
                self._store[index][: first_wh[1], : first_wh[0]]
                if len(places) == 9
                else self._store[index]
            )
            size = np.array(picture.shape[1::-1])
            origin = corner + size * sides
            low, high = origin.clip(0, len(canvas)), (origin + size).clip(0, len(canvas))
            if (high > low).all():
                (left, top), (right, bottom) = low - origin, high - origin
                canvas[low[1] : high[1], low[0] : high[0]] = picture[top:bottom, left:right]
                sample, scale = self._store.corpus.samples[index], self._store.scales[index]
                boxes, ignored = (
                    (part * scale + np.tile(origin, 2)).clip(np.tile(low, 2), np.tile(high, 2))
                    for part in (sample.boxes_xyxy, sample.ignored_xyxy)
                )
                labels = labels.joined(Labels(boxes, sample.class_ids, ignored, labels.labelled))
        return labels

    def _in_view(self, labels: Labels, zoom: np.ndarray, shift: np.ndarray) -> Labels:
        boxes = moved_boxes(labels.boxes_xyxy, np.diag(zoom), shift)
        inside = boxes.clip(0, self._side)
        short, long = np.sort(inside[:, 2:] - inside[:, :2]).T
        kept = (short > 2) & (long < 20 * short) & (areas(inside) > 0.1 * areas(boxes))
        ignored = moved_boxes(labels.ignored_xyxy, np.diag(zoom), shift)
        return Labels(inside[kept], labels.class_ids[kept], ignored, labels.labelled)
