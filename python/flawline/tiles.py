"""The tiles of a surface result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

from . import _core

CATEGORIES: tuple[str, ...] = _core.CATEGORIES
_CLEAN: tuple[Any, ...] = (1, [], [], False)


def category_names(bits: int) -> tuple[str, ...]:
    return tuple(name for k, name in enumerate(CATEGORIES) if bits >> k & 1)


@dataclass(frozen=True, slots=True)
class Tile:
    """224 × 224 pixels of a surface inspection, with the paper's categories.

    categories: the network's if it saw the tile, and otherwise the `measured` ones.
    probabilities: of each category; 0 or 1 where measurement alone judged.
    judged_by: "network" or "measurement".
    review: whether the two disagree on there being a defect.
    """

    row: int
    column: int
    box: tuple[int, int, int, int]
    categories: tuple[str, ...]
    probabilities: dict[str, float]
    measured: tuple[str, ...]
    judged_by: str
    review: bool


@dataclass(frozen=True)
class Tiles(Sequence[Tile]):
    """All tiles, row by row. Only those with something to note take memory."""

    width: int
    height: int
    _noted: dict[tuple[int, int], tuple[Any, ...]]
    _network_categories: tuple[str, ...]
    failing: tuple[str, ...] = ()  # those of the network's categories that fail a part

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return -(-self.height // _core.TILE), -(-self.width // _core.TILE)

    def noted(self) -> list[Tile]:
        """Those that a defect touches, or that the network saw."""
        return [self.at(*index) for index in self._noted]

    def at(self, row: int, column: int) -> Tile:
        """The tile in this row and column."""
        bits, found, predicted, review = self._noted.get((row, column), _CLEAN)
        box, measured = _core.tile_box(row, column, self.width, self.height), category_names(bits)
        if not found:
            certain = {name: float(name in measured) for name in CATEGORIES}
            return Tile(row, column, box, measured, certain, measured, "measurement", False)
        names = self._network_categories
        categories, probabilities = (
            tuple(names[k] for k in predicted),
            dict(zip(names, found, strict=True)),
        )
        return Tile(row, column, box, categories, probabilities, measured, "network", review)

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    @overload
    def __getitem__(self, index: int) -> Tile: ...
    @overload
    def __getitem__(self, index: slice) -> list[Tile]: ...
    def __getitem__(self, index: int | slice) -> Tile | list[Tile]:
        place = range(len(self))[index]
        if isinstance(place, range):
            return [self[k] for k in place]
        return self.at(*divmod(place, self.shape[1]))

    def __repr__(self) -> str:
        return f"<{self.shape[0]} x {self.shape[1]} tiles>"
