"""Chooses the kernel's width without labels. γ = 1 / 2σ² throughout."""

from dataclasses import replace

import numpy as np

from .. import _core
from .sphere import Options, Sphere, SphereFitter, distinct

NEIGHBOUR = 10
# Past these counts the width stops shrinking, which bounds the number of support vectors.
MAX_REFERENCES = 4000
MAX_QUERIES = 1000


def _spread_sample(count: int, most: int) -> np.ndarray:
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def _squared_distances(rows: np.ndarray, rank: int, most: int, threads: int) -> np.ndarray:
    """From some distinct rows to their `rank`-th neighbour, or their farthest if that is nearer."""
    rows = rows[distinct(rows, _spread_sample(len(rows), most))]
    if not np.isfinite(rows).all():
        raise ValueError(f"the input contains {'NaN' if np.isnan(rows).any() else 'infinity'}")
    extent = float(np.ptp(rows.astype(float), axis=0).max())
    if extent == 0:  # one distinct row: whatever differs from it is an outlier
        return np.array([(1e-6 * (float(np.abs(rows).max()) or 1)) ** 2])
    if not 1e-140 < extent < 1e140:
        raise ValueError(f"the samples span {extent:g}, which cannot be squared: rescale them")
    # So narrow a kernel makes the core compute in float64, or exactly for bytes.
    samples = _core.Samples(rows, 1e6 / extent**2, threads)
    queries = _spread_sample(len(rows), MAX_QUERIES)
    count = min(rank + 1, len(rows))
    return samples.nearest_squared_distances(queries, np.arange(len(rows)), count, threads)[:, -1]


def neighbour_gamma(rows: np.ndarray, options: Options) -> float:
    """γ = 2 / the mean squared distance to the tenth neighbour, gross outliers aside."""
    most = MAX_REFERENCES if options.max_vectors is None else NEIGHBOUR * options.max_vectors
    squared = _squared_distances(rows, NEIGHBOUR, min(most, MAX_REFERENCES), options.threads)
    return 2 / float(squared[squared <= 100 * np.median(squared)].mean())


def search_gamma(rows: np.ndarray, upper: np.ndarray, rate: float, options: Options) -> float:
    """The paper's search: narrows a wide kernel until a share `rate` of the rows is rejected.

    A row counts as rejected if it is a support vector, since left out it would lie outside.
    """
    gamma = 0.5 / float(_squared_distances(rows, 200, 200, options.threads).max())
    options = replace(options, form="svdd", max_vectors=None)
    # Duplicates share their weight, so they cannot all become support vectors.
    wanted = min(rate * len(rows), len(distinct(rows, np.arange(len(rows)))))
    sphere: Sphere | None = None
    for _ in range(150):
        sphere = SphereFitter(rows, gamma, options).fit(upper, sphere)
        if len(sphere.members) >= wanted:
            break
        gamma /= 0.9**2
    return gamma
