"""The training images, cut into the sections that inspection uses and registered once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .. import _core
from ..fields import Fields
from ..io.image_set import ImageSet
from ..result import Box

_PATTERN_SECTIONS, _PATTERN_PERIODS = 6, 60
_LEAST_PLACED = 10  # images, to tell that parts are placed alike
_PHASE_AGREEMENT = 0.75  # the length of their mean phase; 1 if all lie exactly alike


class Registered(NamedTuple):
    """One channel of a section, with rows to spare round its own."""

    warp: _core.Warp
    channel: np.ndarray
    guide: np.ndarray
    ignore: np.ndarray | None
    first: int  # its own rows
    end: int
    top: int  # the row of the image that all this starts at
    scan_height: int


class Mark(NamedTuple):
    """A place in a section that looks defective."""

    section: int
    box: Box
    score: float


class _Section(NamedTuple):
    image: int
    rows: slice
    first: int
    end: int
    warp: _core.Warp


class TrainingSet:
    """A sequence of sections. An image of ordinary size is one."""

    def __init__(self, images: ImageSet, lattice: Fields, guide_channel: int) -> None:
        self.images, self.guide_channel = images, guide_channel
        self.pattern: np.ndarray = lattice["pattern"]
        self.pitch: np.ndarray = lattice["pitch"]
        self.lattice, self.lattice_fields = _core.Lattice(lattice), lattice
        self.brightest = 0
        self.notes: list[str] = []
        self.marks: list[Mark] = []
        self._sections: list[_Section] = []
        self._shapes: set[tuple[int, ...]] = set()
        lost = [problem for index in range(len(images)) for problem in self._register(index)]
        if len(lost) > len(self._sections):
            raise ValueError(f"most images do not share one lattice, such as {lost[0]}")
        self.image_indices = sorted({section.image for section in self._sections})
        if left_out := len(images) - len(self.image_indices):
            self.notes.append(
                f"{left_out} of {len(images)} images were left out, such as {lost[0]}"
            )

    def _register(self, index: int) -> Iterator[str]:
        """Gives the problem with each section in which the lattice is lost."""
        planes, ignore = self.images[index]
        sectioning, height, end = _core.Sectioning(self.pitch[1]), planes.shape[1], 0
        while end < height:
            first, end = end, sectioning.end(end, height)
            rows = slice(max(first - sectioning.spare_rows, 0), end + sectioning.spare_rows)
            mask = None if ignore is None else ignore[rows]
            found = self.lattice.find(planes[self.guide_channel, rows], mask)
            if found.warp is None:
                yield f"{self.images.name(index)}: {found.problem}"
                continue
            self._sections.append(_Section(index, rows, first, end, found.warp))
            self._shapes.add(planes.shape[1:])
            self.brightest = max(self.brightest, int(planes[:, rows].max()))

    @property
    def frame_shape(self) -> tuple[int, ...] | None:
        """If all images have the same."""
        return next(iter(self._shapes)) if len(self._shapes) == 1 else None

    def placement(self) -> np.ndarray | None:
        """The frame's size and where a period starts in it, if all parts are placed alike."""
        if self.frame_shape is None or len(self.image_indices) < _LEAST_PLACED:
            return None
        size = np.array(self.frame_shape[::-1], float)
        middle = size / 2
        origins = [
            np.add(warp.origin_near(middle[0], middle[1] - rows.start), (0, rows.start))
            for _, rows, first, end, warp in self._sections
            if first <= middle[1] < end
        ]
        if not origins:
            return None
        phase = np.exp(2j * np.pi * (origins - middle) / self.pitch).mean(axis=0)
        if np.abs(phase).min() < _PHASE_AGREEMENT:
            return None
        return np.append(size, middle + np.angle(phase) / (2 * np.pi) * self.pitch)

    def __len__(self) -> int:
        return len(self._sections)

    def name_of(self, position: int) -> str:
        return self.images.name(self._sections[position].image)

    def add_marks(self, sections: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> None:
        """The worst first, and each once, however many models found it."""
        known: dict[int, list[Box]] = {}
        for k in np.argsort(-scores):
            x0, y0, x1, y1 = box = tuple(boxes[k].tolist())
            others = known.setdefault(int(sections[k]), [])
            if not any(x0 < u1 and u0 < x1 and y0 < v1 and v0 < y1 for u0, v0, u1, v1 in others):
                others.append(box)
                self.marks.append(Mark(int(sections[k]), box, float(scores[k])))

    def pattern_of(self, channel: int, own_warp: bool = False) -> np.ndarray:
        """One period of a channel, as `pattern` is of the guide.

        With `own_warp` the lattice is followed in that channel, which the lens scales otherwise.
        """
        if channel == self.guide_channel:
            return self.pattern
        sections = [self.registered(k, channel) for k in range(min(len(self), _PATTERN_SECTIONS))]
        if own_warp:
            own = _core.Lattice(self.lattice_fields | {"pattern": self.pattern_of(channel)})
            sections = [s._replace(warp=own.follow(s.warp, s.channel, s.ignore)) for s in sections]
        most = _PATTERN_PERIODS // len(sections)
        periods = [self.lattice.sample_periods(s.warp, s.channel, s.ignore, most) for s in sections]
        usual = np.ma.median(np.ma.masked_invalid(np.concatenate(periods)), axis=0)
        return usual.filled(0).astype(np.float32)

    def frame(self, position: int) -> tuple[np.ndarray, np.ndarray | None]:
        """A section as an image to inspect, with its mask."""
        index, rows, *_ = self._sections[position]
        planes, ignore = self.images[index]
        return planes[:, rows].transpose(1, 2, 0), None if ignore is None else ignore[rows]

    def registered(self, position: int, channel: int) -> Registered:
        index, rows, first, end, warp = self._sections[position]
        planes, ignore = self.images[index]
        return Registered(
            warp,
            planes[channel, rows],
            planes[self.guide_channel, rows],
            None if ignore is None else ignore[rows],
            first - rows.start,
            end - rows.start,
            rows.start,
            planes.shape[1],
        )
