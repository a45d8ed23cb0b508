"""Sets a detector's threshold from out-of-fold scores."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..tails import gross, shortfall, tail_quantile
from .copies import one_of_each
from .neighbours import sample
from .sphere import Sphere, SphereFitter

FOLDS = 5
# Once this many held-out samples are expected over the threshold, more folds add little.
AMPLE_ALARMS = 20
# With this many independent samples in a fold, its sphere has seen four times as many, and the
# fold's own rows would teach it nothing more.
AMPLE_HELD_OUT = 10_000
CHECKED_ROWS = 500  # of those that the folds accepted, scored again by the final sphere
# At the automatic width, the margin of a row 3.5 times as far out as a tenth neighbour. In few
# dimensions the bulk's margins hardly spread, and its own tail would otherwise count as gross.
LEAST_GROSS = 25
# With one or two features, neighbours close in so fast with more rows that a good tail would soon
# be gross after all. There the tenth neighbour is that among this many rows.
GROSS_REFERENCES = 200
# On a line, each rejected row that the final fit leaves out opens a gap, into which about as many
# fresh rows fall again. With more features the rows around it close the gap.
ONE_FEATURE_OVERSHOOT = 1.8


class Survey(NamedTuple):
    """What is known of each training row before any sphere is fitted."""

    groups: np.ndarray  # rows with one label are held out together
    families: np.ndarray  # rows with one label are copies, and count as one sample
    strays: np.ndarray  # no sphere learns from these
    modes: np.ndarray  # these are good, however they score


class Allowances(NamedTuple):
    """What the kernel's width says about out-of-fold margins."""

    least_gross: float = -np.inf  # no smaller margin is a gross outlier's
    overshoot: float = 1  # the final sphere rejects this many times as much as the folds


def auto_width_allowances(typical: np.ndarray) -> Allowances:
    """For the automatic width of these rows."""
    features = int((typical != typical[0]).any(axis=0).sum())
    if features not in (1, 2):
        return Allowances(LEAST_GROSS)
    crowding = max(len(typical) / GROSS_REFERENCES, 1) ** (2 / features)
    return Allowances(LEAST_GROSS * crowding, ONE_FEATURE_OVERSHOOT if features == 1 else 1)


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


def _effective_count(labels: np.ndarray, weights: np.ndarray) -> float:
    """How many groups of equal weight are worth as much as these."""
    totals = np.bincount(np.unique(labels, return_inverse=True)[1], weights)
    return float(totals.sum() ** 2 / (totals**2).sum())


def calibrate(
    fitter: SphereFitter, upper: np.ndarray, survey: Survey, rate: float, allowances: Allowances
) -> tuple[Sphere, float, str]:
    """A sphere, its threshold for the false-alarm rate, and a note if the rows are too few.

    The rows that the threshold rejects are left out of the final fit. Otherwise a defect among
    the training rows would be learned as good, along with all that resembles it. Gross
    outliers do not count towards the threshold either.
    """
    groups, families, strays, modes = survey
    folds, threads = assign_folds(groups), fitter.options.threads
    excluded = np.zeros(len(upper), bool)
    counted = np.zeros(len(upper), bool)
    counted[one_of_each(families)] = True
    latest = None
    for _ in range(2):
        margins = np.full(len(upper), np.nan)
        for fold, latest in fold_spheres(fitter, without(upper, excluded | strays), folds):
            held = folds == fold
            margins[held] = latest.margins(fitter.rows[held], threads)
            scored = ~np.isnan(margins)
            if (scored & counted).sum() * rate >= AMPLE_ALARMS:
                break
        if latest is None:
            sphere = fitter.fit(upper)
            note = "nothing can be held out, so the threshold is the sphere itself"
            return sphere, sphere.fields["threshold"], note
        scored &= ~excluded
        found = np.flatnonzero(scored)[gross(margins[scored])]
        found = found[(margins[found] >= allowances.least_gross) & ~modes[found]]
        excluded[found], scored[found] = True, False
        # Only a gross outlier that some other fold trained on can have bent the scores.
        one_fold = len(np.unique(folds[~np.isnan(margins)])) == 1
        if strays[found].all() or one_fold:
            break
    witnesses = np.flatnonzero(scored)[one_of_each(families[scored])]
    weights = np.bincount(families[scored], upper[scored])[families[witnesses]]
    ample = one_fold and _effective_count(groups[scored], upper[scored]) >= AMPLE_HELD_OUT
    overshoot = 1 if ample else allowances.overshoot
    margin = tail_quantile(margins[witnesses], rate / overshoot, weights)
    left_out = excluded | strays | (margins > margin)
    assert latest is not None
    sphere = latest if ample else fitter.fit(without(upper, left_out), latest)
    # Where many rows tie, the small differences between fits could put them all just outside.
    accepted = np.flatnonzero(scored & ~left_out)
    if len(accepted):
        own = sphere.margins(fitter.rows[accepted[sample(len(accepted), CHECKED_ROWS)]], threads)
        margin = max(margin, float(np.quantile(own, 1 - rate, method="higher")))
    threshold = sphere.fields["threshold"] - margin * sphere.score_unit
    unit = "samples" if counted.all() else "samples (copies count once)"
    note = shortfall(len(witnesses), rate, unit)
    return sphere, threshold - 1e-6 * sphere.score_unit, note
