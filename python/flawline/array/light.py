"""Learns the light on one channel: its shape across the frame, and how far it may drift."""

import warnings
from collections.abc import Callable

import numpy as np

from .. import _core
from ..fields import Fields
from .pattern import lacks_pattern
from .training_set import Registered

# Beyond these, and beyond what the images show, a change is drift and bars a pass.
USUAL_GAINS = USUAL_SHARPNESSES = (0.7, 1.4)
_RANGE_MARGIN = 1.1
# The softest part of a frame keeps this share of the sharpest's sharpness; or, if the images are
# less even than that, the second share of what they show.
_EVEN_FOCUS, _FOCUS_MARGIN = 0.5, 0.7
# As shares of the light. Each term of its quartic may vary this much, even if the images do not:
# a lamp that moves tilts and bends the light, but only mura needs the higher terms.
_LEAST_SPREADS = np.repeat([0.005, 0.003, 0.0005, 0.0005, 0.002], [2, 3, 4, 5, 4])
_FREE_SPREAD = 0.4
# Where no mask leaves the light open, the terms' errors mostly cancel each other, and this share
# of them counts. With all of it, the light would take in mura.
_UNMASKED_ERROR = 0.15
_LEAST_SCATTER = 0.004
_PATTERN_SECTIONS, _PATTERN_BLOCKS = 12, 300
_TO_DEVIATION = 1.48  # from a median distance


def _usual_block(layout: _core.BlockLayout, sections: list[Registered]) -> np.ndarray:
    """The median of the blocks that show the pattern, each scaled to the usual brightness."""
    rng, parts = np.random.default_rng(0), []
    for section in sections:
        blocks = layout.sample(section, None, False)[0].reshape(-1, layout.rows * layout.columns)
        # The most complete first.
        order = np.argsort(np.isnan(blocks).mean(axis=1) + 0.1 * rng.random(len(blocks)))
        parts.append(blocks[order[: _PATTERN_BLOCKS // len(sections)]])
    blocks = np.concatenate(parts)
    blocks = blocks[np.isfinite(blocks).any(axis=1)]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        mean = np.nanmean(blocks, axis=0)
        if not np.isfinite(mean).all():
            raise ValueError("some part of the pattern is hidden in every period of the images")
        likeness = np.nanmean((blocks - np.nanmean(blocks, 1)[:, None]) * (mean - mean.mean()), 1)
        blocks = blocks[~lacks_pattern(likeness, likeness)]
        gains = np.nansum(blocks, axis=1) / np.maximum(np.isfinite(blocks) @ mean, 1e-3)
        scaled = blocks * (np.median(gains) / np.maximum(gains, 1e-3))[:, None]
        usual = np.nanmedian(scaled, axis=0)
    return np.where(np.isfinite(usual), usual, mean).astype(np.float32)


def _range(values: np.ndarray, usual: tuple[float, float]) -> np.ndarray:
    low, high = np.quantile(values, [0.02, 0.98])
    return np.array([min(usual[0], low / _RANGE_MARGIN), max(usual[1], high * _RANGE_MARGIN)])


def learn_light(
    layout: _core.BlockLayout, section_at: Callable[[int], Registered], positions: list[int]
) -> Fields:
    fields: Fields = {
        "pattern": _usual_block(layout, list(map(section_at, positions[:_PATTERN_SECTIONS])))[None],
        "frame": np.zeros(2),
        "shape": np.zeros(_core.SHAPE_TERMS),
        "spreads": np.full(_core.SHAPE_TERMS, _FREE_SPREAD),
        "scatter": _LEAST_SCATTER,
        "gains": np.array([0, 1e6]),
        "sharpnesses": np.array([-1e6, 1e6]),
    }
    free = _core.LightModel(fields, layout)
    fits = [layout.fit_light(section_at(position), free) for position in positions]
    seen = {name: np.array([fit[name] for fit in fits]) for name in fits[0]}
    shape = np.median(seen["shape"], axis=0)
    spreads = _TO_DEVIATION * np.median(np.abs(seen["shape"] - shape), axis=0)
    errors = np.median(seen["errors"], axis=0) / np.sqrt(len(fits))
    if all(section_at(position).ignore is None for position in positions):
        errors *= _UNMASKED_ERROR
    uneven = float(np.quantile(seen["even_focus"], 0.02))
    return fields | {
        "frame": np.quantile(seen["frame"], 0.5, axis=0, method="lower"),
        "shape": shape,
        "spreads": np.hypot(np.hypot(spreads, errors), _LEAST_SPREADS).clip(0, 1),
        "scatter": max(float(np.median(seen["scatter"])), _LEAST_SCATTER),
        "wide_scatter": float(np.quantile(seen["wide_scatter"], 0.75, method="lower")),
        "gains": _range(seen["gain"], USUAL_GAINS),
        "sharpnesses": _range(seen["sharpness"], USUAL_SHARPNESSES),
        "even_focus": min(_EVEN_FOCUS, uneven - (1 - _FOCUS_MARGIN) * abs(uneven)),
    }
