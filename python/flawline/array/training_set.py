"""The training images, each registered to the lattice once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .. import _core
from ..fields import Fields
from ..io.image_set import ImageSet


class Registered(NamedTuple):
    warp: _core.Warp
    image: np.ndarray
    ignore: np.ndarray | None


class TrainingSet:
    def __init__(self, images: ImageSet, lattice: Fields) -> None:
        self.pattern: np.ndarray = lattice["pattern"]
        self.lattice = _core.Lattice(lattice)
        self.bits = images.bits
        self.brightest = 0
        self.qualities: list[float] = []
        self.notes: list[str] = []
        self._images = images
        self._warps: list[tuple[int, _core.Warp]] = []
        self._shapes: set[tuple[int, ...]] = set()
        self._pitch = lattice["pitch"]
        lost = []
        for index in range(len(images)):
            image, ignore = images[index]
            found = self.lattice.find(image, ignore)
            if found.warp is None:
                lost.append(f"{images.name(index)}: {found.problem}")
            else:
                self._warps.append((index, found.warp))
                self.qualities.append(found.quality)
                self._shapes.add(image.shape)
                self.brightest = max(self.brightest, int(image.max()))
        if len(lost) > len(self._warps):
            raise ValueError(f"most images do not share one lattice, such as {lost[0]}")
        if lost:
            self.notes.append(
                f"{len(lost)} of {len(images)} images were left out, such as {lost[0]}"
            )

    def placement(self) -> np.ndarray | None:
        """The frame's size and where a period starts in it, if all parts are placed alike."""
        if len(self._shapes) > 1 or len(self) < 10:
            return None
        size = np.array(next(iter(self._shapes))[::-1], float)
        origins = np.array([warp.origin_near(*size / 2) for _, warp in self._warps])
        phase = np.exp(2j * np.pi * (origins - size / 2) / self._pitch).mean(axis=0)
        if np.abs(phase).min() < 0.75:
            return None
        return np.append(size, size / 2 + np.angle(phase) / (2 * np.pi) * self._pitch)

    def __len__(self) -> int:
        return len(self._warps)

    def __getitem__(self, position: int) -> Registered:
        index, warp = self._warps[position]
        return Registered(warp, *self._images[index])

    def __iter__(self) -> Iterator[Registered]:
        return (self[position] for position in range(len(self)))
