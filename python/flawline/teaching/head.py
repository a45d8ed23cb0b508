"""Fits the classes that cpp/src/classify/classes.h applies."""

import warnings
from collections.abc import Sequence
from itertools import compress

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import euclidean_distances

from .._core import NUISANCE
from ..fields import Fields, nested
from .examples import PASSED, Example, longer_side
from .false_calls import false_call_fields

# Of the two softmaxes, on features that are scaled to a length of about 1. Nuisance is plentiful
# and takes a close fit. A class with few examples is lost in one, since they show little of it.
_SCREENING_C, _NAMING_C = 30, 0.2
_FEW_EXAMPLES = 40  # of a class: twenty boxes and their candidates. With more, it is fitted closer.
_TRAIT_WEIGHT = 0.2  # the traits' length: with more, a rare class is learned by its size alone
_LEAST_SPREAD = 0.1  # times the mean: a feature that hardly ever fires must not count for much
_LEAST_TRAIT_SPREAD = 0.2  # likewise, for examples that happen to be of one size or contrast
_TOLERANCE, _MOST_STEPS = 1e-4, 150
# A miss costs more than a false call, so it takes more to dismiss a defect than to recover one.
_DISMISS_FROM, _RECOVER_FROM = 0.7, 0.5
# Times its score. It ranks a recognised defect above the false calls that were not safe to dismiss.
_RECOGNISED_GAIN = 3
_NUISANCE_SHARE = 0.97  # nothing is dismissed that is larger or stronger than this share of it
_DEFECT_GROWTH = 3  # times the longest example: a longer defect is not of that class
_RADIUS_SHARE, _SPARE_RADIUS = 0.99, 1.4
_OVERLOOKED = 0.8  # an unmarked candidate's distance to a class, over that to the nuisance
_NEVER, _NO_LIMIT = -1e4, 1e30


def _largest(name: str, examples: Sequence[Example], sensitivity: float) -> list[float]:
    """The longer side, the area and the score up to which a candidate can be of this class."""
    if name != NUISANCE:
        side = _DEFECT_GROWTH * max(longer_side(one.box) for one in examples)
        return [side, _NO_LIMIT, _NO_LIMIT]
    # What lies under the threshold is small, and would hide how large the false calls are.
    calls = [one for one in examples if one.score >= 1] or examples
    sizes = [
        (longer_side(e.box), np.prod(np.subtract(e.box[2:], e.box[:2])), np.fmax(e.score, 1))
        for e in calls
    ]
    # The largest of a few examples is far from the largest that will come.
    spare = 1 + 1 / np.sqrt(len(calls) + 3)
    limits = np.quantile(np.array(sizes), _NUISANCE_SHARE, axis=0, method="higher")
    return (limits * (spare, spare**2, spare / sensitivity)).tolist()


def _scaling(samples: np.ndarray, traits: int) -> np.ndarray:
    of_features, of_traits = np.split(samples.std(axis=0), [-traits])
    of_features = of_features + _LEAST_SPREAD * of_features.mean() + 1e-6
    of_traits = np.maximum(of_traits, _LEAST_TRAIT_SPREAD)
    return np.concatenate(
        [
            1 / (of_features * np.sqrt(len(of_features))),
            _TRAIT_WEIGHT / (of_traits * np.sqrt(traits)),
        ]
    ).astype(np.float32)


def _softmax(
    scaled: np.ndarray, targets: np.ndarray, shares: np.ndarray, rows: int, c: float
) -> Fields:
    """A row of weights and a bias for each class. One that does not occur is ruled out."""
    weights, biases = np.zeros((rows, scaled.shape[1]), np.float32), np.full(rows, _NEVER)
    present = np.unique(targets)
    biases[present] = 0
    if len(present) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # Scaled weights do what the parameter C does, which scikit-learn 1.10 deprecates.
            model = LogisticRegression(tol=_TOLERANCE, max_iter=_MOST_STEPS)
            model.fit(scaled, targets, c * shares / shares.mean())
        fitted = present[-len(model.coef_) :]  # two classes share the second one's row
        weights[fitted], biases[fitted] = model.coef_, model.intercept_
    return {"weights": weights, "biases": biases}


