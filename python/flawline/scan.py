"""A scan that is being inspected as its rows arrive."""

from typing import Any, NamedTuple, Self

import numpy as np

from . import _core
from .devices import to_host
from .io.images import as_mask, open_image
from .io.opened import OpenImage
from .result import Defect, Result, with_violations
from .tiles import Tiles


class Health(NamedTuple):
    """The state of a scan so far.

    rows: how many are inspected, which is fewer than were pushed.
    coverage: the share of the part in those rows that was inspected.
    problem: what is wrong with all of them or with the latest; empty if nothing is.
    """

    rows: int
    coverage: float
    problem: str


class Intake(NamedTuple):
    """What a scan needs to know of its recipe."""

    bits: int | None  # that float pixels are brought to; with none, the first rows decide
    channels: int | None
    categories: tuple[str, ...]
    pixel_size_um: tuple[float, float] | None
    failing: tuple[str, ...] = ()  # those of the categories that fail a part

    def reads_grey(self, image: OpenImage) -> bool:
        """A grey recipe takes colours as their luminance. No other channels are ever mixed."""
        if self.channels is None:
            return image.is_grey()
        return self.channels == 1 and image.is_rgb and image.channels == 3


class Scan:
    """An inspection under way, made by a recipe's `stream`.

    `push` gives it rows. Leaving its `with` block, or `finish`, ends it and sets `result`.
    """

    def __init__(self, native: _core.Scan, intake: Intake) -> None:
        self._native: _core.Scan | None = native
        self._intake = intake
        self._result: Result | None = None

    def push(self, rows: np.ndarray, ignore: Any = None) -> list[Defect]:
        """Takes any number of rows, and returns the defects that they complete.

        Rows that are refused raise an error. The scan can go on, but it can no longer pass.
        """
        if np.shape(rows)[:1] == (0,):
            return []
        return self._open().push(lambda: self._prepared(rows, ignore))

    def health(self) -> Health:
        """Shows a dead lamp or a lost lattice while the scan still runs."""
        return Health(*self._open().health())

    def finish(self) -> Result:
        """Ends the scan. The result holds all defects, those that `push` returned too."""
        return self._result if self._result is not None else self._finish(None, None)

    @property
    def result(self) -> Result:
        """The Result, once the scan is finished."""
        if self._result is None:
            raise ValueError("the scan has no result: it is unfinished, or was abandoned")
        return self._result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # The part of a scan that came before an error must not pass for the whole.
        if kind is None:
            self.finish()
        self._native = None

    def _open(self) -> _core.Scan:
        if self._native is None:
            raise ValueError("the scan is already finished")
        return self._native

    def _prepared(self, rows: np.ndarray, ignore: Any) -> tuple[np.ndarray, np.ndarray | None]:
        with open_image(np.atleast_2d(to_host(rows)), self._intake.bits) as image:
            # Rows that happen to be grey say nothing of those to come.
            pixels = image.read(bool(self._intake.channels) and self._intake.reads_grey(image))
        self._intake = self._intake._replace(bits=self._intake.bits or 8 * pixels.itemsize)
        mask = None if ignore is None else as_mask(np.atleast_2d(to_host(ignore)), image.shape)
        return pixels, mask

    def _inspect(self, image: OpenImage, ignore: Any) -> Result:
        mask, grey = as_mask(ignore, image.shape), self._intake.reads_grey(image)
        if not image.is_streamed:
            return self._finish(image.read(grey), mask)
        for top, band in image.bands(grey):
            self.push(band, None if mask is None else mask[top : top + len(band)])
        return self.finish()

    def _finish(self, whole: np.ndarray | None, ignore: np.ndarray | None) -> Result:
        done = self._open().finish(whole, ignore)
        self._native = None
        found, noted = done["result"], done["tiles"]
        size = found["width"], found["height"]
        self._readings: dict[str, float] = done["readings"]
        self._result = Result(
            **with_violations(found, found["defects"]),
            pixel_size_um=self._intake.pixel_size_um,
            tiles=()
            if noted is None
            else Tiles(*size, noted, self._intake.categories, self._intake.failing),
            _statuses=done["statuses"],
            _scores=done["scores"],
        )
        return self._result
