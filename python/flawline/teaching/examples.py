"""Pairs a user's labelled boxes with what the recipe itself finds, to give examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from .._core import NUISANCE
from ..evaluation.matching import finds, is_near
from ..io.boxes import Labelled, check_inside
from ..io.images import Image
from ..result import Box, Defect, Result
from .detector import Detector

# The class of dust, and of candidates under the threshold, that have no label. They passed before
# teaching, and still do; but an incomplete table does not vouch for them, so they excuse no others.
PASSED = ""
# Times the recipe's sensitivity. The least that reaches the labelled defects is taken.
_REACHES = (1.25, 1.5, 2.0, 3.0)
_SPARE_REACH = 1.25  # defects to come will be fainter than the faintest that was labelled
_FAINTEST_SHARE = 0.01  # of the labels, which may be out of reach
_MOST_FAINT_PER_MEGAPIXEL = 100  # each takes about a millisecond in every inspection
_LEAST_SHARE_OF_LABEL = 0.25  # of its length: a smaller candidate may be dust that lies in its box
_SMALL_LABEL_PX = 32


class Part(NamedTuple):
    name: str
    image: Image
    labels: Sequence[Labelled]


@dataclass
class Example:
    part: int
    box: Box
    label: str | None  # None if nothing is known of it, so that it is only judged
    candidate: Defect | None  # None for a box as the user drew it
    is_marked: bool = True  # by a box of the user's; if not, its label is only presumed

    @property
    def score(self) -> float:
        return self.candidate.score if self.candidate else np.nan

    @property
    def contrast(self) -> float:
        contrast = self.candidate.contrast if self.candidate else None
        return np.nan if contrast is None else contrast

    @property
    def measured(self) -> tuple[Box, float, float, bool]:
        """As the core's classes take it."""
        return self.box, self.score, self.contrast, self.kind == "speck"

    @property
    def kind(self) -> str | None:
        return self.candidate.kind if self.candidate else None


class Survey(NamedTuple):
    reach: float
    specks: bool  # whether specks are among the examples
    before: list[Result]  # of the untaught recipe
    reached: list[Result]  # at that reach, but scored as the untaught recipe would
    examples: list[Example]


def longer_side(box: Box) -> int:
    return max(box[2] - box[0], box[3] - box[1])


def clipped(box: Box, shape: tuple[int, int]) -> Box:
    return max(box[0], 0), max(box[1], 0), min(box[2], shape[1]), min(box[3], shape[0])


def _overlap(one: Box, other: Box) -> float:
    sides = np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2])
    both = sides.clip(0).prod()
    return both / (sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in (one, other)) - both)


def _inspected(detector: Detector, part: Part, reach: float) -> Result:
    try:
        result = detector.inspect(part.image, reach)
    except ValueError as error:
        raise ValueError(f"{part.name}: {error}") from error
    check_inside(part.labels, (result.height, result.width), part.name)
    return result


def _standing_for(labels: Sequence[Labelled], result: Result) -> Iterator[list[Defect]]:
    """For each label, the candidates that show what it marks."""
    boxes = np.array([d.box for d in result.defects], int).reshape(-1, 4)
    centres = np.array([(d.x, d.y) for d in result.defects]).reshape(-1, 2)
    for _, box in labels:
        length = longer_side(box)
        found = [result.defects[k] for k in np.flatnonzero(finds(boxes, centres, np.array(box)))]
        yield [
            d
            for d in found
            if length <= _SMALL_LABEL_PX
            or longer_side(d.box) >= _LEAST_SHARE_OF_LABEL * length
            or (d.score >= 1 and d.kind != "speck")
        ]


def _label_scores(parts: Sequence[Part], results: Sequence[Result]) -> np.ndarray:
    """Of the best candidate for each labelled defect; 0 if it has none."""
    return np.array(
        [
            max((d.score for d in found), default=0)
            for part, result in zip(parts, results, strict=True)
            for one, found in zip(part.labels, _standing_for(part.labels, result), strict=True)
            if one.name != NUISANCE
        ]
    )


