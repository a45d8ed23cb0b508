"""Learns what good blocks look like: their mean, their main variations, and the noise left over."""

import numpy as np
from scipy import ndimage

from .. import _core
from ..fields import Fields

_NOISE_FLOOR = 0.3  # grey levels
_OUTLIER = 5  # deviations; beyond this a sample may be an unmarked defect, and is refitted


def _ordinary_drift(mean: np.ndarray, step: int) -> np.ndarray:
    """One deviation of each drift to expect, even if the training images show none of it."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in mean.shape), indexing="ij")
    shifts = [0.2 / step * slope for slope in np.gradient(mean)]
    blurs = [ndimage.correlate1d(mean, [1, -2, 1], axis) * 0.15 / step**2 for axis in (0, 1)]
    light = [0.05 * mean, np.full_like(mean, 0.02 * mean.mean()), 0.01 * x * mean, 0.01 * y * mean]
    return np.reshape([*light, *shifts, *blurs], (-1, mean.size)).astype(np.float32)


def _leading(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading right singular vectors and values, by subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((len(rows), count + 8), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(rows @ (rows.T @ basis))[0]
    _, values, vectors = np.linalg.svd(basis.T @ rows, full_matrices=False)
    return vectors[:count], values[:count]


def learn_block_model(blocks: np.ndarray, step: int, fallback: Fields | None = None) -> Fields:
    """From [block, row, column], NaN where hidden. `fallback` serves where these show nothing."""
    shape, values = blocks.shape[1:], blocks.reshape(len(blocks), -1)
    shown = np.isfinite(values)
    seen = shown.sum(axis=0)
    if fallback is None and not seen.all():
        raise ValueError("some part of the pattern is hidden in every period of the images")
    prior = 0 if fallback is None else 0.1
    total = np.nansum(values, axis=0) + prior * (0 if fallback is None else fallback["mean"][0])
    mean = (total / (seen + prior)).astype(np.float32)
    drift = _ordinary_drift(mean.reshape(shape), step)
    count = min(_core.COMPONENTS, len(drift) + len(blocks) // 8, mean.size // 8)
    # Expectation-maximisation: what is hidden or defective takes the model's own value.
    differences = np.where(shown, values - mean, 0)
    filled, weight = differences, np.ones_like(mean)
    for _ in range(4):
        scaled = filled * weight
        directions, spreads = _leading(
            np.vstack([scaled / np.float32(len(blocks) ** 0.5), drift * weight]), count
        )
        fitted_weight = weight
        explained = scaled @ directions.T @ directions / weight
        squares = np.where(shown, differences - explained, 0) ** 2
        variance = squares.sum(axis=0) / np.maximum(seen, 1)
        for _ in range(3):
            pooled = ndimage.median_filter(variance.reshape(shape), 3).ravel()
            clipped = np.minimum(squares, 12 * np.minimum(variance, 4 * pooled)).sum(axis=0)
            usual = pooled if fallback is None else fallback["weight"][0] ** -2.0
            variance = (clipped + 6 * usual) / (seen + 6)
        weight = (variance + _NOISE_FLOOR**2).astype(np.float32) ** -0.5
        filled = np.where(shown & (squares * weight**2 < _OUTLIER**2), differences, explained)
    padded = np.zeros((_core.COMPONENTS, mean.size), np.float32)
    padded[: len(directions)] = directions
    ridge = np.ones(_core.COMPONENTS)
    ridge[: len(spreads)] = np.clip(1 / (spreads.astype(float) ** 2 + 1e-6), 1e-6, 1e6)
    return {"mean": mean[None], "weight": fitted_weight[None], "directions": padded, "ridge": ridge}
