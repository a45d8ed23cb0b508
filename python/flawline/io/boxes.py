"""Reads labelled boxes: a CSV file, or a folder of Pascal VOC files."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from ..result import Box
from .labels import IMAGE_COLUMN
from .names import match_names
from .tables import read_table

_EDGES = (
    ("x0", "xmin", "x_min"),
    ("y0", "ymin", "y_min"),
    ("x1", "xmax", "x_max"),
    ("y1", "ymax", "y_max"),
)
_MORE_CORNERS = (("x2",), ("y2",), ("x3",), ("y3",))


class Labelled(NamedTuple):
    name: str
    box: Box


def _enclosing(values: Sequence[float]) -> Box:
    x, y = values[::2], values[1::2]
    return math.floor(min(x)), math.floor(min(y)), math.ceil(max(x)), math.ceil(max(y))


def _from_table(path: Path) -> dict[str, list[Labelled]]:
    table = read_table(path, IMAGE_COLUMN)
    image, name = table.column(IMAGE_COLUMN), table.column(["class", "label", "name", "kind"])
    columns = [k for k in map(table.column, _EDGES) if k is not None]
    if len(columns) < 4 or image is None:
        raise ValueError(f"{path} needs the columns image, x0, y0, x1 and y1")
    more = [k for k in map(table.column, _MORE_CORNERS) if k is not None]
    columns += more if len(more) == 4 else []
    boxes = defaultdict(list)
    for line, cells in table.rows:
        label = "defect" if name is None else cells[name].casefold()
        if not cells[image]:
            raise table.error(line, "the image's name is missing")
        box = _enclosing([table.number(line, k, cells[k]) for k in columns])
        boxes[cells[image]].append(Labelled(label, box))
    return boxes


def _from_voc(files: list[Path]) -> dict[str, list[Labelled]]:
    boxes = defaultdict(list)
    for file in files:
        try:
            for item in ElementTree.parse(file).iter("object"):
                x0, y0, x1, y1 = (float(item.findtext(f"bndbox/{edge[1]}", "")) for edge in _EDGES)
                # VOC counts from 1, and includes the ends.
                box = _enclosing([x0 - 1, y0 - 1, x1, y1])
                boxes[file.stem].append(Labelled(item.findtext("name", "defect"), box))
        except (ElementTree.ParseError, ValueError) as error:
            raise ValueError(f"{file} is not a Pascal VOC file: {error}") from error
    return boxes


def holds_boxes(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".csv", ".tsv", ".txt", ".xml")


def read_boxes(path: Path, images: Sequence[Path]) -> list[list[Labelled]]:
    """The boxes of each image."""
    if path.is_dir() or path.suffix.lower() == ".xml":
        named = _from_voc(sorted(path.rglob("*.[xX][mM][lL]")) if path.is_dir() else [path])
    else:
        named = _from_table(path)
    found: list[list[Labelled]] = [[] for _ in images]
    for name, index in match_names(named, images, path).items():
        found[index] += named[name]
    if not any(found):
        raise ValueError(f"{path} has no boxes for any of these images")
    return found


def box_mask(boxes: Sequence[Labelled], shape: tuple[int, ...]) -> np.ndarray | None:
    if not boxes:
        return None
    mask = np.zeros(shape, bool)
    for _, (x0, y0, x1, y1) in boxes:
        mask[max(y0, 0) : max(y1, 0), max(x0, 0) : max(x1, 0)] = True
    return mask
