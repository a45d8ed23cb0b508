"""Finds and reads the records that `inspect --out` stored."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import orjson

from .record import FORMAT, SCHEMA_VERSION, Record

PRIVATE_FOLDER = ".flawline"
_START = orjson.dumps({"format": FORMAT})
_START_BYTES = 128  # with room for an editor's indents


def pictures_name(name: str) -> str:
    return f"{PRIVATE_FOLDER}/{name}.pictures"


def natural_key(text: str) -> list[Any]:
    """Sorts part2 before part10."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"([0-9]+)", text))]


def read_record(file: Path) -> Record | None:
    """None for a file that is no result."""
    try:
        record = orjson.loads(file.read_bytes().removeprefix(BOM_UTF8))  # an editor may add one
    except (orjson.JSONDecodeError, IsADirectoryError):
        return None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        return None
    if record["schema_version"] > SCHEMA_VERSION:
        raise ValueError(f"{file} is from a newer release: upgrade flawline")
    return record


def is_damaged(file: Path) -> bool:
    """Whether a file that is no result began as one, or was emptied by a failed copy."""
    if not file.is_file():
        return False
    with file.open("rb") as opened:
        start = opened.read(_START_BYTES).replace(b"\0", b"")
    return FORMAT.encode() in start or _START.startswith(start)


def result_files(sources: Iterable[Path]) -> Iterator[Path]:
    """Folders are searched at any depth."""
    for source in sources:
        source.stat()  # names one that is missing
        yield from sorted(source.rglob("*.json")) if source.is_dir() else [source]


def part_key(record: Record) -> tuple[str, str]:
    """An image that was moved, or inspected into two folders, is still one part."""
    return PureWindowsPath(record["path"]).name, record["digests"]["image"] or record["path"]


def read_records(folder: Path) -> Iterator[tuple[Path, Record]]:
    for file in sorted(folder.glob("*.json"), key=lambda file: natural_key(file.name)):
        if (record := read_record(file)) is not None:
            yield file, record
