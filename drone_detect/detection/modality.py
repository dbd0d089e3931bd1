"""Telling thermal pictures from visible ones.

A thermal camera measures one number a pixel, so its colours lie on a line (grey) or on a thin
curve (a palette). A visible picture's colours fill a volume, even at night.
"""

import cv2
import numpy as np

_SAMPLES_WH = (40, 30)
_SWITCH_AFTER = 3  # frames in a row
# Makers' "iron" and "glow" palettes differ, but all lie close to one of these.
_IRON_COLOURS = np.concatenate(
    [
        cv2.cvtColor(
            cv2.applyColorMap(np.arange(0, 256, 6, dtype=np.uint8)[None], palette),
            cv2.COLOR_BGR2YCrCb,
        ).reshape(-1, 3)
        for palette in (
            cv2.COLORMAP_INFERNO,
            cv2.COLORMAP_MAGMA,
            cv2.COLORMAP_PLASMA,
            cv2.COLORMAP_HOT,
        )
    ]
).astype(np.float32)


def looks_thermal(image_bgr: np.ndarray) -> bool | None:
    """None for a blank picture, which could be either."""
    sampled = cv2.resize(image_bgr, _SAMPLES_WH, interpolation=cv2.INTER_NEAREST_EXACT)
    pixels = cv2.cvtColor(sampled, cv2.COLOR_BGR2YCrCb).reshape(-1, 3).astype(np.float32)
    pixels = pixels[sampled.any(2).ravel()]  # black bars are not part of the picture
    if len(pixels) < 64 or np.ptp(pixels, axis=0).max() < 3:
        return None
    luma, chroma = pixels[:, 0], pixels[:, 1:]
    # Quantiles, since cameras draw coloured text and cross-hairs over the picture.
    colour_spread = _quantile(abs(chroma - np.median(chroma[::8], 0)).sum(1), 0.85)
    contrast = _quantile(luma, 0.98) - _quantile(luma, 0.02)
    if colour_spread <= contrast / 100:
        return True
    vividness = _quantile(abs(chroma - 128).sum(1), 0.5)
    if vividness < 30:
        return False
    off_palette = abs(pixels[::8, None] - _IRON_COLOURS).sum(2).min(1)
    return _quantile(off_palette, 0.8) < 26 or (
        vividness > 90 and colour_spread > 40
    )  # iron or rainbow


def _quantile(values: np.ndarray, share: float) -> float:
    rank = int(len(values) * share)
    return float(np.partition(values, rank)[rank])


class LensFollower:
    """Follows a stream's change of lens, but not a single odd frame."""

    def __init__(self) -> None:
        self._thermal: bool | None = None
        self._doubts = 0
        self._shape: tuple[int, ...] = ()

    def is_thermal(self, image_bgr: np.ndarray, in_stream: bool) -> bool:
        seen = looks_thermal(image_bgr)
        if seen is not None:
            self._doubts = 0 if seen == self._thermal else self._doubts + 1
            if not in_stream or image_bgr.shape != self._shape or self._doubts >= _SWITCH_AFTER:
                self._thermal, self._doubts, self._shape = seen, 0, image_bgr.shape
        return bool(self._thermal)
