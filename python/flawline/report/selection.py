"""What a report keeps when there is too much to show."""

from collections.abc import Sequence

import numpy as np

from .record import Record


def certainty(one: Record) -> float:
    """From 0 for a call that could have gone either way, to 1.

    Untaught specks get from 1 to 2, or thousands of faint ones would bury every other call.
    """
    if one.get("label") == "unknown":
        return 0
    if one.get("confidence") is not None:
        return one["confidence"]
    score = one["score"] or 0
    if one["area_px"] is None:  # a tile, whose score is the network's probability
        return score
    margin = 1 - (score if score < 1 else 1 / score)
    return margin + (one["kind"] == "speck")


def most_important(found: Sequence[Record], certainties: Sequence[float], most: int) -> list[int]:
    """Their indices, taken in turn from the least certain and from the worst.

    The worst are the rejected, then all but specks, and otherwise those that score highest.
    """
    keys = (
        [-(one["score"] or 0) for one in found],
        [one["kind"] == "speck" for one in found],
        [not one.get("rejected", True) for one in found],
    )
    in_turn = np.column_stack([np.argsort(certainties), np.lexsort(keys)])
    return list(dict.fromkeys(in_turn.ravel().tolist()))[:most]


def fair_shares(wants: Sequence[int], total: int) -> list[int]:
    """Each gets what it wants, up to a cap that keeps the sum within the total."""
    shares = [0] * len(wants)
    for served, index in enumerate(np.argsort(wants).tolist()):
        shares[index] = min(wants[index], total // (len(wants) - served))
        total -= shares[index]
    return shares
