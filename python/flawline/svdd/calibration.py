"""Sets a detector's threshold from out-of-fold scores."""

from collections.abc import Iterator

import numpy as np

from ..tails import gross, shortfall, tail_quantile
from .sphere import Sphere, SphereFitter

FOLDS = 5
# Once this many held-out samples are expected over the threshold, more folds add little.
AMPLE_ALARMS = 20


def without(upper: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """Bounds that leave some rows out, and keep ν for the others."""
    kept = np.where(left_out, 0, upper)
    return kept * (upper.sum() / kept.sum())


def assign_folds(groups: np.ndarray) -> np.ndarray:
    labels = np.unique(groups, return_inverse=True)[1]
    return (np.random.default_rng(0).permutation(labels.max() + 1) % FOLDS)[labels]


def fold_spheres(
    fitter: SphereFitter, upper: np.ndarray, folds: np.ndarray
) -> Iterator[tuple[int, Sphere]]:
    """Each fold, with a sphere that has not seen it."""
    sphere = None
    for fold in np.unique(folds).tolist():
        if upper[folds != fold].any():
            sphere = fitter.fit(without(upper, folds == fold), sphere)
            yield fold, sphere


def calibrate(
    fitter: SphereFitter, upper: np.ndarray, groups: np.ndarray, rate: float
) -> tuple[Sphere, float, str]:
    """A sphere, its threshold for the false-alarm rate, and a note if the rows are too few.

    The rows that the threshold rejects are left out of the final fit. Otherwise a defect among
    the training rows would be learned as good, along with all that resembles it.
    """
    folds, threads = assign_folds(groups), fitter.options.threads
    excluded = np.zeros(len(upper), bool)
    latest = None
    for _ in range(2):
        margins = np.full(len(upper), np.nan)
        for fold, latest in fold_spheres(fitter, without(upper, excluded), folds):
            held = folds == fold
            margins[held] = latest.margins(fitter.rows[held], threads)
            scored = ~np.isnan(margins)
            if scored.sum() * rate >= AMPLE_ALARMS:
                break
        if latest is None:
            sphere = fitter.fit(upper)
            note = "nothing can be held out, so the threshold is the sphere itself"
            return sphere, sphere.fields["threshold"], note
        scored &= ~excluded
        found = np.flatnonzero(scored)[gross(margins[scored])]
        excluded[found], scored[found] = True, False
        # Only a gross outlier that some other fold trained on can have bent the scores.
        if not len(found) or len(np.unique(folds[~np.isnan(margins)])) == 1:
            break
    margin = tail_quantile(margins[scored], rate, upper[scored])
    sphere = fitter.fit(without(upper, excluded | (margins > margin)), latest)
    threshold = sphere.fields["threshold"] - margin * sphere.score_unit
    note = shortfall(int(scored.sum()), rate, "samples")
    return sphere, threshold - 1e-6 * sphere.score_unit, note
