"""What to expect of a taught recipe. Each image is judged by classes fitted without it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .. import _core
from .._core import NUISANCE, UNKNOWN
from ..evaluation.curve import RecallCurve
from ..evaluation.matching import match
from ..result import Box, Result
from .detector import Detector
from .examples import Example, Part, Survey

_ENOUGH_EXAMPLES, _ENOUGH_NUISANCE = 20, 200


class Seen(NamedTuple):
    """An example, as classes that were fitted without its image name it."""

    example: Example
    label: str
    confidence: float
    gain: float  # of its score
    picture: np.ndarray


class Doubt(NamedTuple):
    image: str
    box: Box
    given: str
    proposed: str
    confidence: float
    picture: np.ndarray


class Performance(NamedTuple):
    curve: RecallCurve
    found: Counter[str]  # labels, by class
    dismissed_calls: int  # boxes labelled nuisance that still fail their part

    @classmethod
    def of(cls, parts: Sequence[Part], results: Sequence[Result]) -> Self:
        images, found, calls = [], Counter[str](), 0
        for part, result in zip(parts, results, strict=True):
            defects = [one for one in part.labels if one.name != NUISANCE]
            images.append(match(result, [one.box for one in defects]))
            scores = images[-1].label_scores
            found.update(d.name for d, score in zip(defects, scores, strict=True) if score > 0)
            false = [one.box for one in part.labels if one.name == NUISANCE]
            calls += int((match(result, false).label_scores > 0).sum()) if false else 0
        return cls(RecallCurve.of(images), found, calls)


def _judged_again(detector: Detector, found: Survey, seen: Sequence[Seen]) -> list[Result]:
    labels = {id(one.example.candidate): one.label for one in seen}
    gains = {id(one.example.candidate): one.gain for one in seen}
    spec, results = _core.Spec(detector.fields), []
    for result in found.reached:
        listed = [d for d in result.defects if id(d) in labels or d.score >= 1]
        defects = [
            replace(d, label=labels.get(id(d), d.kind), score=d.score * gains.get(id(d), 1))
            for d in listed
        ]
        size = result.width, result.height
        answer = spec.judge(defects, *size, result.pixel_size_um, result._evidence or {})
        for defect, rejected in zip(defects, answer["rejected"], strict=True):
            defect.rejected = rejected
        results.append(replace(result, defects=defects))
    return results


def _doubts(parts: Sequence[Part], seen: Sequence[Seen], complete: bool) -> list[Doubt]:
    """Boxes that look like another class, and defects that a complete table may have left out."""
    doubts = []
    for example, label, confidence, _, picture in seen:
        is_unmarked = example.label == NUISANCE and not example.is_marked
        is_checked = example.candidate is None or (complete and is_unmarked)
        if is_checked and label != example.label and not np.isnan(confidence):  # NaN is dust
            given = "no label" if example.candidate else str(example.label)
            doubts.append(
                Doubt(parts[example.part].name, example.box, given, label, confidence, picture)
            )
    return sorted(doubts, key=lambda doubt: -doubt.confidence)


@dataclass(frozen=True, repr=False)
class Outlook:
    counts: Counter[str]  # of the labelled boxes
    nuisance_examples: int
    reach: float
    complete: bool
    confusion: dict[str, Counter[str]]  # the given class, then the one that was proposed
    before: Performance
    after: Performance | None  # None if the images are too few to hold any out
    doubts: list[Doubt]  # the most certain first

    @classmethod
    def of(
        cls,
        detector: Detector,
        parts: Sequence[Part],
        found: Survey,
        seen: Sequence[Seen],
        complete: bool,
    ) -> Self:
        confusion = defaultdict[str, Counter[str]](Counter)
        for one in seen:
            if one.example.candidate is None:
                confusion[str(one.example.label)][one.label] += 1
        return cls(
            Counter(name for part in parts for name, _ in part.labels),
            sum(one.label == NUISANCE and one.candidate is not None for one in found.examples),
            found.reach,
            complete,
            dict(sorted(confusion.items())),
            Performance.of(parts, found.before),
            Performance.of(parts, _judged_again(detector, found, seen)) if seen else None,
            _doubts(parts, seen, complete),
        )

    @property
    def balanced_accuracy(self) -> float | None:
        shares = [row[name] / row.total() for name, row in self.confusion.items()]
        return float(np.mean(shares)) if shares else None

    @property
    def worse(self) -> list[str]:
        """All that teaching made worse, as sentences."""
        before, after = self.before, self.after
        if after is None:
            return []
        sentences = [
            f"{after.found[name]} of {self.counts[name]} {name} boxes are found, "
            f"and {count} were before"
            for name, count in sorted(before.found.items())
            if after.found[name] < count
        ]
        if (now := after.curve.strays[-1]) > (earlier := before.curve.strays[-1]):
            sentences.append(f"there are {now:.2f} strays an image, and were {earlier:.2f} before")
        return sentences

    @property
    def notes(self) -> list[str]:
        notes = [f"teaching made this worse: {sentence}" for sentence in self.worse]
        if self.after is None:
            notes.append("the defects are all on one image, so what was taught could not be tested")
        few = [n for n, count in self.counts.items() if count < _ENOUGH_EXAMPLES and n != NUISANCE]
        if few:
            listed = ", ".join(f"{name} ({self.counts[name]})" for name in sorted(few))
            notes.append(f"a class needs about {_ENOUGH_EXAMPLES} examples: add to {listed}")
        if 0 < self.nuisance_examples < _ENOUGH_NUISANCE:
            notes.append(
                f"there are {self.nuisance_examples} examples of nuisance, and it takes about "
                f"{_ENOUGH_NUISANCE} to dismiss most false calls"
            )
        return notes

    def confusion_rows(self) -> list[list[str]]:
        """With a header. Each row is a given class, and each column a proposed one."""
        proposed = {name for row in self.confusion.values() for name in row}
        names = [*self.confusion, *sorted(proposed - self.confusion.keys(), key=UNKNOWN.__eq__)]
        rows = [[name, *(str(row[n]) for n in names)] for name, row in self.confusion.items()]
        return [["labelled \\ named", *names], *rows]

    def performance_rows(self) -> list[list[str]]:
        """With a header."""
        both = [one for one in (self.before, self.after) if one]
        rows = [["", "before", "after"][: len(both) + 1]]
        rows += [
            [f"found of {count} {name}", *(str(one.found[name]) for one in both)]
            for name, count in sorted(self.counts.items())
            if name != NUISANCE
        ]
        if count := self.counts[NUISANCE]:
            rows.append([f"rejected of {count} nuisance", *(str(p.dismissed_calls) for p in both)])
        strays = "strays an image" + ("" if self.complete else ", or defects with no label")
        rows.append(["recall", *(f"{one.curve.recall[-1]:.3f}" for one in both)])
        return [*rows, [strays, *(f"{one.curve.strays[-1]:.2f}" for one in both)]]

    def __repr__(self) -> str:
        def table(rows: list[list[str]]) -> str:
            first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
            lines = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in rows)
            return "\n".join(map("  ".join, lines))

        sections = [table(self.performance_rows())]
        if (accuracy := self.balanced_accuracy) is not None:
            sections.insert(0, f"{table(self.confusion_rows())}\nbalanced accuracy {accuracy:.1%}")
        return "\n\n".join(filter(None, [*sections, "\n".join(f"note: {n}" for n in self.notes)]))
