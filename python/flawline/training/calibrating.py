"""Shifts each output, so that the default threshold weighs misses and false alarms alike."""

from collections.abc import Collection

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from ..network.stored import DEFAULT_THRESHOLD

_SUREST = 1e-7  # float32 tells no probability nearer to 0 or 1 from them


def _shift(logits: np.ndarray, truth: np.ndarray) -> float:
    """A balanced logistic fit. With few samples of either kind, it stays near zero."""
    margins, weight = logits - logit(DEFAULT_THRESHOLD), min(truth.sum(), (~truth).sum())
    if not weight:
        return 0

    def slope(shift: float) -> float:
        missed, false = expit(-margins[truth] - shift), expit(margins[~truth] + shift)
        return weight * (false.mean() - missed.mean()) + shift

    return brentq(slope, -weight, weight)


def output_shifts(
    probabilities: np.ndarray, labels: np.ndarray, unchanged: Collection[int]
) -> np.ndarray:
    """What to add to each output's bias, from the answers for held-out tiles."""
    logits = logit(probabilities.astype(float).clip(_SUREST, 1 - _SUREST))
    pairs = enumerate(zip(logits.T, labels.T > 0, strict=True))
    return np.array([0 if k in unchanged else _shift(*pair) for k, pair in pairs], np.float32)
