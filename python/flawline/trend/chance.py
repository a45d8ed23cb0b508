"""What tells a finding from chance.

No module of the trend imports scipy.stats, which takes longer to load than most trends to run.
"""

from collections.abc import Callable

import numpy as np

from ..threads import one_blas_thread

ALPHA = 0.005  # that one analysis, over all of its tests, finds anything in pure noise
SHUFFLES = 3999


def unit_ranks(values: np.ndarray) -> np.ndarray:
    """Each column's ranks, centred and of length 1, so that products are correlations. NaN is 0."""
    centred = np.zeros(values.shape)
    for column, ranks in zip(values.T, centred.T, strict=True):
        known = np.isfinite(column)
        _, places, ties = np.unique(column[known], return_inverse=True, return_counts=True)
        ranks[known] = (ties.cumsum() - (ties + known.sum()) / 2)[places]
    return (centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)).astype(np.float32)


@one_blas_thread()
def corrected_p(statistic: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """For each entry of statistic(rows), how often shuffled rows give any entry as large.

    This is Westfall and Young's correction, which stays exact when the tests depend on each other.
    """
    rng = np.random.default_rng(0)
    orders = (rng.permutation(len(rows)) for _ in range(SHUFFLES))
    by_chance = np.sort([statistic(rows.take(order, axis=0)).max() for order in orders])
    as_large = SHUFFLES - np.searchsorted(by_chance, statistic(rows) * (1 - 1e-5))
    return (1 + as_large) / (1 + SHUFFLES)
