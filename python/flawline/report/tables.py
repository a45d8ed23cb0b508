"""Results as CSV that a spreadsheet opens without running or changing any of it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import orjson

from ..io.tables import BEFORE_FORMULA
from .record import NUMBERS, Record, broken_rules, calls, category_counts

START = '\ufeff"image","verdict",'  # without the mark, Excel takes UTF-8 for its code page
_RESULT_COLUMNS = ("verdict", "reason", "width", "height", "coverage", "image_time", "grade")


def _as_text(text: str | None) -> str | None:
    return text and re.sub(BEFORE_FORMULA, "'", text)


def _lines(rows: Iterable[Sequence[Any]], start: str = "") -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return (start + text.getvalue()).encode()


def defect_header() -> bytes:
    traits = "shape", "rejected", "cell_row", "cell_column", "label", "zone", "rules", "grade"
    names = "image", "verdict", "kind", "x0", "y0", "x1", "y1", *NUMBERS, *traits
    return _lines([names], START[0])


@lru_cache(1024)  # most defects differ in their numbers alone
def _cells(*values: Any) -> bytes:
    return _lines([[_as_text(v) if isinstance(v, str) else v for v in values]]).rstrip()


def _numbers(found: list[Record]) -> list[bytes]:
    """Each one's cells. orjson writes numbers several times faster than csv does."""
    rows = orjson.dumps([(*one["box"], *map(one.get, NUMBERS)) for one in found])
    return rows[2:-2].replace(b"null", b'""').split(b"],[")


def defect_rows(record: Record) -> bytes:
    if not (found := calls(record)):
        return b""
    image, verdict, grade = record["image"], record["verdict"], record.get("grade")
    rules, rows = broken_rules(record), []
    for k, (one, numbers) in enumerate(zip(found, _numbers(found), strict=True)):
        rejected = one.get("rejected")
        traits = _cells(
            one.get("shape"),
            None if rejected is None else int(rejected),
            *(one.get("cell") or (None, None)),
            one.get("label"),
            one.get("zone"),
            " | ".join(rules[k]) if k in rules else None,
            grade,
        )
        rows.append(b"%b,%b,%b\r\n" % (_cells(image, verdict, one["kind"]), numbers, traits))
    return b"".join(rows)


class ResultTable:
    """A row for each part, with a column for each category that any of them has."""

    def __init__(self) -> None:
        self._rows: list[tuple[list[Any], dict[str, int] | None]] = []

    def add(self, record: Record) -> None:
        values = map(record.get, ("image", *_RESULT_COLUMNS))
        cells = [_as_text(value) if isinstance(value, str) else value for value in values]
        counts = category_counts(record)
        # Zeros would say that it was looked at.
        self._rows.append((cells, counts if counts or record["inspected_px"] else None))

    def content(self) -> bytes:
        names = sorted({name for _, counts in self._rows for name in counts or ()})
        rows = [
            cells + [None if counts is None else counts.get(name, 0) for name in names]
            for cells, counts in self._rows
        ]
        return _lines([["image", *_RESULT_COLUMNS, *map(_as_text, names)], *rows], START[0])