def _overlooked(scaled: np.ndarray, targets: np.ndarray, nuisance: int) -> np.ndarray:
    """The samples of nuisance that are plainly nearer to a class of defects."""
    present = np.unique(targets[targets <= nuisance])
    if len(present) < 2 or present[-1] != nuisance:
        return np.zeros(len(targets), bool)
    distances = euclidean_distances(scaled, [scaled[targets == k].mean(axis=0) for k in present])
    return (targets == nuisance) & (distances[:, :-1].min(axis=1) < _OVERLOOKED * distances[:, -1])


def fit_classes(
    classes: Sequence[str],
    examples: Sequence[Example],
    samples: Sequence[np.ndarray],
    traits: int,
    sensitivity: float,
) -> Fields:
    """Each example has a sample for each of the turns in which it was seen."""
    names = [*classes, NUISANCE, PASSED]
    of_example = np.array([names.index(str(one.label)) for one in examples])
    turns = np.array(list(map(len, samples)))
    targets, scaled = np.repeat(of_example, turns), np.vstack(samples)
    mean, scale = scaled.mean(axis=0), _scaling(scaled, traits)
    scaled -= mean
    scaled *= scale
    # A defect that a complete table left out must not teach the recipe to dismiss its like.
    is_doubted = (
        np.add.reduceat(_overlooked(scaled, targets, len(classes)), turns.cumsum() - turns) > 0
    )
    kept = ~is_doubted | [one.is_marked for one in examples]
    scaled, targets = scaled[np.repeat(kept, turns)], targets[np.repeat(kept, turns)]
    examples, of_example, turns = list(compress(examples, kept)), of_example[kept], turns[kept]
    counts = np.bincount(of_example)[of_example]
    taught = np.unique(targets)
    # A class weighs as the root of its size, between trusting the counts and levelling them.
    shares = np.repeat(1 / (turns * np.sqrt(counts)), turns)
    screening = _softmax(scaled, targets, shares, len(names), _SCREENING_C)
    is_defect = targets < len(classes)
    each = np.count_nonzero(of_example < len(classes)) / len(classes)
    c = min(_NAMING_C * max(each / _FEW_EXAMPLES, 1) ** 2, _SCREENING_C)
    # How many of each defect were labelled says little of which one is at hand.
    shares = np.repeat(1 / (turns * counts), turns)
    naming = _softmax(scaled[is_defect], targets[is_defect], shares[is_defect], len(classes), c)
    centres, radii = np.zeros((len(names), len(mean)), np.float32), np.zeros(len(names), np.float32)
    largest = np.zeros((len(names), 3))
    for k in taught:
        members = scaled[targets == k]
        centres[k] = members.mean(axis=0)
        reach = np.quantile(np.linalg.norm(members - centres[k], axis=1), _RADIUS_SHARE)
        own = [one for one in examples if one.label == names[k]]
        radii[k] = reach * (_SPARE_RADIUS + 1 / len(own))
        largest[k] = _largest(names[k], own, sensitivity)
    looks = np.split(scaled[:, :-traits], turns.cumsum()[:-1])
    false_calls = false_call_fields(examples, looks, (mean * scale)[:-traits], sensitivity)
    return {
        "classes": "\n".join(classes),
        "mean": mean,
        "scale": scale,
        **nested("screening", screening),
        **nested("naming", naming),
        **nested("false_calls", false_calls),
        "centres": centres,
        "radii": radii,
        "largest": largest,
        "dismiss_from": _DISMISS_FROM,
        "recognised_gain": _RECOGNISED_GAIN,
        "recover_from": _RECOVER_FROM,
    }
