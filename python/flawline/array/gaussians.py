"""Fits a Gaussian to the local features at each place in the block."""

import numpy as np

from .. import _core
from ..fields import Fields

# The least deviation of some planes' features. Those of brightness allow for ordinary drift.
_FLOORS = {"brightness": 0.04, "relative_brightness": 0.01, "clipped": 0.07}
# The others vary at least this share as much as under white noise, even where a channel is cut off
# at black and has no noise.
_QUIETEST = 0.6
_PRIOR_BLOCKS = 25  # how strongly each place leans on the covariance of all places
_COMMON_SHARE = 0.75  # what the other blocks show at one place is too frequent for a defect
_GROSS = 5  # times what nine tenths of a feature stay under
_OUTLIER = 2.5  # times the median distance; beyond this a sample may be an unmarked defect


def _floor(plane: str, reach: int) -> float:
    samples = 4 * (2 * reach + 1) ** 2
    # Energy is taken to its fourth root.
    white = {"residual": samples**-0.5, "energy": (2 / samples) ** 0.5 / 4}
    return _QUIETEST * white[plane] if plane in white else _FLOORS[plane]


def _common(sizes: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """For each place, up to where its sizes are the pattern's own variety, and no outliers."""
    ranks = (_COMMON_SHARE * shown.sum(axis=2, keepdims=True)).astype(int)
    ordered = np.sort(np.where(shown, sizes, np.inf), axis=2)
    return _OUTLIER * np.take_along_axis(ordered, ranks, axis=2)


def learn_gaussians(features: np.ndarray) -> Fields:
    """From [block, place, feature], NaN where hidden."""
    values = np.ascontiguousarray(features.transpose(1, 2, 0))  # NumPy sums the last axis fastest
    shown = np.isfinite(values[:, :1])
    floors = [_floor(*feature) for feature in _core.LOCAL_FEATURES]
    np.copyto(values, 0, where=~shown)
    # A gross defect would swamp the first covariance, and so hide from the passes that follow.
    sample = np.abs(values.transpose(0, 2, 1)[shown[:, 0]][:: shown.size // 20_000 + 1])
    bounds = _GROSS * np.quantile(sample, 0.9, axis=0) + _GROSS * np.array(floors)
    sizes = (np.abs(values) / bounds[:, None].astype(np.float32)).max(axis=1, keepdims=True)
    used = shown & (sizes <= np.maximum(1, _common(sizes, shown)))
    floor = np.diag(np.square(floors))
    for passes_left in (2, 1, 0):
        counts, weights = used.sum(axis=2, keepdims=True), used.astype(np.float32)
        sums = values @ weights.swapaxes(1, 2)
        means = (sums + 3 * sums.sum(axis=0) / counts.sum()) / (counts + 3)
        centred = values - means.astype(np.float32)
        scatter = ((centred * weights) @ centred.swapaxes(1, 2)).astype(float)
        pooled = scatter.sum(axis=0) / counts.sum()
        covariance = (scatter + _PRIOR_BLOCKS * pooled) / (counts + _PRIOR_BLOCKS) + floor
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).astype(np.float32)
        if passes_left:
            white = whitening @ centred
            distances = np.sqrt(np.einsum("pfb,pfb->pb", white, white))[:, np.newaxis]
            limit = _OUTLIER * np.median(distances[shown]) + 1
            used = shown & (distances <= np.maximum(limit, _common(distances, shown)))
    rows, columns = np.tril_indices(len(floor))
    return {
        "feature_means": means[..., 0].T.astype(np.float32),
        "whitening": whitening[:, rows, columns].T,
    }
