"""Training samples: patches as the network sees them, and their labelled crops."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..fields import Fields
from ..result import Defect

TILE = _core.TILE
STEPS = 50  # of a stored patch, to one unit of the network's input
# Kind; a scratch's path or a disc's centre; its width or diameter.
Shape = tuple[str, Any, float]
DIRECTIONS = ("horizontal", "vertical", "tilt_left", "tilt_right")


def shape_of(defect: Defect) -> Shape:
    if defect.path:
        return defect.kind, defect.path, defect.width_px
    return defect.kind, [(defect.x, defect.y)], defect.diameter_px


@dataclass(frozen=True)
class Sample:
    """Either `shapes` label each crop by the tile rules, or `labels` hold for the whole patch."""

    patch: np.ndarray  # int8, at least a tile each way
    source: str  # samples of one source stay on one side of a split
    shapes: list[Shape] | None = None
    labels: frozenset[str] = frozenset()
    keep: tuple[int, int, int, int] | None = None  # what every crop must hold of a labelled patch


class View(NamedTuple):
    """A crop, then a mirror and quarter turns."""

    x: int
    y: int
    mirrored: bool = False
    turns: int = 0

    @classmethod
    def choose(cls, sample: Sample, rng: np.random.Generator | None) -> "View":
        """At random; or with no generator, the middle, unturned."""
        size = np.array(sample.patch.shape[::-1])
        low, high = np.zeros(2, int), size - TILE
        if sample.keep is not None:
            low, high = (
                np.maximum(low, np.subtract(sample.keep[2:], TILE)),
                np.minimum(high, sample.keep[:2]),
            )
        if rng is None:
            return cls(*((low + high) // 2).tolist())
        x, y = rng.integers(low, high + 1).tolist()
        return cls(x, y, bool(rng.integers(2)), int(rng.integers(4)))

    def pixels(self, patch: np.ndarray) -> np.ndarray:
        crop = patch[self.y : self.y + TILE, self.x : self.x + TILE]
        return np.rot90(crop[:, ::-1] if self.mirrored else crop, self.turns)

    def shapes(self, shapes: list[Shape]) -> list[Shape]:
        def moved(x: float, y: float) -> tuple[float, float]:
            x, y = TILE - (x - self.x) if self.mirrored else x - self.x, y - self.y
            for _ in range(self.turns):
                x, y = y, TILE - x
            return x, y

        return [(kind, [moved(*point) for point in points], size) for kind, points, size in shapes]

    def labels(self, labels: frozenset[str]) -> frozenset[str]:
        horizontal, vertical, left, right = DIRECTIONS
        swaps: dict[str, str] = {}
        if self.turns % 2:
            swaps |= {horizontal: vertical, vertical: horizontal}
        if (self.turns + self.mirrored) % 2:
            swaps |= {left: right, right: left}
        return frozenset(swaps.get(label, label) for label in labels)


def category_vector(rules: Fields, shapes: list[Shape]) -> np.ndarray:
    """The paper's categories of a tile at the origin, by the inspector's own rules."""
    bits = _core.tile_categories(rules, shapes, (0, 0, TILE, TILE))
    return (bits >> np.arange(len(_core.CATEGORIES)) & 1).astype(np.float32)


@dataclass(frozen=True)
class Dataset:
    samples: list[Sample]
    categories: tuple[str, ...]
    rules: Fields

    def labels(self, sample: Sample, view: View) -> np.ndarray:
        """Multi-hot."""
        if sample.shapes is not None:
            return category_vector(self.rules, view.shapes(sample.shapes))
        labels = view.labels(sample.labels)
        return np.array([name in labels for name in self.categories], np.float32)

    def crop(self, sample: Sample, view: View) -> tuple[np.ndarray, np.ndarray]:
        """The network's input, and its labels."""
        tile = view.pixels(sample.patch)[np.newaxis].astype(np.float32) / STEPS
        return tile, self.labels(sample, view)

    def middles(self, first: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Some samples' tiles and labels, without augmentation."""
        chosen = self.samples[first : first + count]
        tiles, labels = zip(
            *(self.crop(one, View.choose(one, None)) for one in chosen), strict=True
        )
        return np.stack(tiles), np.stack(labels)

    def split(self, share: float, seed: int) -> tuple["Dataset", "Dataset"]:
        """Training and held-out samples, with no source in both."""
        sources = sorted({sample.source for sample in self.samples})
        count = min(int(np.ceil(share * len(sources))), len(sources) - 1)
        held = {sources[k] for k in np.random.default_rng(seed).permutation(len(sources))[:count]}
        training, held_out = (
            Dataset(
                [s for s in self.samples if (s.source in held) == side], self.categories, self.rules
            )
            for side in (False, True)
        )
        return training, held_out
