"""The one kind of result that both inspectors give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from .errors import describe

if TYPE_CHECKING:
    from .surface.tiles import Tile

Box = tuple[int, int, int, int]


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
    path: tuple[tuple[float, float], ...] = field(repr=False)  # of a scratch; else empty
    crop: np.ndarray | None = field(repr=False, compare=False)  # at most 96 × 96, of crop_box
    crop_box: Box = field(repr=False)


@dataclass(frozen=True, repr=False)
class Result:
    verdict: Literal["pass", "fail", "not_inspected"]
    reason: str
    defects: list[Defect]
    width: int
    height: int
    coverage: float  # the share of the pixels outside the ignore mask that was inspected
    inspected_px: int
    pixel_size_um: tuple[float, float] | None = None
    tiles: Sequence["Tile"] = ()  # of a surface inspection
    _render_scores: Callable[[], np.ndarray] | None = field(default=None, compare=False)

    @classmethod
    def _of_error(cls, error: BaseException) -> Self:
        return cls("not_inspected", describe(error), [], 0, 0, 0.0, 0)

    def score_map(self) -> np.ndarray:
        """Height × width scores of an array inspection: over 1 is a defect, NaN not inspected."""
        if self._render_scores is None:
            raise ValueError("only the result of an array inspection has a score map")
        return self._render_scores()

    def __repr__(self) -> str:
        size = f"{self.width} x {self.height} px"
        return f"<Result: {self.verdict} ({self.reason}), {len(self.defects)} defects in {size}>"

    def _repr_html_(self) -> str:
        from .report.review import notebook_html

        return notebook_html(self)

    def __bool__(self) -> bool:
        # `if recipe.inspect(image):` would otherwise pass every part.
        raise TypeError("a Result is neither true nor false: compare its verdict with 'pass'")
