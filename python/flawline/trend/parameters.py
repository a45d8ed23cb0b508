"""Reads a table of process parameters, with a row for each part."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from ..io.labels import IMAGE_COLUMN
from ..io.names import match_names
from ..io.tables import QUANTITY, Table, read_table, respelled
from .times import Times, is_date, read_times

_PART_COLUMN = ("part", *IMAGE_COLUMN, "part_id", "panel", "panel_id", "serial", "name", "id")
_MISSING = ("", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null")
_CODE = re.compile(r"\d+[A-Z]\w*")  # such as slot 1A
_ANY_CODE = re.compile(r"\d+(?:[a-z]\w*)?", re.IGNORECASE)
_MOST_NAMES, FEWEST_PARTS = 30, 8


class Parameters(NamedTuple):
    parts: list[int]  # those that have a row
    numbers: dict[str, np.ndarray]  # NaN where a cell is empty
    names: dict[str, list[str]]  # of tools, chambers and the like; "" where it is
    notes: list[str]
    times: Times | None = None


def _are_few(names: Sequence[str]) -> bool:
    return len(set(names)) <= min(_MOST_NAMES, len(names) // 2)


def _numbers(table: Table, column: int, cells: list[tuple[int, str]]) -> np.ndarray | None:
    """None for a column of names. A number may carry a unit, if all have the same."""
    filled = [cell for _, cell in cells if cell]
    parsed = {cell: None if is_date(cell) else QUANTITY.fullmatch(cell) for cell in set(filled)}
    units = Counter(found["unit"].casefold() for cell in filled if (found := parsed[cell]))
    if not units or 2 * max(units.values()) <= len(filled):
        return None
    if len(units) > 1 or not all(parsed.values()):  # names such as 1A and 1B, or a mistake
        codes = _ANY_CODE if _are_few(filled) else _CODE
        if all(map(codes.fullmatch, filled)):
            return None
    ((unit, _),) = units.most_common(1)
    values = np.full(len(cells), np.nan)
    for k, (line, cell) in enumerate(cells):
        if cell:
            found = parsed[cell]
            plain = found["number"] if found and found["unit"].casefold() == unit else cell
            if unit and plain == cell:
                raise table.error(
                    line, f"{table.names[column]} is {cell!r}, but others are in {unit}"
                )
            values[k] = table.number(line, column, plain)
    return values


def _match_rows(table: Table, images: Sequence[Path]) -> tuple[int, dict[int, int], list[str]]:
    """The column that names the parts, the row of each image that has one, and notes."""
    path, lines = table.path, [line for line, _ in table.rows]
    columns = list(zip(*(cells for _, cells in table.rows), strict=True))
    keys = [k for alias in _PART_COLUMN if (k := table.column([alias])) is not None]
    # A row cannot say which part it means, where a camera has used a name again.
    uses = Counter(images)
    single = [k for k, image in enumerate(images) if uses[image] == 1]
    named = [images[k] for k in single]
    matches = {k: match_names(filter(None, columns[k]), named, path) for k in keys}
    key = max(keys, key=lambda k: len(matches[k]))
    rows: dict[int, int] = {}
    for row, name in enumerate(columns[key]):
        if not name and row == 0 and not any(map(QUANTITY.fullmatch, table.rows[0][1])):
            continue  # the units, under the header
        if not name:
            raise table.error(lines[row], "the part's name is missing")
        if name in matches[key]:
            first = rows.setdefault(single[matches[key][name]], row)
            if table.rows[first][1] != table.rows[row][1]:
                raise table.error(lines[row], f"{name} has another row, on line {lines[first]}")
    shared = len(images) - len(single)
    reused = f"Parts that can have no row, since they share a file name: {shared}."
    if len(rows) < FEWEST_PARTS:
        raise ValueError(
            f"{path}: {len(rows)} names in the column {table.names[key]} are those of inspected "
            f"images, such as {images[0].name}, but at least {FEWEST_PARTS} must be"
            + (f". {reused}" if shared else "")
        )
    notes = [reused] if shared else []
    if unknown := sum(name not in matches[key] for name in columns[key] if name):
        notes.append(f"Rows of {path.name} with no inspected part: {unknown}.")
    if len(rows) < len(single):
        notes.append(f"Parts with no row in {path.name}: {len(single) - len(rows)}.")
    return key, rows, notes


def read_parameters(
    path: Path, images: Sequence[Path], time_column: str | None = None
) -> Parameters:
    table = read_table(path, _PART_COLUMN)
    key, rows, notes = _match_rows(table, images)
    found = Parameters(sorted(rows), {}, {}, notes)
    used = [table.rows[rows[part]] for part in found.parts]
    values = {
        k: [
            (line, "" if row[k].casefold() in _MISSING else respelled(row[k])) for line, row in used
        ]
        for k in range(len(table.names))
        if k != key
    }
    times = read_times(table, values, found.parts, time_column)
    for k, cells in values.items():
        name, folded = table.names[k], [normalize("NFC", cell).casefold() for _, cell in cells]
        is_time = times is not None and k in times.columns
        if (numbers := _numbers(table, k, cells)) is not None:
            if not is_time:  # a spreadsheet's serial days are no process parameter
                found.numbers[name] = numbers
        elif _are_few(folded):
            found.names[name] = folded
        elif not is_time:
            found.notes.append(f"Left out: {name}, which is neither numbers nor a few names.")
    return found._replace(times=times)
