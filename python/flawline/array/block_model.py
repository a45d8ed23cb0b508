"""Learns what good blocks look like: their mean, their main variations, and the noise left over."""

import numpy as np
from scipy import ndimage

from .. import _core
from ..fields import Fields

# One deviation of ordinary drift between blocks: in pixels, in square pixels, and as shares.
_SHIFT_PX, _BLUR = 0.2, 0.15
_GAIN, _OFFSET, _SLOPE = 0.05, 0.02, 0.01
_NOISE_FLOOR = 0.3  # grey levels
_OUTLIER = 5  # deviations; beyond this a sample may be an unmarked defect, and is refitted
_MARK = 10  # median distances, which is seven deviations
_LEAST_MARK_SHARE, _MOST_MARKED = 0.004, 0.3
# Where a channel is cut off at black or white it has no noise, but is no surer for that. No sample
# is taken to be quieter than this share of what most stay under.
_QUIETEST, _MOST_SAMPLES = 0.6, 0.8
_LEAST_FOR_MEDIAN = 8
# A block's say in the directions is this power of how much of it shows, against the wholer ones.
_CUT_POWER, _WHOLE_QUANTILE = 8, 0.75
_SPARE_DIRECTIONS = 8
_MOST_OF_ONE_BLOCK = 0.5  # of a direction's variance


def _floored(deviations: np.ndarray) -> np.ndarray:
    return np.maximum(deviations, _QUIETEST * np.quantile(deviations, _MOST_SAMPLES))


def without_marks(blocks: np.ndarray) -> np.ndarray:
    """Hides what lies far from the median block: a large defect would become a way to vary."""
    if len(blocks) < _LEAST_FOR_MEDIAN:
        return blocks
    shown = np.isfinite(blocks)
    middle = np.ma.median(np.ma.array(blocks, mask=~shown), axis=0).filled(0)
    distances = np.abs(np.where(shown, blocks, middle) - middle)
    spread = np.ma.median(np.ma.array(distances, mask=~shown), axis=0).filled(0)
    # An edge varies most where it lies, and that is not the same sample in every block.
    spread = ndimage.maximum_filter(_floored(spread), 3) + _NOISE_FLOOR
    far = distances > _MARK * spread
    # A few samples cannot make a way to vary, and may be how an edge looks in a corner.
    far &= far.mean(axis=(1, 2), keepdims=True) > _LEAST_MARK_SHARE
    marked = ndimage.maximum_filter(far, (1, 5, 5))
    # What is marked in many blocks is the pattern's own variety.
    marked &= (marked & shown).sum(axis=0) < _MOST_MARKED * shown.sum(axis=0)
    return np.where(marked, np.nan, blocks)


def _ordinary_drift(mean: np.ndarray, step: int) -> np.ndarray:
    """One deviation of each drift to expect, even if the training images show none of it."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in mean.shape), indexing="ij")
    shifts = [_SHIFT_PX / step * slope for slope in np.gradient(mean)]
    blurs = [ndimage.correlate1d(mean, [1, -2, 1], axis) * _BLUR / step**2 for axis in (0, 1)]
    light = [
        _GAIN * mean,
        np.full_like(mean, _OFFSET * mean.mean()),
        _SLOPE * x * mean,
        _SLOPE * y * mean,
    ]
    return np.reshape([*light, *shifts, *blurs], (-1, mean.size)).astype(np.float32)


def _leading(blocks: np.ndarray, drift: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading directions of both, by subspace iteration, and their deviations.

    One that a single block makes is its defect or its mask's edge, and no way to vary.
    """
    rows = np.vstack([blocks, drift])
    rng = np.random.default_rng(0)
    basis = rng.standard_normal((len(rows), count + _SPARE_DIRECTIONS), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(rows @ (rows.T @ basis))[0]
    turn, values, vectors = np.linalg.svd(basis.T @ rows, full_matrices=False)
    shared = np.square(basis[: len(blocks)] @ turn).max(axis=0) < _MOST_OF_ONE_BLOCK
    return vectors[shared][:count], values[shared][:count]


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
    # Blocks that one mask cuts alike would make a way to vary, with a step at its edge.
    shares = shown.mean(axis=1, dtype=np.float32)
    says = np.minimum(shares / np.quantile(shares, _WHOLE_QUANTILE), 1)[:, None] ** _CUT_POWER
    says = (says / np.linalg.norm(says)).astype(np.float32)
    for _ in range(4):
        scaled = filled * weight
        directions, spreads = _leading(says * scaled, drift * weight, count)
        fitted_weight = weight
        explained = scaled @ directions.T @ directions / weight
        squares = np.where(shown, differences - explained, 0) ** 2
        variance = squares.sum(axis=0) / np.maximum(seen, 1)
        for _ in range(3):
            pooled = ndimage.median_filter(variance.reshape(shape), 3).ravel()
            clipped = np.minimum(squares, 12 * np.minimum(variance, 4 * pooled)).sum(axis=0)
            usual = pooled if fallback is None else fallback["weight"][0] ** -2.0
            variance = (clipped + 6 * usual) / (seen + 6)
        weight = 1 / _floored(np.sqrt(variance + _NOISE_FLOOR**2)).astype(np.float32)
        filled = np.where(shown & (squares * weight**2 < _OUTLIER**2), differences, explained)
    padded = np.zeros((_core.COMPONENTS, mean.size), np.float32)
    padded[: len(directions)] = directions
    ridge = np.ones(_core.COMPONENTS)
    ridge[: len(spreads)] = np.clip(1 / (spreads.astype(float) ** 2 + 1e-6), 1e-6, 1e6)
    return {"mean": mean[None], "weight": fitted_weight[None], "directions": padded, "ridge": ridge}
