"""The training images, each registered to the lattice once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .. import _core
from ..fields import Fields
from ..io.images import ImageSet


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
        self.notes: list[str] = []
        self._images = images
        self._warps: list[tuple[int, _core.Warp]] = []
        lost = []
        for index in range(len(images)):
            image, ignore = images[index]
            found = self.lattice.find(image, ignore)
            if found.warp is None:
                lost.append(f"{images.name(index)}: {found.problem}")
            else:
                self._warps.append((index, found.warp))
                self.brightest = max(self.brightest, int(image.max()))
        if len(lost) > len(self._warps):
            raise ValueError(f"most images do not share one lattice, such as {lost[0]}")
        if lost:
            self.notes.append(
                f"{len(lost)} of {len(images)} images were left out, such as {lost[0]}"
            )

    def __len__(self) -> int:
        return len(self._warps)

    def __getitem__(self, position: int) -> Registered:
        index, warp = self._warps[position]
        return Registered(warp, *self._images[index])

    def __iter__(self) -> Iterator[Registered]:
        return (self[position] for position in range(len(self)))
