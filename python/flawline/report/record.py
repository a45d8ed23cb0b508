"""A result as plain data, as result.schema.json describes it. Every report is made from this."""

from collections import Counter
from dataclasses import fields
from operator import attrgetter
from typing import Any

import numpy as np

from ..errors import printable
from ..network.stored import is_clean
from ..result import Defect, Result
from ..tiles import CATEGORIES, Tile, Tiles

Record = dict[str, Any]
FORMAT, SCHEMA_VERSION = "flawline result", 1
# Those that are a number, or a number or None.
NUMBERS = [field.name for field in fields(Defect) if field.type in (float, float | None)]
TRAITS = ("shape", "rejected", "cell", "label", "zone")  # results of the first release lack these
REVIEW = "tile to review"


def _defect_records(defects: list[Defect]) -> list[Record]:
    if not defects:
        return []
    numbers = np.array(list(map(attrgetter(*NUMBERS), defects)), float).round(3)
    rows = np.where(np.isnan(numbers), None, numbers).tolist()  # type: ignore[call-overload]
    keys, traits = ("kind", "box", *NUMBERS, *TRAITS), attrgetter(*TRAITS)
    return [
        dict(
            zip(keys, (d.kind, d.box, *row, *traits(d)), strict=True),
            path=d.path and np.round(d.path, 3).tolist(),
        )
        for d, row in zip(defects, rows, strict=True)
    ]


def _tile_record(tile: Tile, failing: tuple[str, ...]) -> Record:
    record = {name: getattr(tile, name) for name in Tile.__slots__}
    record["failing"] = [name for name in tile.categories if name in failing]
    return record | {"probabilities": {k: round(p, 6) for k, p in tile.probabilities.items()}}


def _violation_records(result: Result) -> list[Record]:
    indices = {id(one): k for k, one in enumerate(result.defects)} if result.violations else {}
    return [
        vars(violation) | {"defects": [indices[id(one)] for one in violation.defects]}
        for violation in result.violations
    ]


def to_record(result: Result, image: str) -> Record:
    tiles = result.tiles if isinstance(result.tiles, Tiles) else Tiles(0, 0, {}, ())
    return {
        "format": FORMAT,
        "schema_version": SCHEMA_VERSION,
        "image": printable(image),
        "verdict": result.verdict,
        "reason": result.reason,
        "width": result.width,
        "height": result.height,
        "coverage": result.coverage,
        "inspected_px": result.inspected_px,
        "pixel_size_um": result.pixel_size_um,
        "defects": _defect_records(result.defects),
        "tiles": [_tile_record(tile, tiles.failing) for tile in tiles.noted()],
        "grade": result.grade,
        "violations": _violation_records(result),
    } | ({"evidence": result._evidence} if result._evidence else {})


def broken_rules(record: Record) -> dict[int, list[str]]:
    """By the index of each defect that breaks any."""
    rules: dict[int, list[str]] = {}
    for violation in record.get("violations", ()):
        for index in violation["defects"]:
            if violation["rule"] not in (names := rules.setdefault(index, [])):
                names.append(violation["rule"])
    return rules


def failing_classes(tile: Record) -> list[str]:
    """The network's that fail the part. The first release went by their names alone."""
    if "failing" in tile:
        return tile["failing"]
    return [name for name in tile["categories"] if name not in CATEGORIES and not is_clean(name)]


def class_of(call: Record) -> str:
    """What it is counted as: its taught label, or else its kind."""
    return call.get("label") or call["kind"]


def calls(record: Record) -> list[Record]:
    """The defects, then the tiles that only the network objects to, in the same form.

    Without those, a part that failed on a class of the user's own would look clean.
    """
    flagged = []
    for tile in record["tiles"]:
        for kind in failing_classes(tile) or [REVIEW] * tile["review"]:
            x0, y0, x1, y1 = tile["box"]
            known = {
                "x": (x0 + x1) / 2,
                "y": (y0 + y1) / 2,
                "score": tile["probabilities"].get(kind),
            }
            flagged.append({"kind": kind, "box": tile["box"]} | dict.fromkeys(NUMBERS) | known)
    return record["defects"] + flagged


def tile_categories(tile: Record) -> list[str]:
    """The paper's categories as measured, and the user's own as the network judged."""
    measured = [name for name in tile["measured"] if not is_clean(name)]
    return measured + failing_classes(tile)


def category_counts(record: Record) -> dict[str, int]:
    """Defects by label or kind, and tiles by category."""
    kinds = Counter(map(class_of, record["defects"]))
    tiles = Counter(f"tiles: {name}" for tile in record["tiles"] for name in tile_categories(tile))
    return kinds | tiles