def _affordable(
    detector: Detector, parts: Sequence[Part], reach: float, most: float
) -> list[Result] | None:
    results = []
    for part in parts:
        results.append(_inspected(detector, part, reach))
        if (most := most - sum(d.score < 1 for d in results[-1].defects)) < 0:
            return None
    return results


def _choose_reach(
    detector: Detector, parts: Sequence[Part], before: list[Result]
) -> tuple[float, list[Result]]:
    def suffices(reach: float, scores: np.ndarray) -> bool:
        return not len(scores) or reach * np.quantile(scores, _FAINTEST_SHARE) >= _SPARE_REACH

    most = _MOST_FAINT_PER_MEGAPIXEL * sum(one.width * one.height for one in before) / 1e6
    # Only the images that have a faint label can ask for more reach.
    of_part = [_label_scores([part], [one]) for part, one in zip(parts, before, strict=True)]
    is_faint = np.array([(scores < _SPARE_REACH).any() for scores in of_part])
    faint, settled = list(compress(parts, is_faint)), list(compress(of_part, ~is_faint))
    tried = {1.0: np.concatenate(of_part)}
    for reach in _REACHES:
        if suffices(max(tried), tried[max(tried)]):
            break
        if (results := _affordable(detector, faint, reach, most)) is None:
            break
        tried[reach] = np.concatenate([_label_scores(faint, results), *settled])
    while True:
        # No reach helps with a label that none of them found.
        scores = tried[max(tried)]
        reach = next((one for one in tried if suffices(one, scores[scores > 0])), max(tried))
        if results := before if reach == 1 else _affordable(detector, parts, reach, most):
            return reach, results
        tried = {one: scores for one, scores in tried.items() if one < reach}


def _examples_of(index: int, part: Part, result: Result, complete: bool) -> Iterator[Example]:
    claims: dict[int, tuple[float, str]] = {}
    for (name, box), found in zip(part.labels, _standing_for(part.labels, result), strict=True):
        yield Example(index, clipped(box, (result.height, result.width)), name, None)
        if not found:
            continue
        chosen = [max(found, key=lambda d: _overlap(d.box, box))]
        # A dismissal is about one call, and not about a stronger defect that lies across it.
        chosen += [max(found, key=lambda d: d.score)] * (name != NUISANCE)
        for one in chosen:
            claim = _overlap(one.box, box), name
            if name != NUISANCE or longer_side(one.box) <= 2 * longer_side(box):
                claims[id(one)] = max(claims.get(id(one), claim), claim)
    boxes = np.array([d.box for d in result.defects], int).reshape(-1, 4)
    near = np.zeros(len(boxes), bool)
    for _, box in part.labels:
        near |= is_near(boxes, np.array(box))
    for defect, is_fringe in zip(result.defects, near, strict=True):
        passed = defect.score < 1 or (defect.kind == "speck" and not defect.rejected)
        unmarked = NUISANCE if complete else PASSED if passed else None
        label = claims[id(defect)][1] if id(defect) in claims else None if is_fringe else unmarked
        yield Example(index, defect.box, label, defect, id(defect) in claims)


def survey(detector: Detector, parts: Sequence[Part], complete: bool) -> Survey:
    before = [_inspected(detector, part, 1) for part in parts]
    reach, reached = _choose_reach(detector, parts, before)
    examples = [
        example
        for index, (part, result) in enumerate(zip(parts, reached, strict=True))
        for example in _examples_of(index, part, result, complete)
    ]

    # Dust is left to its limit, unless it fails parts in error or is what the user marked.
    specks = any(
        one.kind == "speck" and one.label not in (None, PASSED, NUISANCE) for one in examples
    ) or any(
        d.kind == "speck" and d.rejected and (complete or _is_dismissed(d, part))
        for part, result in zip(parts, before, strict=True)
        for d in result.defects
    )
    kept = [e for e in examples if e.kind != "chip" and (specks or e.kind != "speck")]
    return Survey(reach, specks, before, reached, kept)


def _is_dismissed(defect: Defect, part: Part) -> bool:
    return any(name == NUISANCE and _overlap(defect.box, box) > 0 for name, box in part.labels)
