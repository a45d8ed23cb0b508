"""Sets the detector's thresholds from what it finds on good images that the model has not seen.

Each kind of evidence gets an equal share of the false alarms. Its tail is an exponential, fitted
so that a few unmarked defects hardly move it. What lies beyond that tail is a defect by this
measure, and is set aside.
"""

from typing import NamedTuple

import numpy as np

from .. import _core
from ..fields import Fields, nested
from .training_set import TrainingSet

# A typical block's highest response is 1. Regions reach a little lower, to take in faint flanks.
# A line goes on across the pattern's dark parts, where it cannot show.
REGIONS = {"extent": 0.85, "area_cap": 1.6, "hint": 0.1, "line_gap_px": 64}


class _Tail(NamedTuple):
    probe: float  # low enough to list all that could matter
    least: float  # the threshold for images that show too little to fit
    # Sums over a region or a line have a longer tail than their bulk suggests.
    stretch: float
    noise_step: float  # the most by which noise alone moves the threshold to halve its alarms


_TAILS = {
    "spot": _Tail(REGIONS["extent"], 1.5, 1.4, 0.46),  # its step is in deviations
    "line": _Tail(8, 64, 2, 10),
    "area": _Tail(1, 200, 5, 10),
}
_ASLANT = -1
_LEAST_FOR_FIT = 8
_LEAST_SHOWN_SPOT = 1.25  # white noise reaches this in one image of about thirty
_MOST_USUAL_AREA = 260  # pixels; more would excuse a faint scratch of 30 px
_MOST_SPOT_STEP = 1.4  # deviations. Where the tail is longer, the images are dirty and not noisy.


class Candidates(NamedTuple):
    sections: np.ndarray
    boxes: np.ndarray
    evidence: np.ndarray  # a column for each of _TAILS
    axes: np.ndarray  # 0 along x, 1 along y, or _ASLANT


def survey(fields: Fields, training: TrainingSet, positions: list[int]) -> Candidates:
    probes = {name: tail.probe for name, tail in _TAILS.items()}
    # Those inside others would be counted twice.
    inspector = _core.Inspector(
        fields | nested("thresholds", probes | {"nested_least": 1e6, "hint": 1})
    )
    found = [
        _core.Scan(inspector, image.shape[1], None).survey(image, ignore)
        for image, ignore in map(training.frame, positions)
    ]
    rows = np.concatenate(found)
    sections = np.repeat(positions, list(map(len, found)))
    evidence = rows[:, 4:7] * list(probes.values())
    return Candidates(sections, rows[:, :4].astype(int), evidence, rows[:, 7].astype(int))


def _threshold(
    values: np.ndarray, tail: _Tail, alarms: float, repeats: int, most_step: float = np.inf
) -> float:
    values = values[values > 0]
    if len(values) < _LEAST_FOR_FIT:
        return tail.least
    start, upper = np.quantile(values, [0.5, 0.75])
    step = min(tail.stretch * (upper - start), most_step)  # halves the number of alarms
    seen = max(np.log2(len(values) / repeats / 2 / max(alarms, 1)), 1)
    # Past what the images show, only noise is extrapolated: dust would soon excuse any defect.
    unseen = max(-np.log2(alarms), 0)
    return max(float(start + step * seen + min(step, tail.noise_step) * unseen), tail.least)


def _usual_area(areas: np.ndarray, images: float) -> float:
    """What every other image has is ordinary dirt, if it is small."""
    rank = int(images / 2)
    if images < _LEAST_FOR_FIT or rank >= len(areas):
        return 0
    return min(float(np.sort(areas)[::-1][rank]), _MOST_USUAL_AREA)


def calibrate(
    candidates: Candidates, rate: float, images: float, repeats: int, unit: float
) -> tuple[Fields, np.ndarray]:
    """The fields that would fail this share of these images, and each candidate's score.

    Each image was surveyed `repeats` times. A response of 1 is `unit` deviations.
    """
    spots, lines, areas = candidates.evidence.T
    alarms = rate * images / len(_TAILS)
    spot_tail = _TAILS["spot"]._replace(noise_step=_TAILS["spot"].noise_step / unit)
    spot = _threshold(spots, spot_tail, alarms, repeats, _MOST_SPOT_STEP / unit)
    area = max(_threshold(areas, _TAILS["area"], alarms, repeats), _usual_area(areas, images))
    # The pattern's own edges leave traces along the axes, which must not hide a slanted scratch.
    axes = (0, 1, _ASLANT)
    by_axis = np.array(
        [
            _threshold(lines[candidates.axes == axis], _TAILS["line"], alarms / len(axes), repeats)
            for axis in axes
        ]
    )
    by_axis = by_axis.clip(line := float(by_axis[_ASLANT]))
    others = np.maximum(lines / by_axis[candidates.axes], areas / area)
    # Where the images are enough to show the rate, spots get the alarms that the others left.
    if 0 < (left := int(rate * images) - np.count_nonzero(others > 1)) <= len(spots):
        spot = min(spot, max(float(np.sort(spots)[-left]), _LEAST_SHOWN_SPOT))
    # Inside an area a spot has to be as plain as outside one.
    thresholds = {"spot": spot, "line": line, "area": area, "nested_least": spot * unit}
    scores = np.maximum(spots / spot, others)
    return nested("thresholds", thresholds) | {"axis_lines": by_axis[:2] / line}, scores
