"""Reads CSV files as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)
_PERHAPS_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]  # as written
    rows: list[tuple[int, list[str]]]  # each with its line number
    delimiter: str

    def column(self, aliases: Collection[str]) -> int | None:
        """That of the first alias that names one."""
        keys = [_key(name) for name in self.names]
        return next((keys.index(alias) for alias in aliases if alias in keys), None)

    def number(self, line: int, column: int, cell: str) -> float:
        """With a decimal point or a decimal comma."""
        if not NUMBER.fullmatch(cell):
            raise self.error(line, f"{self.names[column]} is {cell!r}, but must be a plain number")
        # A spreadsheet may write 1.300 or 1,300 for 1300. Its other numbers tell.
        doubtful = _PERHAPS_THOUSANDS.fullmatch(cell)
        if doubtful and self._decimal_marks != {doubtful[1]}:
            raise self.error(line, f"{cell!r} is ambiguous: save numbers without thousands marks")
        return float(cell.replace(",", "."))

    @cached_property
    def _decimal_marks(self) -> set[str]:
        marks = {
            mark
            for _, cells in self.rows
            for cell in cells
            if NUMBER.fullmatch(cell) and not _PERHAPS_THOUSANDS.fullmatch(cell)
            for mark in ".,"
            if mark in cell
        }
        return marks or ({"."} if self.delimiter == "," else set())

    def error(self, line: int, problem: str) -> ValueError:
        return ValueError(f"{self.path}, line {line}: {problem}")


def _key(name: str) -> str:
    return name.casefold().replace(" ", "_").replace("-", "_")


def read_table(path: Path, key_column: Collection[str]) -> Table:
    """The header is the first row that names the key column; titles and empty rows are skipped."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
            rows = [(line, cells) for line, cells in rows if any(cells)]
            for start, (_, names) in enumerate(rows):
                if sum(map(bool, names)) > 1 and any(_key(name) in key_column for name in names):
                    return _rectangular(Table(path, names, rows[start + 1 :], delimiter))
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from error
    raise ValueError(f"{path} has no header row with a column named {next(iter(key_column))}")


def _rectangular(table: Table) -> Table:
    named = [k for k, name in enumerate(table.names) if name]
    names, rows = [table.names[k] for k in named], []
    if len(set(map(_key, names))) < len(names):
        raise ValueError(f"{table.path} has two columns with the same name")
    for line, cells in table.rows:
        if any(cells[named[-1] + 1 :]):
            raise table.error(line, "there are more values than column names")
        if len(cells) <= named[-1]:
            raise table.error(line, "there are fewer values than column names")
        rows.append((line, [cells[k] for k in named]))
    if not rows:
        raise ValueError(f"{table.path} has no rows under its header")
    return Table(table.path, names, rows, table.delimiter)
