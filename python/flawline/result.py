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
    """What became of a pixel."""

    INSPECTED = 0
    IGNORED = 1  # by a mask
    OUTSIDE = 2  # the part
    NOT_INSPECTED = 3  # the result's reason gives the cause


@dataclass(slots=True)
class Defect:
    """Sizes in µm are None unless the recipe knows the pixel size."""

    # The core passes these by position.
    kind: str
    box: Box  # x0, y0, x1, y1, ends exclusive
    x: float
    y: float
    score: float  # 1 is the recipe's threshold
    contrast: float | None  # grey levels against the surroundings, signed
    angle_deg: float  # in [0, 180), counter-clockwise from the x axis as the image is viewed
    length_px: float
    width_px: float
    diameter_px: float  # of a disc with the same area
    area_px: float
    length_um: float | None
    width_um: float | None
    diameter_um: float | None
    area_um2: float | None
    path: tuple[tuple[float, float], ...] = field(repr=False)  # of a line; else empty
    crop: np.ndarray | None = field(repr=False, compare=False)  # at most 96 × 96, of crop_box
    crop_box: Box = field(repr=False)
    shape: str = "spot"  # or "line", or "area"
    # It breaks a rule, and fails the part. That is known only once the scan is finished.
    rejected: bool = field(default=False, compare=False)
    cell: tuple[int, int] | None = None  # of an array: the row and column of its period
    expected_crop: np.ndarray | None = field(default=None, repr=False, compare=False)
    label: str | None = None  # a taught class
    zone: str | None = field(default=None, compare=False)  # of the spec; as late as `rejected`
    depth_px: float | None = None  # of a chip
    edge_distance_px: float | None = field(default=None, compare=False)
    depth_um: float | None = None
    confidence: float | None = None  # in the label, from 0 to 1


@dataclass(frozen=True)
class Violation:
    """A limit that the part breaks."""

    rule: str
    measured: float
    limit: float
    unit: str
    grade: str | None  # the worst that it rules out
    zone: str | None
    fails: bool  # it leaves no grade that passes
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
    verdict: Literal["pass", "fail", "not_inspected"]
    reason: str
    defects: list[Defect]
    width: int
    height: int
    coverage: float  # the share of the part's pixels, but for ignored ones, that was inspected
    inspected_px: int
    pixel_size_um: tuple[float, float] | None = None
    tiles: Sequence[Tile] = ()  # of a surface inspection
    grade: str | None = None  # the best of the spec's that the part meets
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
        """Height × width numbers of flawline.Status: inspected, ignored, outside, not inspected."""
        return _core.render_statuses(self._statuses, self.width, self.height)

    def score_map(self) -> np.ndarray:
        """Height × width scores of an array inspection: over 1 is a defect, NaN has no score."""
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
