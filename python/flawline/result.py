"""The one kind of result that both inspectors give."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from importlib import import_module
from typing import Any, Literal, Self

import numpy as np

from . import _core
from .errors import describe
from .tiles import Tile

Box = tuple[int, int, int, int]


class Status(IntEnum):
    """What became of a pixel, as `Result.status_map` gives it.

    INSPECTED pixels were compared with a good part. IGNORED ones are under a mask, and OUTSIDE ones
    lie beside the part. NOT_INSPECTED ones could not be judged, and the result's reason says why.
    """

    INSPECTED = 0
    IGNORED = 1
    OUTSIDE = 2
    NOT_INSPECTED = 3


@dataclass(slots=True)
class Defect:
    """One place where the part differs from a good one. Pixel (0, 0) spans 0 to 1.

    kind: "pattern" in an array; "scratch", "bubble", "speck", "stain" or "chip" in glass.
    shape: "spot", "line" or "area".
    box: x0, y0, x1, y1, with the ends exclusive. x and y are the centre.
    score: how strong the evidence is. 1 is the recipe's threshold.
    contrast: grey levels against the surroundings, negative if dark. The paper's method has none.
    angle_deg: in [0, 180), counter-clockwise from the x axis as the image is viewed.
    length_px, width_px, area_px: its size. diameter_px is that of a disc with the same area.
    length_um, width_um, area_um2, diameter_um: the same, or None if the pixel size is not known.
    depth_px, depth_um: how far a chip reaches into the part.
    path: points along a line; empty for other shapes.
    crop: the pixels of crop_box, at most 96 × 96. expected_crop shows an array's good part there.
    cell: the row and column of an array's period.
    label, confidence: the taught class, and its probability.
    rejected: whether it breaks a rule that fails the part.
    zone: the spec's zone that it lies in.
    edge_distance_px: the distance to the part's edge, or None if the image shows no edge.

    The last three are settled when the scan is finished, and do not count in comparisons.
    """

    # The core passes these by position.
    kind: str
    box: Box
    x: float
    y: float
    score: float
    contrast: float | None
    angle_deg: float
    length_px: float
    width_px: float
    diameter_px: float
    area_px: float
    length_um: float | None
    width_um: float | None
    diameter_um: float | None
    area_um2: float | None
    path: tuple[tuple[float, float], ...] = field(repr=False)
    crop: np.ndarray | None = field(repr=False, compare=False)
    crop_box: Box = field(repr=False)
    shape: str = "spot"
    rejected: bool = field(default=False, compare=False)
    cell: tuple[int, int] | None = None
    expected_crop: np.ndarray | None = field(default=None, repr=False, compare=False)
    label: str | None = None
    zone: str | None = field(default=None, compare=False)
    depth_px: float | None = None
    edge_distance_px: float | None = field(default=None, compare=False)
    depth_um: float | None = None
    confidence: float | None = None


@dataclass(frozen=True)
class Violation:
    """A limit that the part breaks. Its `message` says so in a sentence.

    rule: the rule's name and the limit's key.
    measured, limit, unit: what the part has, and what the rule allows.
    grade: the worst grade that it rules out, or None if the spec has no grades.
    zone: the rule's zone, or None for the whole part.
    fails: whether it rules out every grade that passes.
    defects: those that break it.
    """

    rule: str
    measured: float
    limit: float
    unit: str
    grade: str | None
    zone: str | None
    fails: bool
    message: str
    defects: list[Defect] = field(repr=False)

    def __str__(self) -> str:
        return self.message


def with_violations(judgement: dict[str, Any], defects: list[Defect]) -> dict[str, Any]:
    """The core's answer, in which violations are dicts that hold the indices of their defects."""
    violations = [
        Violation(**one | {"defects": [defects[k] for k in one["defects"]]})
        for one in judgement["violations"]
    ]
    return judgement | {"defects": defects, "violations": violations}


@dataclass(frozen=True, repr=False)
class Result:
    """What an inspection found. It has no truth value: compare its verdict with "pass".

    verdict: "pass", "fail", or "not_inspected" if nothing failed the part but there is doubt.
    reason: why, in words.
    defects: all that were found, within the limits or not.
    grade: the best grade of the spec that the part meets, or None.
    violations: the limits that it breaks, the gravest first.
    width, height: of the image, in pixels.
    coverage: the share of the part that was inspected, not counting ignored pixels.
    inspected_px: the number of pixels that were inspected.
    pixel_size_um: the recipe's (x, y) size, or None.
    tiles: the 224 × 224 tiles of a surface inspection, row by row.
    """

    verdict: Literal["pass", "fail", "not_inspected"]
    reason: str
    defects: list[Defect]
    width: int
    height: int
    coverage: float
    inspected_px: int
    pixel_size_um: tuple[float, float] | None = None
    tiles: Sequence[Tile] = ()
    grade: str | None = None
    violations: list[Violation] = field(default_factory=list)
    # What judging it again takes, besides the defects. result.schema.json describes it.
    _evidence: dict[str, Any] | None = field(default=None, compare=False)
    # Rows of x0, y0, x1, y1 and a Status, for all that was not inspected.
    _statuses: np.ndarray = field(default_factory=lambda: np.zeros((0, 5), np.int32), compare=False)
    _scores: np.ndarray | None = field(default=None, compare=False)

    @classmethod
    def _of_error(cls, error: BaseException) -> Self:
        return cls("not_inspected", describe(error), [], 0, 0, 0.0, 0)

    def status_map(self) -> np.ndarray:
        """A height × width array that holds the flawline.Status of each pixel."""
        return _core.render_statuses(self._statuses, self.width, self.height)

    def score_map(self) -> np.ndarray:
        """A height × width array of an array inspection's scores.

        Over 1 is a spot, while lines and areas add up from lower scores. NaN has no score.
        """
        if self._scores is None:
            raise ValueError(
                "only the result of an array inspection has a score map, and a long stream drops it"
            )
        return _core.render_scores(self._scores, self._statuses, self.width, self.height)

    def __repr__(self) -> str:
        size = f"{self.width} x {self.height} px"
        outcome = self.verdict + (f", grade {self.grade}" if self.grade else "")
        return f"<Result: {outcome} ({self.reason}), {len(self.defects)} defects in {size}>"

    def _repr_html_(self) -> str:
        """Notebooks call this. The report builds on results, so it is looked up only then."""
        return import_module(".report.review", __package__).notebook_html(self)

    def __bool__(self) -> bool:
        # `if recipe.inspect(image):` would otherwise pass every part.
        raise TypeError("a Result is neither true nor false: compare its verdict with 'pass'")
