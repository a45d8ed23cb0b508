"""Shaped parts. Shapes are in the part's own pixels, about its middle; levels are grey levels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

_CELL = 8  # px; cells far from every edge are drawn whole


@dataclass(frozen=True)
class Rectangle:
    """A shape for a Part. x and y are its middle, and corner_px is the radius of its corners."""

    x: float  # of its middle
    y: float
    width: float
    height: float
    corner_px: float = 0  # the radius

    def distance(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """To its edge, negative inside."""
        across = np.abs(x - self.x) - (self.width / 2 - self.corner_px)
        down = np.abs(y - self.y) - (self.height / 2 - self.corner_px)
        beyond = np.hypot(np.maximum(across, 0), np.maximum(down, 0))
        return beyond + np.minimum(np.maximum(across, down), 0) - self.corner_px


@dataclass(frozen=True)
class Circle:
    """A shape for a Part. x and y are its centre."""

    x: float
    y: float
    radius: float

    def distance(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """To its edge, negative inside."""
        return np.hypot(x - self.x, y - self.y) - self.radius


Shape = Rectangle | Circle


@dataclass(frozen=True)
class Chip:
    """An arc bitten out of an edge; or with `extra`, one that sticks out."""

    x: float  # on the edge
    y: float
    inward: tuple[float, float]  # of length 1
    depth_px: float
    length_px: float  # at least twice the depth
    extra: bool = False

    def distance(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """To the arc, negative within the chip."""
        radius = self.length_px**2 / (8 * self.depth_px) + self.depth_px / 2
        shift = (self.depth_px - radius) * (-1 if self.extra else 1)
        arc = Circle(self.x + shift * self.inward[0], self.y + shift * self.inward[1], radius)
        near = Circle(self.x, self.y, self.length_px)  # the rest of the circle is no chip
        return np.maximum(arc.distance(x, y), near.distance(x, y))


@dataclass(frozen=True)
class Pose:
    """Where a Part's middle lies in a scan, and how far it is turned counter-clockwise."""

    x: float  # of the part's middle in the scan
    y: float
    angle_deg: float = 0  # counter-clockwise as viewed

    def to_scan(self, x: float, y: float) -> tuple[float, float]:
        cos, sin = self._axis
        return self.x + x * cos + y * sin, self.y - x * sin + y * cos

    def to_part(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cos, sin = self._axis
        return (x - self.x) * cos - (y - self.y) * sin, (x - self.x) * sin + (y - self.y) * cos

    @property
    def _axis(self) -> tuple[float, float]:
        return math.cos(math.radians(self.angle_deg)), math.sin(math.radians(self.angle_deg))


@dataclass(frozen=True)
class Part:
    """For a GlassScan, whose `level` is that of the glass. The defaults are a dark field's."""

    pieces: Sequence[Shape]
    holes: Sequence[Shape] = ()  # one across an edge is a notch
    prints: Sequence[tuple[Shape, float]] = ()  # each with its contrast
    chips: Sequence[Chip] = ()
    ground: float = 5
    glow: float = 140  # of the edges; negative for the dark edges of a backlit part
    glow_px: float = 2  # the deviation of its profile

    def distance(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """To the nearest edge, negative on the glass."""
        distance = np.min([piece.distance(x, y) for piece in self.pieces], axis=0)
        for hole in self.holes:
            distance = np.maximum(distance, -hole.distance(x, y))
        for chip in self.chips:
            own = chip.distance(x, y)
            distance = np.minimum(distance, own) if chip.extra else np.maximum(distance, -own)
        return distance

    def clearance(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """To the nearest edge or print, positive on plain glass."""
        return np.min([-self.distance(x, y), *(s.distance(x, y) for s, _ in self.prints)], axis=0)

    def chipped(
        self, rng: np.random.Generator, depth_px: float, length_px: float, extra: bool = False
    ) -> "Part":
        """A copy with one more chip, at random on a piece's edge and clear of holes and print."""
        for _ in range(1000):
            piece = self.pieces[int(rng.integers(len(self.pieces)))]
            (x, y), inward = point_on(piece, rng)
            others = [*self.holes, *(shape for shape, _ in self.prints), *self.chips]
            if all(other.distance(np.array(x), np.array(y)) > length_px for other in others):
                chip = Chip(x, y, inward, depth_px, length_px, extra)
                return replace(self, chips=[*self.chips, chip])
        raise ValueError(f"the part has no room for a chip of {length_px} px")

    def draw(self, glass: np.ndarray, top: int, pose: Pose) -> None:
        """Cuts the part out of some rows of endless glass."""
        rows, columns = (np.arange(0, size, _CELL) + _CELL / 2 for size in glass.shape)
        x, y = pose.to_part(columns, rows[:, np.newaxis] + top)
        distance, reach = self.distance(x, y), _CELL + 4 * self.glow_px

        def spread(cells: np.ndarray) -> np.ndarray:
            return cells.repeat(_CELL, 0).repeat(_CELL, 1)[: len(glass), : glass.shape[1]]

        glass[spread(distance >= reach)] = self.ground
        near = np.nonzero(spread((distance < reach) & (self.clearance(x, y) < reach)))
        x, y = pose.to_part(near[1] + 0.5, near[0] + top + 0.5)
        distance, levels = self.distance(x, y), glass[near]
        for shape, contrast in self.prints:
            levels += contrast * np.clip(0.5 - shape.distance(x, y), 0, 1)
        levels += (self.ground - levels) * np.clip(0.5 + distance, 0, 1)
        glass[near] = levels + self.glow * np.exp(-0.5 * (distance / self.glow_px) ** 2)


def point_on(
    shape: Shape, rng: np.random.Generator
) -> tuple[tuple[float, float], tuple[float, float]]:
    """A place on its edge, at random, and the way inwards there."""
    heading = rng.uniform(0, 2 * math.pi)
    way = np.array([math.cos(heading), math.sin(heading)])
    place = np.array([shape.x, shape.y], float)
    for _ in range(100):
        place -= way * shape.distance(*place)
    slope = [shape.distance(*(place - d)) - shape.distance(*(place + d)) for d in np.eye(2) / 10]
    inward = np.array(slope) / np.linalg.norm(slope)
    return (float(place[0]), float(place[1])), (float(inward[0]), float(inward[1]))


def cover_glass(width: float = 700, height: float = 1300) -> Part:
    """A phone's, with holes for its camera and its earpiece, and a logo."""
    return Part(
        [Rectangle(0, 0, width, height, 0.12 * width)],
        [
            Circle(-0.25 * width, -0.42 * height, 0.04 * width),
            Rectangle(0, -0.42 * height, 0.25 * width, 0.04 * width, 0.02 * width),
        ],
        [(Rectangle(0, 0.42 * height, 0.2 * width, 0.05 * width, 0.01 * width), 90)],
    )


def random_part(rng: np.random.Generator, width: float, height: float) -> Part:
    """A cover glass, a lens or two lenses within that size, with holes and print at random."""
    kind = rng.choice(["cover", "cover", "lens", "lenses"])
    pieces: list[Shape]
    if kind == "cover":
        sides = rng.uniform(0.7, 1, 2) * (width, height)
        pieces = [Rectangle(0, 0, sides[0], sides[1], rng.uniform(0.02, 0.3) * sides.min())]
        room = 0.6 * sides / 2
    else:
        radius = rng.uniform(0.8, 1) * min(width / 2, height / (2 if kind == "lens" else 4.4))
        places = [0] if kind == "lens" else [-1.2 * radius, 1.2 * radius]
        pieces = [Circle(0, y, radius) for y in places]
        room = np.full(2, 0.5 * radius)

    def feature(side: int) -> Shape:
        size = rng.uniform(0.15, 0.3) * room.min()
        x, y = rng.uniform(-0.8, 0.8) * room[0], pieces[0].y + side * rng.uniform(0.6, 1) * room[1]
        return Circle(x, y, size) if rng.random() < 0.5 else Rectangle(x, y, 2.4 * size, size, 4)

    holes = [feature(-1)] if rng.random() < 0.7 else []
    prints = [(feature(1), rng.choice([-25, 60, 120]))] if rng.random() < 0.7 else []
    return Part(pieces, holes, prints, glow=rng.uniform(60, 180), glow_px=rng.uniform(1, 2))


def random_pose(
    rng: np.random.Generator, part: Part, width: int, height: int, turn_deg: float = 5
) -> Pose:
    """Any that keeps the part in a scan of that size, with some ground all round."""
    margin_px = 20
    frame = np.linspace(0, 1, 200)
    x = np.concatenate([frame, frame, 0 * frame, 0 * frame + 1]) * width
    y = np.concatenate([0 * frame, 0 * frame + 1, frame, frame]) * height
    for _ in range(10_000):
        pose = Pose(rng.uniform(0, width), rng.uniform(0, height), rng.uniform(-turn_deg, turn_deg))
        middles = np.array([pose.to_scan(piece.x, piece.y) for piece in part.pieces])
        within = ((middles > 0) & (middles < (width, height))).all()
        if within and part.distance(*pose.to_part(x, y)).min() > margin_px:
            return pose
    raise ValueError(f"the part does not fit a scan of {width} x {height} px")
