"""Places where defects recur from part to part, as from a dirty lens, a chuck or a roller."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from .chance import ALPHA
from .history import History

_WHOLE = 2.0**31
_CELLS = ((32, 32), (128, 128), (32, _WHOLE))  # in pixels; the last runs down a whole scan
_SHIFTS = tuple(product((0, 0.5), repeat=2))
_FEWEST_PARTS, _MOST_PLACES = 3, 50


@dataclass(frozen=True)
class Recurrence:
    kind: str
    x: float
    y: float | None  # None for a column, anywhere along it
    parts: list[int]
    expected_parts: float
    p: float


def _of_kind(history: History, kind: str, kinds: int) -> list[Recurrence]:
    each = [part.positions.get(kind, np.empty((0, 2), np.float32)) for part in history.parts]
    counts, sizes = np.array(list(map(len, each))), np.array([p.size for p in history.parts])
    points, owners = np.vstack(each), np.repeat(np.arange(len(each)), counts)
    shown = np.minimum(history.megapixels * 1e6 / sizes.prod(axis=1), 1)  # masks crowd the rest
    candidates = []
    for cell in map(np.array, _CELLS):
        shares = np.minimum(cell / sizes, 1).prod(axis=1) / shown
        hits = 1 - (1 - np.minimum(shares, 1)) ** counts
        grid = (sizes.max(axis=0) / cell).astype(int) + 2
        tests = grid.prod() * len(_SHIFTS) * len(_CELLS) * kinds
        # A binomial with their mean chance has a heavier tail than the parts' own chances give.
        possible = np.count_nonzero(counts)
        fewer = np.minimum(np.arange(len(each) + 1) - 1, possible)
        chances = tests * special.bdtrc(fewer, possible, min(hits.sum() / possible, 1))
        chances[:_FEWEST_PARTS] = 1
        for shift in _SHIFTS if cell[1] < _WHOLE else _SHIFTS[::2]:
            column, row = (points / cell + shift).astype(np.int64).T
            visits = np.sort((row * grid[0] + column) * len(each) + owners)
            places = visits[np.diff(visits, prepend=-1) > 0] // len(each)
            places, seen = np.unique(places, return_counts=True)
            for k in np.argsort(-seen)[:_MOST_PLACES]:
                if chances[seen[k]] <= ALPHA:
                    middle = (np.divmod(places[k], grid[0])[::-1] - np.array(shift) + 0.5) * cell
                    candidates.append((chances[seen[k]], middle, cell, chances, hits.sum()))

    found: list[Recurrence] = []
    # The strongest place claims its defects, so that the other grids do not report it again.
    for _, middle, cell, chances, expected in sorted(candidates, key=lambda one: one[0]):
        away = (np.abs(points - middle) / cell).max(axis=1)
        inside = away <= 0.5
        parts = np.unique(owners[inside]).tolist()
        if chances[len(parts)] <= ALPHA and len(found) < _MOST_PLACES:
            x, y = np.median(points[inside], axis=0).tolist()
            y = y if cell[1] < _WHOLE else None
            found.append(Recurrence(kind, x, y, parts, expected, chances[len(parts)]))
            points, owners = points[away > 1], owners[away > 1]
    return found


def recurring_positions(history: History) -> list[Recurrence]:
    kinds = sorted({kind for part in history.parts for kind in part.positions})
    found = [place for kind in kinds for place in _of_kind(history, kind, len(kinds))]
    return sorted(found, key=lambda place: place.p)
