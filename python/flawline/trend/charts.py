"""Control charts of defect rates: single parts that stand out, and lasting shifts."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .chance import ALPHA, corrected_p, unit_ranks
from .history import History

_THREE_SIGMA = 0.00135


@dataclass(frozen=True)
class Shift:
    first_part: int
    rate_before: float
    rate_after: float
    p: float


@dataclass(frozen=True)
class Chart:
    """Rates are per megapixel inspected. The limits differ with each part's area."""

    category: str
    centre: float
    rates: list[float]
    warning_limits: list[float]  # passed by chance as rarely as 3σ
    action_limits: list[float]  # corrected for the number of parts and charts
    out_of_control: list[int]
    shift: Shift | None


def _limit(counts: np.ndarray, areas: np.ndarray, usual: np.ndarray, chance: float) -> np.ndarray:
    """The count that each part passes with this chance, if it is like the usual parts.

    Real counts spread more than Poisson's, so they are negative binomial. Mean and spread are
    taken at the high end of what the usual parts allow.
    """
    found, area = counts[usual], areas[usual]
    expected = max(found.sum(), 0.5) / area.sum() * area
    freedom = max(len(found) - 1, 1)
    spread = ((found - expected) ** 2 / expected).sum() / special.chdtri(freedom, 0.95)
    spread = max(spread, 1 + areas.max() / area.sum())
    mean = (found.sum() + 1 + np.sqrt(spread * found.sum())) / area.sum() * areas
    means, places = np.unique(mean, return_inverse=True)  # most parts have the same area
    return np.ceil(special.nbdtrik(1 - chance, means / (spread - 1), 1 / spread))[places]


def _usual_parts(counts: np.ndarray, areas: np.ndarray, chance: float) -> np.ndarray:
    """All but the highest few that the rest cannot explain: they would widen their own limit."""
    order = np.argsort(counts / areas, kind="stable")
    most = min(max(len(order) // 10, 1), 20) if len(order) >= 5 else 0
    for kept in range(len(order) - most, len(order)):
        lowest = order[kept]
        if counts[lowest] > _limit(counts, areas, order[:kept], chance)[lowest]:
            return order[:kept]
    return order


def _shifts(counts: np.ndarray, areas: np.ndarray) -> list[Shift | None]:
    """Where each category's ranks differ most before and after."""
    before = np.arange(1, len(counts), dtype=np.float32)[:, np.newaxis]
    if not (len(before) and counts.size):
        return [None] * counts.shape[1]
    weights = 1 / np.sqrt(before * (len(counts) - before))

    def gaps(ranks: np.ndarray) -> np.ndarray:
        return np.abs(ranks[:-1].cumsum(axis=0)) * weights

    ranks = unit_ranks(counts / areas[:, np.newaxis])
    chances = corrected_p(lambda rows: gaps(rows).max(axis=0), ranks).tolist()
    return [
        Shift(k, found[:k].sum() / areas[:k].sum(), found[k:].sum() / areas[k:].sum(), p)
        if p <= ALPHA
        else None
        for found, k, p in zip(
            counts.T, (gaps(ranks).argmax(axis=0) + 1).tolist(), chances, strict=True
        )
    ]


def control_charts(history: History) -> list[Chart]:
    table, areas, charts = history.counts, history.megapixels, []
    for name, counts, shift in zip(history.categories, table.T, _shifts(table, areas), strict=True):
        usual = _usual_parts(counts, areas, ALPHA / table.size)
        warning, action = (
            _limit(counts, areas, usual, chance)
            for chance in (_THREE_SIGMA, min(ALPHA / table.size, _THREE_SIGMA))
        )
        centre = counts[usual].sum() / areas[usual].sum()
        rates, warned, acted = ((values / areas).tolist() for values in (counts, warning, action))
        outside = np.flatnonzero(counts > action).tolist()
        charts.append(Chart(name, centre, rates, warned, acted, outside, shift))
    return charts
