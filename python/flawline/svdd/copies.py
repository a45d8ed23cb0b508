"""Finds rows that repeat one another, exactly or nearly, so that they are held out together.

A row and its copies are a family. Near-copies show as a gap in a row's sorted distances: a few
rows lie close, and the next is much farther. Among independent rows in m dimensions,
j · log(d[j + 1] / d[j]) is exponential with mean 1 / m at every rank j, which says how wide a gap
chance can make.
"""

import warnings

import numpy as np
from scipy.sparse import coo_array, csgraph

from .neighbours import Neighbours, sample

# How many neighbours are searched for a gap. The fewest still give the dimension.
MIN_RANKS, MAX_RANKS = 16, 64
MIN_GAP = 1.5  # a ratio of distances; the √2 between neighbours on a grid is no gap
# Gaps in units of their mean by chance, which makes the first in 1 of 150 cases, and the second in
# 1 of 20. The first shows that there are copies, and the second then links them.
SURE_GAP, LIKELY_GAP = 5, 3
PROBES = 64
# With copies for a smaller share of the rows, the false-alarm rate is off by under a fifth.
MIN_COPIED_SHARE = 0.15
# With this many rows in a cluster, hardly any cluster is still unseen.
MIN_CLUSTER_ROWS = 8
# The variance of Poisson counts over their mean is 1, and nearly always within these for 30 counts.
LEAST_DISPERSION, MOST_DISPERSION = 0.4, 1.7
CELL_ROWS = 1000  # a search stays among about this many rows, so that its cost is nearly linear
CELL_ROUNDS = 2  # a family that one partition into cells splits is joined by the next


def _gap_ranks(squared: np.ndarray, least: float) -> tuple[np.ndarray, float]:
    """How many neighbours of each row lie before its widest gap, or 0 if it has no gap; and the
    share of rows that chance alone gives one, which is a tenth where there is only one feature."""
    gaps = np.diff(np.log(np.maximum(squared[:, 1:], np.finfo(float).tiny)), axis=1) / 2
    ranks = np.arange(1, gaps.shape[1] + 1)
    surprise = gaps * ranks
    chance = np.median(surprise[:, gaps.shape[1] // 2 :].mean(axis=1))
    gaps[(gaps < np.log(MIN_GAP)) | (surprise < least * chance)] = 0
    needed = np.maximum(least, np.log(MIN_GAP) * ranks / chance) if chance > 0 else np.inf
    return np.where(gaps.any(axis=1), gaps.argmax(axis=1) + 1, 0), float(np.exp(-needed).sum())


def _cells(neighbours: Neighbours, rows: np.ndarray) -> list[np.ndarray]:
    """Sets of nearby rows. Each round cuts all rows up around other random centres."""
    if len(rows) <= 2 * CELL_ROUNDS * CELL_ROWS:
        return [rows]
    rng, cells = np.random.default_rng(0), []
    for _ in range(CELL_ROUNDS):
        centres = rng.choice(rows, len(rows) // CELL_ROWS, replace=False)
        owners = neighbours.nearest(rows, centres, 1)[1][:, 0]
        order = np.argsort(owners)
        cells += np.split(rows[order], np.flatnonzero(np.diff(owners[order])) + 1)
    return cells


def _near_families(neighbours: Neighbours, distinct: np.ndarray) -> np.ndarray | None:
    """A label for each of the distinct rows, or None if too few have near-copies."""
    if len(distinct) <= MIN_RANKS:
        return None
    count = int(np.clip(1.5 * len(distinct) ** 0.5, MIN_RANKS, MAX_RANKS)) + 1
    probes = distinct[sample(len(distinct), PROBES)]
    ranks, by_chance = _gap_ranks(neighbours.nearest(probes, distinct, count)[0], SURE_GAP)
    if (ranks > 0).mean() < MIN_COPIED_SHARE + by_chance:
        return None
    count = min(count, max(MIN_RANKS, 2 * ranks.max()) + 1)
    links = [np.stack([distinct, distinct])]
    for cell in _cells(neighbours, distinct):
        if len(cell) > MIN_RANKS:
            squared, found = neighbours.nearest(cell, cell, count)
            ranks = _gap_ranks(squared, LIKELY_GAP)[0]
            row, rank = np.nonzero(np.arange(found.shape[1]) <= ranks[:, np.newaxis])
            links.append(np.stack([cell[row], found[row, rank]]))
    ends, size = np.hstack(links), len(neighbours.rows)
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(size, size))
    return csgraph.connected_components(graph, directed=False)[1][distinct]


def _modes(labels: np.ndarray, rate: float) -> np.ndarray:
    """Marks the rows of families that are modes of the data, which fresh rows will join again.

    A mode has more rows than there could be families of its size, or else it holds more than the
    false-alarm rate and is at least twice the size of the usual row's family.
    """
    sizes = np.bincount(labels)[labels]
    crowded = sizes**2 > len(labels)
    usual = np.median(np.where(crowded, 1, sizes))
    return crowded | ((sizes >= rate * len(labels)) & (sizes >= 2 * usual))


def _drawn_from_clusters(labels: np.ndarray) -> bool:
    """Whether the families look like tight clusters that independent rows fell into.

    Those come in mixed order, and their sizes vary as Poisson counts do. Copies mostly follow one
    another, or are made a set number of times, or far more often for some rows than for others.
    """
    sizes = np.unique(labels, return_counts=True)[1]
    sizes = sizes[sizes > 1]  # a row at the fringe of its cluster may be linked to none
    return bool(
        sizes.sum() > len(labels) / 2
        and sizes.mean() >= MIN_CLUSTER_ROWS
        and (np.diff(labels) == 0).mean() < 1 / 2
        and np.bincount(sizes).max() < len(sizes) / 2
        and LEAST_DISPERSION < sizes.var() / sizes.mean() < MOST_DISPERSION
    )


def find_families(neighbours: Neighbours, rate: float) -> np.ndarray:
    """A label for each row, which its copies share."""
    count = len(neighbours.rows)
    hashes = np.fromiter(map(hash, map(np.ndarray.tobytes, neighbours.rows)), np.int64, count)
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    # Labels come from positions, because hashes differ from one process to the next.
    distinct, equal = np.unique(first[inverse], return_inverse=True)
    families = np.where(_modes(equal, rate), count + np.arange(count), equal)
    near = _near_families(neighbours, distinct)
    if near is None or (modes := _modes(near[equal], rate)).all():
        return families
    if _drawn_from_clusters(near):
        warnings.warn(
            "the samples fall into small, tight clusters, and whatever lies between those will be "
            "rejected; if each is one sample and its copies, say so with `groups`",
            stacklevel=5,  # the caller of fit
        )
        return families
    return np.where(modes, families, 2 * count + near[equal])


def one_of_each(families: np.ndarray) -> np.ndarray:
    """A random row of each family, in the order of the rows."""
    order = np.random.default_rng(0).permutation(len(families))
    return np.sort(order[np.unique(families[order], return_index=True)[1]])
