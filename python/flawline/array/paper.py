"""Learns the paper's method: a QK-SVDD on the 30 × 30 cells of each pixel region."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .. import _core
from ..fields import Fields, nested
from ..svdd.calibration import FOLDS, fold_spheres, without
from ..svdd.sphere import Options, SphereFitter
from ..svdd.width import neighbour_gamma
from ..tails import gross, unit_threshold
from .pattern import lacks_pattern
from .training_set import TrainingSet

MAX_CELLS = 3000  # for each region
MIN_CELLS = 8
MIN_REGION_PX = 24
DRIFT_DIRECTIONS = 8
MIN_DRIFT_KEPT = 0.05
NU = 0.1
_WHOLE = 0.9
# A pixel may stray this many times as far as nearly all good ones, and by this share of the light.
_RANGE_TIMES, _USUAL_SHARE, _PLAIN_SHARE = 2.5, 0.99, 0.25


class _Cells(NamedTuple):
    pixels: np.ndarray
    whole: np.ndarray
    folds: np.ndarray
    per_section: float


def _region_count(profile: np.ndarray) -> int:
    """Into how many like parts the projection of one period falls."""
    lines = profile - ndimage.gaussian_filter1d(profile, len(profile) / 8, mode="wrap")
    for count in range(min(6, len(profile) // MIN_REGION_PX), 1, -1):
        shifted = ndimage.shift(lines, len(lines) / count, order=1, mode="grid-wrap")
        if lines @ shifted > 0.6 * (lines @ lines):
            return count
    return 1


def _cut(training: TrainingSet, channel: int, layout: Fields) -> list[_Cells]:
    """A bounded sample of each region's cells. Folds are whole images, or else lines of cells."""
    cutter = _core.CellCutter(layout, training.lattice)
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(training))[:MAX_CELLS]
    quota = -(-MAX_CELLS // len(chosen))
    images = []
    for turn, position in enumerate(chosen):
        regions = []
        for pixels, shown, columns, rows in cutter.cut(training.registered(position, channel)):
            folds = np.full(len(shown), turn % FOLDS)
            if len(training) < FOLDS and len(shown):
                along = columns if len(np.unique(columns)) >= len(np.unique(rows)) else rows
                folds = (along - along.min()) % FOLDS
            seen = np.flatnonzero(shown > 0)
            kept = rng.permutation(seen)[:quota]
            regions.append((pixels[kept], shown[kept] > _WHOLE, folds[kept], [len(seen)]))
        images.append(regions)
    merged = (
        [np.concatenate(part) for part in zip(*region, strict=True)]
        for region in zip(*images, strict=True)
    )
    return [
        _patterned(_Cells(pixels, whole, folds, counts.mean()))
        for pixels, whole, folds, counts in merged
    ]


def _patterned(cells: _Cells) -> _Cells:
    if cells.whole.sum() < MIN_CELLS:
        raise ValueError(
            f"the images show only {cells.whole.sum()} whole periods, but {MIN_CELLS} are needed"
        )
    mean = cells.pixels[cells.whole].mean(axis=0)
    likeness = cells.pixels @ (mean - mean.mean())
    kept = ~lacks_pattern(likeness, likeness[cells.whole])
    return _Cells(cells.pixels[kept], cells.whole[kept], cells.folds[kept], cells.per_section)


def _drift(cells: _Cells) -> Fields:
    """The main directions in which good cells vary, with ridges that even out their spreads."""
    whole = cells.pixels[cells.whole]
    sample = whole[:: -(-len(whole) // 400)].astype(np.float32)
    count = min(DRIFT_DIRECTIONS, len(sample) // 12)
    for _ in range(2):
        loads, spreads, directions = np.linalg.svd(
            sample - sample.mean(axis=0), full_matrices=False
        )
        # A direction that one cell makes by itself is a defect, and not drift.
        sample = sample[(loads[:, :count] ** 2).max(axis=1, initial=0) < 0.5]
    padded, ridge = (
        np.zeros((whole.shape[1], DRIFT_DIRECTIONS), np.float32),
        np.ones(DRIFT_DIRECTIONS),
    )
    padded[:, :count] = directions[:count].T
    kept = np.clip(spreads[count] / (spreads[:count] + 1e-6), MIN_DRIFT_KEPT, 0.99)
    ridge[:count] = kept / (1 - kept)
    return {"drift_directions": padded, "drift_ridge": ridge}


def _learn_region(cells: _Cells, cell_rate: float) -> Fields:
    rows, options = cells.pixels, Options()
    fitter = SphereFitter(rows, neighbour_gamma(rows[cells.whole], options), options)
    upper = np.full(len(rows), 1 / (NU * len(rows)))
    defective = np.zeros(len(rows), bool)
    for _ in range(2):
        margins = np.zeros(len(rows))
        for fold, sphere in fold_spheres(fitter, without(upper, defective), cells.folds):
            margins[cells.folds == fold] = sphere.margins(rows[cells.folds == fold])
        defective = gross(margins)
        if not defective.any():
            break
    margins = margins[~defective]
    typical = float(np.median(margins))
    limit = unit_threshold(margins, cell_rate, least_margin=0.5, stray=3)
    fields = fitter.fit(without(upper, defective)).fields
    surface = fields["threshold"]
    return fields | {"threshold": surface - limit, "typical_score": surface - typical}


def _learn_ranges(cells: _Cells) -> Fields:
    """What each pixel of a cell may be. Only a plain mark lies beyond it."""
    middles = np.median(cells.pixels, axis=0).astype(np.float32)
    usual = np.quantile(np.abs(cells.pixels - middles), _USUAL_SHARE, axis=0, method="lower")
    return {
        "middles": middles,
        "reaches": np.maximum(_RANGE_TIMES * usual, max(_PLAIN_SHARE * middles.mean(), 1)),
    }


def _learn_channel(training: TrainingSet, channel: int, section_rate: float) -> Fields:
    layout: Fields = {
        "pattern": training.pattern_of(channel),
        "regions_across": _region_count(training.pattern.mean(axis=0)),
        "regions_down": _region_count(training.pattern.mean(axis=1)),
        "white_level": 255 if training.images.bits == 8 else 1.25 * training.brightest,
    }
    # The first cut shows how cells drift, and the second takes that back.
    for index, cells in enumerate(_cut(training, channel, layout)):
        layout |= nested(f"region{index}", _drift(cells))
    regions = _cut(training, channel, layout)
    cell_rate = section_rate / sum(cells.per_section for cells in regions)
    for index, cells in enumerate(regions):
        layout |= nested(f"region{index}", _learn_region(cells, cell_rate) | _learn_ranges(cells))
    return layout


def learn_paper(training: TrainingSet, recipe: Fields) -> Fields:
    """What `recipe` lacks. A cell over its detector's threshold is a defect, and nothing else."""
    channels = training.images.channels
    rate = recipe["false_alarm_rate"] * len(training.image_indices) / len(training) / channels
    fields = nested("thresholds", {"spot": 1, "extent": 1, "area": 1e12})
    for channel in range(channels):
        fields |= nested(f"channel{channel}", _learn_channel(training, channel, rate))
    return fields
