"""The shapes of simulated flaws in glass. Pixel (0, 0) spans 0 to 1; contrasts are grey levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import floor, hypot

import numpy as np
from scipy.special import ndtr

from ..result import Box

_PIECE_PX = 24


def _box(low: Sequence[float], high: Sequence[float], reach: float) -> Box:
    (x0, y0), (x1, y1) = low, high
    return floor(x0 - reach), floor(y0 - reach), floor(x1 + reach + 1), floor(y1 + reach + 1)


def _window(
    box: Box, canvas: np.ndarray, top: int
) -> tuple[tuple[slice, slice], np.ndarray, np.ndarray]:
    """Where a box lies in a canvas that starts at row `top`, and its pixels' x and y."""
    height, width = canvas.shape
    x0, x1 = min(max(box[0], 0), width), min(max(box[2], 0), width)
    y0, y1 = min(max(box[1] - top, 0), height), min(max(box[3] - top, 0), height)
    x, y = np.arange(x0 + 0.5, x1), np.arange(y0 + top + 0.5, y1 + top)[:, np.newaxis]
    return np.s_[y0:y1, x0:x1], x, y


@dataclass(frozen=True)
class Scratch:
    """A scratch for a GlassScan. x and y are its middle, and its contrast is in grey levels."""

    x: float  # of its middle
    y: float
    length_px: float
    angle_deg: float  # at its middle, counter-clockwise as viewed
    width_px: float
    contrast: float
    bend_deg: float = 0  # how far it turns from end to end
    beading: float = 0  # from 0, even, to 1, a string of beads
    blur_px: float = 0.3
    taper: float = 0  # the share of the contrast that is lost at the ends
    fade_px: float = 0  # over which each end fades to nothing
    kind = "scratch"

    @cached_property
    def points(self) -> np.ndarray:
        pieces = 2 * int(max(self.length_px / _PIECE_PX, abs(self.bend_deg) / 5) // 2 + 1)
        headings = np.radians(
            self.angle_deg + self.bend_deg * ((np.arange(pieces) + 0.5) / pieces - 0.5)
        )
        steps = self.length_px / pieces * np.column_stack([np.cos(headings), -np.sin(headings)])
        points = np.vstack([[0, 0], np.cumsum(steps, axis=0)])
        return points - points[pieces // 2] + (self.x, self.y)

    @cached_property
    def box(self) -> Box:
        return _box(self.points.min(axis=0), self.points.max(axis=0), self._reach)

    @property
    def shape(self) -> tuple[str, list[list[float]], float]:
        return self.kind, self.points.tolist(), self.width_px

    @property
    def _reach(self) -> float:
        return self.width_px / 2 + 3 * self.blur_px + 1

    def draw(self, canvas: np.ndarray, top: int = 0) -> None:
        piece = self.length_px / (len(self.points) - 1)
        for index, (start, end) in enumerate(pairwise(self.points)):
            if not top - self._reach - piece < start[1] < top + len(canvas) + self._reach + piece:
                continue
            box = _box(np.minimum(start, end), np.maximum(start, end), self._reach)
            where, x, y = _window(box, canvas, top)
            cos, sin = (end - start) / piece
            along = (x - start[0]) * cos + (y - start[1]) * sin
            across = np.abs((y - start[1]) * cos - (x - start[0]) * sin)
            half, blur = self.width_px / 2, self.blur_px
            cover = ndtr((half - across) / blur) - ndtr((-half - across) / blur)
            cover *= ndtr(along / blur) - ndtr((along - piece) / blur)
            if self.beading:
                place = along + index * piece + self.x
                beads = np.sin(place / 1.9) + np.sin(place / 3.3 + self.y) + np.sin(place / 11.7)
                cover *= np.exp(0.8 * self.beading * beads)
            if self.taper:
                cover *= 1 - self.taper * (2 * (along + index * piece) / self.length_px - 1) ** 2
            if self.fade_px:
                from_end = self.length_px / 2 - np.abs(along + index * piece - self.length_px / 2)
                cover *= np.clip(from_end / self.fade_px, 0, 1)
            canvas[where] += self.contrast * cover


@dataclass(frozen=True)
class Disc:
    """A round "bubble", "speck" or "stain" for a GlassScan. Its contrast is in grey levels."""

    kind: str  # "bubble", "speck" or "stain"
    x: float
    y: float
    diameter_px: float
    contrast: float
    hollow: float = 0  # from 0, filled, to 1, a bright rim alone
    blur_px: float = 0.3
    smear: tuple[float, float] = (0, 0)  # drawn out by this x and y to either side: a blot

    @cached_property
    def box(self) -> Box:
        reach = self.diameter_px / 2 + 3 * self.blur_px + 1 + hypot(*self.smear)
        return _box((self.x, self.y), (self.x, self.y), reach)

    @property
    def shape(self) -> tuple[str, list[list[float]], float]:
        return self.kind, [[self.x, self.y]], self.diameter_px + hypot(*self.smear)

    def draw(self, canvas: np.ndarray, top: int = 0) -> None:
        where, x, y = _window(self.box, canvas, top)
        x, y, (u, v) = x - self.x, y - self.y, self.smear
        if u or v:
            along = np.clip((x * u + y * v) / (u * u + v * v), -1, 1)
            x, y = x - along * u, y - along * v
        depth = self.diameter_px / 2 - np.hypot(x, y)
        cover = ndtr(depth / self.blur_px)
        if self.hollow:
            cover -= self.hollow * ndtr((depth - 2 - self.diameter_px / 15) / self.blur_px)
        canvas[where] += self.contrast * cover


Flaw = Scratch | Disc
