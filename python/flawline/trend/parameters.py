"""Reads a table of process parameters, with a row for each part."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..io.labels import IMAGE_COLUMN
from ..io.names import match_names
from ..io.tables import NUMBER, Table, read_table

_PART_COLUMN = ("part", *IMAGE_COLUMN, "part_id", "panel", "panel_id", "serial", "name", "id")
_MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "null")
_GROUPED = r"[-+]?\d{1,3}(?:[.,'\s]\d{3})+(?:[.,]\d+)?"
_WITH_UNIT = re.compile(rf"({NUMBER.pattern}|{_GROUPED})\s*(?P<unit>(?:[^\d\s.,:/-].*)?)", re.I)
_MOST_LEVELS, FEWEST_PARTS = 30, 8


class Parameters(NamedTuple):
    parts: list[int]  # those that have a row
    numbers: dict[str, np.ndarray]  # NaN where a cell is empty
    levels: dict[str, list[str]]  # "" where it is
    notes: list[str]


def _numbers(table: Table, column: int, cells: list[tuple[int, str]]) -> np.ndarray | None:
    """None for a column of names. A number may carry a unit, if all have the same."""
    parsed = {cell: _WITH_UNIT.fullmatch(cell.replace("−", "-")) for _, cell in cells if cell}
    units = Counter(found["unit"].casefold() for _, cell in cells if (found := parsed.get(cell)))
    if not units or 2 * max(units.values()) <= sum(bool(cell) for _, cell in cells):
        return None
    ((unit, _),) = units.most_common(1)
    values = np.full(len(cells), np.nan)
    for k, (line, cell) in enumerate(cells):
        if cell:
            found = parsed[cell]
            plain = found[1] if found and found["unit"].casefold() == unit else cell
            if unit and plain is cell:
                raise table.error(
                    line, f"{table.names[column]} is {cell!r}, but others are in {unit}"
                )
            values[k] = table.number(line, column, plain)
    return values


def read_parameters(path: Path, images: Sequence[Path]) -> Parameters:
    table = read_table(path, _PART_COLUMN)
    lines = [line for line, _ in table.rows]
    columns = list(zip(*(cells for _, cells in table.rows), strict=True))
    keys = [k for alias in _PART_COLUMN if (k := table.column([alias])) is not None]
    matches = {k: match_names(filter(None, columns[k]), images, path) for k in keys}
    key = max(keys, key=lambda k: len(matches[k]))
    rows: dict[int, int] = {}
    for row, name in enumerate(columns[key]):
        if not name:
            raise table.error(lines[row], "the part's name is missing")
        if name in matches[key]:
            first = rows.setdefault(matches[key][name], row)
            if table.rows[first][1] != table.rows[row][1]:
                raise table.error(lines[row], f"{name} has another row, on line {lines[first]}")
    if len(rows) < FEWEST_PARTS:
        raise ValueError(
            f"{path}: {len(rows)} names in the column {table.names[key]} are those of inspected "
            f"images, such as {images[0].name}, but at least {FEWEST_PARTS} must be"
        )
    found = Parameters(sorted(rows), {}, {}, [])
    if unknown := sum(name not in matches[key] for name in columns[key]):
        found.notes.append(f"Rows of {path.name} with no inspected part: {unknown}.")
    if len(rows) < len(images):
        found.notes.append(f"Parts with no row in {path.name}: {len(images) - len(rows)}.")
    for k, name in enumerate(table.names):
        if k == key:
            continue
        cells = [(lines[rows[part]], columns[k][rows[part]]) for part in found.parts]
        cells = [(line, "" if cell.casefold() in _MISSING else cell) for line, cell in cells]
        if (numbers := _numbers(table, k, cells)) is not None:
            found.numbers[name] = numbers
            continue
        levels = [cell.casefold() for _, cell in cells]
        if len(set(levels)) <= min(_MOST_LEVELS, len(levels) // 2):
            found.levels[name] = levels
        else:
            found.notes.append(f"Left out: {name}, which is neither numbers nor a few names.")
    return found
