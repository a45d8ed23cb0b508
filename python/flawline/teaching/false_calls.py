"""Chooses the false calls that a recipe keeps, for the vote in cpp/src/classify/false_calls.h."""

from collections.abc import Sequence

import numpy as np

from .._core import NUISANCE
from ..fields import Fields
from .examples import Example, longer_side
from .samples import TURNS

# Correlations. On real panels, an unseen class reaches about 0.4 with its nearest false calls,
# and false calls of one cause reach 0.7 with each other.
_FULL_VOTE_LIKENESS, _VOTE_FALLOFF = 0.7, 0.1
_LEAST_SHARE = 0.25  # of the votes: more would keep ordinary members of the nuisance
# How much the length, the score and the contrast of one kind of mark vary from part to part. The
# contrast counts besides the score, since a line's score hardly grows with it.
_SPARE, _SPARE_PX, _SPARE_GREY_LEVELS = 1.5, 2, 2
_NO_LIMIT = 1e30
# Lengths, where the examples' spread is 1. The mean of varied real marks is a little under 2, and
# that of one kind of mark over 4. With more put back, other marks too would look like it.
_VARIED_MEAN, _MOST_SHARED = 2, 0.6
_MOST_LOOKS = 1500  # 2 MB a channel in the recipe, and a tenth of the backbone's time


def _place_in_line(call: Example) -> tuple[bool, bool, bool]:
    return call.candidate is None, not call.is_marked, call.kind == "speck"


def _shared(mean: np.ndarray) -> np.ndarray:
    """What is put back of the examples' mean. Where they are all much alike, what is left of one
    without the mean is mostly noise, and two copies of one mark would not correlate."""
    length = float(np.linalg.norm(mean))
    return mean * min(max(length - _VARIED_MEAN, 0), _MOST_SHARED) / max(length, _VARIED_MEAN)


def false_call_fields(
    examples: Sequence[Example], looks: Sequence[np.ndarray], mean: np.ndarray, sensitivity: float
) -> Fields:
    """Each example has a look for each of the turns in which it was seen: its scaled features,
    less their `mean`."""
    calls = [k for k, one in enumerate(examples) if one.label == NUISANCE and not one.score < 1]
    np.random.default_rng(0).shuffle(calls)
    calls.sort(key=lambda k: _place_in_line(examples[k]))
    # Every call is kept before any is kept in a second turn.
    places = [(t, k) for t in range(TURNS) for k in calls if t < len(looks[k])][:_MOST_LOOKS]
    owners = np.array([k for _, k in places], int)
    kept = np.reshape([looks[k][turn] for turn, k in places], (len(places), len(mean)))
    kept = kept + (shared := _shared(mean))
    peaks = np.abs(kept).max(axis=1, keepdims=True, initial=1e-9)
    sides = np.array([longer_side(examples[k].box) for k in owners])
    scores = np.nan_to_num([examples[k].score for k in owners])
    contrasts = np.nan_to_num([abs(examples[k].contrast) for k in owners], nan=_NO_LIMIT)
    return {
        "looks": (128 + 127 * kept / peaks).round().astype(np.uint8),
        "shared": shared,
        "weights": 1 / np.bincount(owners)[owners],
        "sides": _SPARE * sides + _SPARE_PX,
        "scores": _SPARE * scores / sensitivity,
        "contrasts": _SPARE * contrasts + _SPARE_GREY_LEVELS,
        "full_vote_likeness": _FULL_VOTE_LIKENESS,
        "vote_falloff": _VOTE_FALLOFF,
        "least_share": _LEAST_SHARE,
    }
