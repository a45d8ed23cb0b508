"""The inspected parts, with what was found on each."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from .._core import NUISANCE
from ..report.record import Record, class_of, tile_categories
from ..report.stored import part_key, read_record, result_files

# They say how many defects a tile has, which the other categories already count.
_AMOUNTS = ("few_defects", "multiple_defects")


@dataclass(frozen=True)
class Part:
    image: str
    path: Path
    time: str
    size: tuple[int, int]
    megapixels: float
    counts: dict[str, int]
    positions: dict[str, np.ndarray]  # by label or kind
    recipe: str


@dataclass(frozen=True)
class History:
    parts: list[Part]
    notes: list[str]

    @property
    def categories(self) -> list[str]:
        return sorted({name for part in self.parts for name in part.counts})

    @property
    def counts(self) -> np.ndarray:
        """Parts × categories."""
        names = self.categories
        rows = [[part.counts.get(name, 0) for name in names] for part in self.parts]
        return np.array(rows, float).reshape(len(self.parts), len(names))

    @property
    def megapixels(self) -> np.ndarray:
        return np.array([part.megapixels for part in self.parts])


def _tile_groups(tiles: list[Record]) -> dict[str, int]:
    """Touching tiles of a category count once, or one long scratch would look like an outbreak."""
    places = defaultdict(list)
    for tile in tiles:
        for name in tile_categories(tile):
            places[name].append((tile["row"], tile["column"]))
    groups = {}
    for name in places.keys() - _AMOUNTS:
        at = np.subtract(places[name], np.min(places[name], axis=0))
        grid = np.zeros(at.max(axis=0) + 1, bool)
        grid[tuple(at.T)] = True
        groups[f"tiles: {name}"] = ndimage.label(grid, np.ones((3, 3)))[1]
    return groups


def _part(record: Record) -> Part:
    centres = defaultdict(list)
    for defect in record["defects"]:
        # How many lie under the threshold says more of the noise than of the process.
        if class_of(defect) != NUISANCE or defect["score"] >= 1:
            centres[class_of(defect)].append((defect["x"], defect["y"]))
    return Part(
        record["image"],
        Path(record["path"]),
        record["image_time"],
        (record["width"], record["height"]),
        record["inspected_px"] / 1e6,
        {kind: len(found) for kind, found in centres.items()} | _tile_groups(record["tiles"]),
        {kind: np.array(found, np.float32) for kind, found in centres.items()},
        record["digests"]["recipe"],
    )


def read_history(sources: Sequence[Path]) -> History:
    """The parts are in no particular order."""
    first_times: dict[tuple[str, str], str] = {}
    latest: dict[tuple[str, str], tuple[str, Part | None]] = {}
    skipped: Counter[str] = Counter()
    for file in result_files(sources):
        if (record := read_record(file)) is None:
            skipped["JSON files that are no results"] += file.name != "trend.json"
            continue
        key = part_key(record)
        usable = record["verdict"] != "not_inspected" and record["inspected_px"]
        skipped["repeated inspections of an image"] += key in latest
        time: str = record["image_time"] or ""
        if time:  # a copy's time is later than the camera's
            first_times[key] = min(time, first_times.get(key, time))
        if key not in latest or latest[key][0] < record["inspection_time"]:
            latest[key] = record["inspection_time"], _part(record) if usable else None
    parts = [replace(part, time=first_times[key]) for key, (_, part) in latest.items() if part]
    if not parts:
        raise ValueError(f"there are no results of inspected parts in {sources[0]}")
    skipped["parts that were not inspected"] = len(latest) - len(parts)
    notes = [f"Left out: {what} ({count})." for what, count in (+skipped).items()]
    if (recipes := len({part.recipe for part in parts})) > 1:
        notes.append(f"The results come from {recipes} recipes, whose rates may differ.")
    return History(parts, notes)
