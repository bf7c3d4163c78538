"""Showing on a photo how much each of its regions counts."""

import numpy as np
from PIL import Image


def lit(pixels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Dim a square photo, except where its regions' weights are large. The largest is fully lit."""
    side = round(len(weights) ** 0.5)
    coarse = Image.fromarray((weights / weights.max()).reshape(side, side).astype(np.float32))
    light = np.asarray(coarse.resize(pixels.shape[:2], Image.Resampling.BICUBIC)).clip(0, 1)
    return pixels / 255 * (0.15 + 0.85 * light[..., None])
