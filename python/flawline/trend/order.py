"""The order in which the parts were made. A wrong one hides a shift, so it is never guessed."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..report.stored import natural_key
from .history import Part
from .times import Times

# Cameras that save at once swap neighbours. A shift's start is less certain than this anyway.
_SLACK_PLACES = 2
_CHOICES = "--order time or --order name"


def by_name(part: Part) -> tuple[list[Any], str]:
    return natural_key(str(part.path)), part.time


def _by_table(parts: Sequence[Part], orders: list[list[int]], times: Times) -> list[list[int]]:
    """The orders that the table bears out. With none, the orders only settle its ties."""
    borne_out = [
        order
        for order in orders
        for reading in times.readings
        if all(a <= b for a, b in pairwise(reading[k] for k in order if k in reading))
    ]
    if borne_out:
        return borne_out
    if untimed := [part for k, part in enumerate(parts) if k not in times.readings[0]]:
        raise ValueError(
            f"the table's {times.name} gives another order than the files, and has no time for "
            f"{untimed[0].image}: add one for each part, or give {_CHOICES} alone"
        )
    return [sorted(order, key=one.__getitem__) for order in orders for one in times.readings]


def in_order(parts: Sequence[Part], order: str | None, times: Times | None) -> list[int]:
    """The parts' indices. They come sorted `by_name`."""
    names = list(range(len(parts)))
    known = {"time": sorted(names, key=lambda k: parts[k].time), "name": names}
    orders = [known[order]] if order else list(known.values())
    if times:
        orders = _by_table(parts, orders, times)
    moves = np.ptp(np.argsort(orders, axis=1), axis=0)
    if moves.max() <= _SLACK_PLACES:
        return orders[0]
    doubtful = parts[moves.argmax()].image
    if times and len(times.readings) > 1:
        raise ValueError(
            f"the dates in {times.name} can be read with the day or the month first, which moves "
            f"{doubtful}: write them as 2026-03-25 14:30, or give {_CHOICES} alone"
        )
    raise ValueError(
        f"the images' file times and names give different orders, as for {doubtful}; copying "
        f"changes the times. Give {_CHOICES}, or a time for each part in --parameters"
    )
