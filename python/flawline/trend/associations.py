"""Ranks process parameters by how they go with each category's rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from .chance import ALPHA, corrected_p, unit_ranks
from .history import History
from .parameters import FEWEST_PARTS, Parameters

_LEAST_MEMORY = 1.5  # parts per observation; independent parts can seem to have this many


@dataclass(frozen=True)
class Association:
    category: str
    parameter: str
    form: str  # "value", "distance from its median", or "is <name>"
    rho: float  # Spearman's
    interval: tuple[float, float]  # 95%, for this pair alone
    parts: int
    p: float  # corrected for all that were tried
    significant: bool
    # Both change so slowly that chance could have lined them up, as it does any two drifts.
    only_in_time: bool = False


def _forms(parameters: Parameters) -> Iterator[tuple[str, str, np.ndarray]]:
    for name, values in parameters.numbers.items():
        yield name, "value", values
        # A process can leave its window on either side.
        if len(np.unique(values[np.isfinite(values)])) > 2:
            distance = np.abs(values - np.nanmedian(values))
            yield name, "distance from its median", np.round(distance / np.nanmax(distance), 9)
    for name, cells in parameters.names.items():
        for one in sorted(set(cells) - {""}):
            yield name, f"is {one}", np.where(np.equal(cells, ""), np.nan, np.equal(cells, one))


def _is_testable(values: np.ndarray) -> bool:
    known = values[np.isfinite(values)]
    return len(known) >= FEWEST_PARTS and known.min() < known.max()


def _interval(rho: float, parts: int) -> tuple[float, float]:
    """With Bonett and Wright's variance for a rank correlation."""
    middle = np.arctanh(np.clip(rho, -0.999999, 0.999999))
    reach = 1.96 * np.sqrt((1 + rho**2 / 2) / (parts - 3))
    return float(np.tanh(middle - reach)), float(np.tanh(middle + reach))


def _parts_per_observation(cause: np.ndarray, effect: np.ndarray) -> float:
    """Bartlett's factor, for unit ranks in the order of time. It is 1 if either has no memory."""
    count = len(cause)
    spectra = np.abs(np.fft.rfft([cause, effect], 2 * count)) ** 2
    memories = np.fft.irfft(spectra)[:, 1 : count // 4 + 1]  # longer lags are mostly noise
    return float(1 + 2 * memories.prod(axis=0).sum())


def _is_only_in_time(one: Association, cause: np.ndarray, effect: np.ndarray, tests: int) -> bool:
    factor = _parts_per_observation(cause, effect)
    if factor < _LEAST_MEMORY:
        return False
    return bool(2 * tests * special.ndtr(-abs(one.rho) * np.sqrt(one.parts / factor)) > ALPHA)


def associations(
    history: History, parameters: Parameters, order: Sequence[int] | None = None
) -> list[Association]:
    """One for each category and parameter, in its strongest form; the strongest first.

    `order` has the indices of the history's parts in the order of time, if that is another.
    """
    forms = [form for form in _forms(parameters) if _is_testable(form[2])]
    rates = (history.counts / history.megapixels[:, np.newaxis])[parameters.parts]
    if not forms and not parameters.times:
        raise ValueError("no process parameter varies from part to part")
    if not (forms and rates.size):
        return []
    causes, effects = unit_ranks(np.column_stack([form[2] for form in forms])), unit_ranks(rates)
    chances = corrected_p(lambda rows: np.abs(causes.T @ rows), effects)
    strengths, categories = causes.T @ effects, history.categories
    best: dict[tuple[str, str], tuple[float, Association]] = {}
    in_time = slice(None) if order is None else np.argsort(np.argsort(order)[parameters.parts])
    for (name, form, values), cause, row, ps in zip(
        forms, causes[in_time].T, strengths, chances, strict=True
    ):
        known = np.isfinite(values)
        count = int(known.sum())
        rhos = unit_ranks(values[known, np.newaxis])[:, 0] @ unit_ranks(rates[known])
        for category, effect, strength, rho, p in zip(
            categories, effects[in_time].T, row, rhos.tolist(), ps.tolist(), strict=True
        ):
            # Of two names, give the one with more defects.
            merit = abs(strength) + 1e-5 * (strength > 0) + 2e-5 * (form == "value")
            if merit > best.get((category, name), (-1,))[0]:
                one = Association(
                    category, name, form, rho, _interval(rho, count), count, p, p <= ALPHA
                )
                if one.significant and _is_only_in_time(one, cause, effect, strengths.size):
                    one = replace(one, only_in_time=True)
                best[category, name] = merit, one
    return [one for _, one in sorted(best.values(), key=lambda pair: -pair[0])]
