"""Reads a table of multi-hot labels."""

import re
from pathlib import Path

from .tables import read_table

IMAGE_COLUMN = ("image", "file", "filename", "file_name", "path")
_YES = re.compile(r"1([.,]0*)?|true|yes|y|x", re.IGNORECASE)
_NO = re.compile(r"0([.,]0*)?|false|no|n|", re.IGNORECASE)


def read_labels(path: Path) -> tuple[tuple[str, ...], list[tuple[Path, frozenset[str], str]]]:
    """The categories; and each image's path, its labels, and the source that it was cut from."""
    table = read_table(path, IMAGE_COLUMN)
    image, source = table.column(IMAGE_COLUMN), table.column(["source"])
    assert image is not None
    classes = {k: name for k, name in enumerate(table.names) if k not in (image, source)}
    rows = []
    for line, cells in table.rows:
        for k, name in classes.items():
            if not (_YES.fullmatch(cells[k]) or _NO.fullmatch(cells[k])):
                raise table.error(line, f"{name} is {cells[k]!r}, but must be 0 or 1")
        file = path.parent / cells[image].replace("\\", "/")
        if not file.is_file():
            raise table.error(line, f"there is no image {cells[image]!r} beside the table")
        labels = frozenset(name for k, name in classes.items() if _YES.fullmatch(cells[k]))
        rows.append((file, labels, (source is not None and cells[source]) or str(file)))
    return tuple(classes.values()), rows
