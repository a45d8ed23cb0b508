"""Learns what a part looks like: its silhouette, and the range of levels at its edges and print.

All is in the frame of the first sighting, cut to the part. What most scans do not show is a flaw
of one of them, and is not learned.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from .. import _core
from ..fields import Fields
from .restless import REACH, Rim
from .sightings import Sighting, Sightings, reduced
from .silhouette import deviation, disc, filled, grown, shrunk, without_dust

_SQUARE, _REGIONS = _core.PART_SQUARE, _core.REGIONS
_CELL = 16  # samples that share one level of the glass
_LEAST_TOLERANCE_PX = 2.0  # a bin
_FRINGE = 32  # samples beside the part that its glow or its shadow may reach
_LEVEL_SLACK = 0.2  # the share by which the contrast of an edge or of print may differ
# Deviations of the smoothed noise. Print reaches the first somewhere, and ends at the second.
_PRINT_DEVIATIONS, _TAIL_DEVIATIONS = 7, 3
_NEARLY_ALL = 0.75  # of the scans
_NOTABLE_TOLERANCE_PX = 4  # with more, a chip of 8 px may not show
# As in the core: deviations of the ground from which the glass differs from it, the share of that
# difference within which a level is the ground's, and the radius of a patch in samples.
_DISTINCT, _GROUND_SHARE, _PATCH = 6, 0.3, 2.5
_TAIL = 16  # samples over which print or a glow may fade
_LEAST_PRINT = 12  # samples; in one scan, anything shorter is dust


def _common(stack: np.ndarray) -> np.ndarray:
    """The median; of two middle values, the one nearer to plain glass."""
    ordered = np.sort(stack, axis=0)
    return np.clip(0, ordered[(len(stack) - 1) // 2], ordered[len(stack) // 2])


def _distances(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def _depths(inside: np.ndarray) -> np.ndarray:
    """From the silhouette, negative outside."""
    return np.where(inside, _distances(inside) - 0.5, 0.5 - _distances(~inside))


def _glass_level(picture: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """The local level of plain glass, carried on under all else."""
    size = tuple(math.ceil(side / _CELL) for side in picture.shape[::-1])
    sums, shares = (
        cv2.resize(values, size, interpolation=cv2.INTER_AREA)
        for values in (picture * plain, plain.astype(np.float32))
    )
    levels = filled(sums / np.maximum(shares, 1e-6), shares < 0.75 * shares.max())
    return cv2.resize(cv2.medianBlur(levels, 5), picture.shape[::-1])


def _in_nearly_all(regions: np.ndarray, shown: list[np.ndarray]) -> np.ndarray:
    """Those of some regions that nearly every scan shows a fair part of.

    Flaws in different places can still overlap in most of a few scans.
    """
    count, labels = cv2.connectedComponents(regions.view(np.uint8))
    areas = np.bincount(labels[regions], minlength=count)
    seen = [np.bincount(labels[regions & own], minlength=count) > areas / 4 for own in shown]
    return (np.mean(seen, axis=0) >= _NEARLY_ALL)[labels]


def _marks(stack: np.ndarray, common: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """Where the levels are not those of plain glass."""
    scans = len(stack)
    smooth = cv2.GaussianBlur(common, (0, 0), 1.2)
    noise = max(deviation(smooth[plain]) * math.sqrt(min(scans, 4)), 0.1)
    plainly = np.abs(smooth) > _PRINT_DEVIATIONS * noise
    marks = without_dust(plainly, _LEAST_PRINT if scans == 1 else 0)
    marks = _in_nearly_all(marks, [levels * common > common**2 / 3 for levels in stack])
    fading = np.abs(smooth) > _TAIL_DEVIATIONS * noise
    for _ in range(_TAIL):
        marks |= grown(marks, 1) & fading
    return marks


class _Template:
    def __init__(self, sightings: Sightings) -> None:
        self._sightings, self._step = sightings, sightings.step
        found = sightings.found
        left, top, *sides = cv2.boundingRect(found[0].silhouette.inside.view(np.uint8))
        self._corner = np.array([left, top]) - _FRINGE - _SQUARE // 2
        self._size = tuple(
            (side + 2 * _FRINGE) // _SQUARE * _SQUARE + 2 * _SQUARE for side in sides
        )
        insides = [self._placed(s, s.silhouette.inside.view(np.uint8)).view(bool) for s in found]
        # With an even split, a chip in one scan is likelier than extra glass in the other.
        absent = np.asarray(2 * np.sum(insides, axis=0, dtype=np.uint8) < len(found))
        self.inside = ~_in_nearly_all(absent, [~own for own in insides])
        self.depths = _depths(self.inside)
        offsets = [np.abs(self.depths[own & ~shrunk(own, 1)] - 0.5) for own in insides]
        usual = np.median([np.quantile(offset, 0.9) for offset in offsets])
        self.tolerance = max(float(usual) + 1, _LEAST_TOLERANCE_PX / self._step)
        # A scan says nothing of where it is chipped itself.
        self._chipped = [
            grown((own != self.inside) & (np.abs(self.depths) > 2 * self.tolerance), _TAIL)
            for own in insides
        ]
        self._ground = float(np.median([s.silhouette.ground for s in found]))
        self._plain = self._placed(found[0], found[0].silhouette.plain.view(np.uint8)).view(bool)

    def fields(self, flat_fields: list[Fields]) -> Fields:
        """The recipe's, with "notes" for its user."""
        marks, lows, highs = np.zeros_like(self.inside), [], []
        for channel, flat_field in enumerate(flat_fields):
            stack = np.stack(list(self._contrasts(channel, flat_field)))
            common = _common(stack)
            marks |= (own := _marks(stack, common, self._plain))
            low, high, restless = self._range(stack, common * grown(own, 1))
            marks |= restless
            lows.append(low)
            highs.append(high)
            if channel == self._sightings.guide:
                glow = self._glow(common)
                beside = self._ground - flat_field["level"]
                blind = (low <= beside) & (high >= beside)
                solid = self._solid(stack, beside)
        marks = grown(marks, self.tolerance - 1) | (np.abs(self.depths) <= 2 * self.tolerance)
        regions = np.select(
            [self.depths < -_FRINGE, self.depths < 0, self.depths <= self.tolerance + 1, marks],
            [np.uint8(_REGIONS[name]) for name in ("ground", "fringe", "edge", "detail")],
            np.uint8(_REGIONS["glass"]),
        )
        squares = self._squares(regions)
        sole = squares.max(axis=(2, 3))
        stored = (sole != squares.min(axis=(2, 3))) | (sole > _REGIONS["ground"])
        numbers = np.where(stored, stored.cumsum().reshape(stored.shape) - 1, -1.0 - sole)
        found = self._sightings.found
        fields: Fields = {
            "step_px": self._step,
            "tolerance_px": self.tolerance * self._step,
            "glow_px": glow * self._step,
            "rim_px": self._depth_of(marks) * self._step,
            "blind_px": self._depth_of(blind) * self._step,
            "least_scale": min(s.pose[3] for s in found),
            "most_scale": max(s.pose[3] for s in found),
            "guide": self._sightings.guide,
            "least_step": self._sightings.least_step,
            "ground": self._ground,
            "ground_noise": float(np.median([s.silhouette.ground_noise for s in found]))
            * self._step,
            "edges": self._edges(grown(marks, 2)),
            "silhouette": self._sides(),
            "axes": self._axes(glow),
            "squares": numbers,
            "regions": squares[stored],
            "solid": self._squares(solid.view(np.uint8))[stored],
        }
        for channel, bounds in enumerate(zip(lows, highs, strict=True)):
            fields[f"ranges{channel}"] = np.stack([self._squares(b)[stored] for b in bounds], -1)
        return fields | {"notes": "\n".join(self._notes(marks))}

    def _notes(self, marks: np.ndarray) -> Iterator[str]:
        sides = cv2.boundingRect(self.inside.view(np.uint8))[2:]
        width, height = (side * self._step for side in sides)
        yield f"learned a part of {width} x {height} px; what lies around it is not inspected"
        apart = cv2.connectedComponents((marks | ~self.inside).view(np.uint8))[1]
        count = len(np.setdiff1d(np.unique(apart[marks]), apart[self.depths < 0]))
        if count and len(self._sightings.found) == 1:
            yield f"one scan cannot tell print from flaws; marks taken for print: {count}"
        if (slack := self.tolerance * self._step) > _NOTABLE_TOLERANCE_PX:
            yield f"the scans' edges differ by {slack:.0f} px, so chips show from twice that depth"
        if missed := ", ".join(self._sightings.missed):
            yield f"left out, as they do not show that part whole: {missed}"

    def _placed(self, sighting: Sighting, picture: np.ndarray) -> np.ndarray:
        """Samples are not blended, which would dull a thin glow."""
        *origin, angle, scale = sighting.pose
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        turn *= scale
        shift = np.array(origin) / self._step + turn @ (self._corner + 0.5) - 0.5
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        matrix = np.column_stack([turn, shift])
        return cv2.warpAffine(picture, matrix, self._size, None, flags, cv2.BORDER_REPLICATE)

    def _contrasts(self, channel: int, flat_field: Fields) -> Iterator[np.ndarray]:
        """Each scan's bins, less its plain glass."""
        scans, gain, offset = self._sightings.scans, flat_field["gain"], flat_field["offset"]
        for sighting in self._sightings.found:
            picture = reduced(scans, sighting.index, channel, self._step, gain, offset)
            picture -= _glass_level(picture, sighting.silhouette.plain)
            yield self._placed(sighting, cv2.blur(picture, (2, 2)) if self._step == 1 else picture)

    def _range(self, stack: np.ndarray, common: np.ndarray) -> tuple[np.ndarray, ...]:
        """Its low and high ends, and where the scans differ more than by their noise."""
        for contrasts, chipped in zip(stack, self._chipped, strict=True):
            contrasts[chipped] = common[chipped]
        steps = cv2.morphologyEx(common, cv2.MORPH_GRADIENT, disc(2))
        printed = without_dust(steps > self._sightings.least_step, REACH) & (
            self.depths > REACH / 2
        )
        rim = Rim(self.depths, _distances(~printed), stack, self._plain)
        bounds, restless = [], np.zeros_like(self.inside)
        for sign in (-1, 1):
            reach: np.ndarray = cv2.dilate(sign * common, disc(self.tolerance))
            reach += _LEVEL_SLACK * np.abs(reach)
            allowed = rim.highest(sign * stack, reach)
            bounds.append(sign * np.maximum(reach, allowed))
            restless |= allowed > reach
        return *bounds, restless

    def _solid(self, stack: np.ndarray, ground: float) -> np.ndarray:
        """Where the scans show no patch of the ground's level, so that one is missing glass."""
        if abs(ground) < _DISTINCT * self._sightings.found[0].silhouette.ground_noise:
            return np.zeros_like(self.inside)
        like_ground = np.abs(stack - ground) < _GROUND_SHARE * abs(ground)
        patches = [grown(shrunk(own, _PATCH), _PATCH + self.tolerance) for own in like_ground]
        shown = np.sum(patches, axis=0, dtype=np.uint8) >= min(2, len(stack))
        return ~shown & (self.depths > self.tolerance)

    def _glow(self, common: np.ndarray) -> float:
        """The depth of the edge itself: that of its glow's crest, if it has one."""
        near = (self.depths > 0) & (self.depths < _TAIL)
        layers, levels = self.depths[near].astype(int), common[near]
        profile = np.bincount(layers, levels) / np.maximum(np.bincount(layers), 1)
        crest = int(np.argmax(profile))
        glows = profile[crest] > 2 * max(abs(profile[0]), abs(profile[-1]), 1)
        return crest + 0.5 if glows else 0.0

    def _depth_of(self, marks: np.ndarray) -> float:
        """How far in they reach, along most of the edge."""
        near = (self.depths > 0) & (self.depths < _FRINGE)
        layers = self.depths[near].astype(int)
        return float(np.count_nonzero(np.bincount(layers, marks[near]) > np.bincount(layers) / 2))

    def _edges(self, marks: np.ndarray) -> np.ndarray:
        edges = self._sightings.found[0].edges[:, :4].copy()
        edges[:, :2] -= self._corner * self._step
        x, y = np.clip(edges[:, :2] // self._step, 0, np.array(self._size) - 1).astype(int).T
        return edges[marks[y, x] & (self.depths[y, x] > -_TAIL)]

    def _outlines(self) -> list[np.ndarray]:
        # Doubled, the centres of the outermost samples lie within a quarter of the silhouette.
        doubled = cv2.resize(self.inside.view(np.uint8), None, None, 2, 2, cv2.INTER_NEAREST)
        outlines = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        return [(cv2.approxPolyDP(o, 2, True)[:, 0] + 0.5) * self._step / 2 for o in outlines]

    def _sides(self) -> np.ndarray:
        return np.vstack([np.hstack([o, np.roll(o, 1, axis=0)]) for o in self._outlines()])

    def _axes(self, glow: float) -> np.ndarray:
        """The top left corner of the box around the part, and that box's angle."""
        points = np.vstack(self._outlines())
        _, sides, degrees = cv2.minAreaRect(points.astype(np.float32))
        angle = math.radians((degrees + 45) % 90 - 45)
        hull = cv2.contourArea(cv2.convexHull(points.astype(np.float32)))
        # A round part has no sides to go by, and fills 79% of its box.
        if hull < 0.85 * sides[0] * sides[1] or abs(angle) > math.radians(10):
            angle = 0
        axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
        return np.append(((points @ axes.T).min(axis=0) + glow * self._step) @ axes, angle)

    @staticmethod
    def _squares(plane: np.ndarray) -> np.ndarray:
        return plane.reshape(len(plane) // _SQUARE, _SQUARE, -1, _SQUARE).swapaxes(1, 2)


def learn_part(sightings: Sightings, flat_fields: list[Fields]) -> Fields:
    """The recipe's fields, with "notes" for its user."""
    return _Template(sightings).fields(flat_fields)
