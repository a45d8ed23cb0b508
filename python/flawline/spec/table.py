"""A customer's specification."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

from .. import _core
from ..fields import Fields, nested
from ..result import Defect, Result, with_violations
from .checks import Check
from .keys import entries, plain, within, word, words
from .rules import read_rule
from .zones import Zone, edge_is_metric, read_zone, zone_fields

MAX_ZONES = 64  # the core keeps a set of zones in one word
_attributes = attrgetter(*Defect.__slots__)


class Spec:
    """A customer's specification: rules, with the zones and grades that they name.

        spec = Spec(
            [{"allow": True}, {"zone": "view", "max_count": {"A": 0, "B": 2}}],
            zones={"view": {"beyond_edge_mm": 2}},
            grades=["A", "B"],
            passing=["A", "B"],
        )

    A rule chooses defects and limits them, and a defect that no rule covers fails the part. The
    arguments are the keys of a spec's TOML file, which docs/specs.md lists. `grades` go from best
    to worst, and `passing` names those that pass. `folder` is where masks are looked for.
    Give the spec to a recipe's `with_spec`, or give a finished result to `judge`.
    """

    def __init__(
        self,
        rules: Sequence[Mapping[str, Any]],
        *,
        zones: Mapping[str, Mapping[str, Any]] | None = None,
        grades: Sequence[str] = (),
        passing: Sequence[str] | None = None,
        name: str = "spec",
        folder: str | os.PathLike[str] = ".",
    ) -> None:
        self._name = word("name", name)
        self._grades = () if grades in ((), []) else words("grades", grades)
        self._passing = _passing_grades(self._grades, passing)
        self._zones = _read_zones({} if zones is None else zones, Path(folder))
        self._checks = _read_rules(rules, self._grades, self.zones)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """From a TOML file. Its masks are read now, from beside it."""
        path = Path(path)
        with within(path):
            try:
                table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            except UnicodeDecodeError:
                raise ValueError("it is not UTF-8 text: save it as UTF-8") from None
            entries(table, plain("name", "grades", "passing", "zones", "rules"))
            table.setdefault("name", path.stem)
            return cls(table.pop("rules", []), **table, folder=path.parent)

    @classmethod
    def iso_10110_7(cls, text: str) -> Self:
        """From a drawing's indication, such as "5/3x0.16; L2x0.01; E0.5", for the whole part."""
        return cls._of_standard(text, {"iso_10110_7": text})

    @classmethod
    def scratch_dig(cls, text: str, *, aperture_mm: float, um_per_scratch_number: float) -> Self:
        """MIL-PRF-13830B, such as "60-40", for the whole part.

        `aperture_mm` is the diameter of the clear aperture, or of a circle with its area. Scratch
        numbers are visual. Agree with the customer whether 60 is 60 µm wide
        (`um_per_scratch_number=1`) or 6 µm (0.1).
        """
        numbers = {"aperture_mm": aperture_mm, "um_per_scratch_number": um_per_scratch_number}
        return cls._of_standard(text, {"scratch_dig": text} | numbers)

    @classmethod
    def _of_standard(cls, text: str, rule: Mapping[str, Any]) -> Self:
        read_rule(rule, (), ())  # so that a mistake is not blamed on a "rule 1"
        name = " ".join(text.split())
        return cls([rule], grades=[name], name=name)

    @property
    def name(self) -> str:
        """Its `name` key, or else its file's name."""
        return self._name

    @property
    def grades(self) -> tuple[str, ...]:
        """The grades' names, from best to worst."""
        return self._grades

    @property
    def passing(self) -> tuple[str, ...]:
        """The grades that pass."""
        return self._passing

    @property
    def zones(self) -> tuple[str, ...]:
        """The zones' names, in the order in which they were given."""
        return tuple(zone.name for zone in self._zones)

    def judge(self, result: Result) -> Result:
        """The result that inspecting the same image with this spec would give."""
        if result._evidence is None:  # the image could not be read
            return result
        size = result.pixel_size_um
        answer = self._native(size).judge(
            result.defects, result.width, result.height, size, result._evidence
        )
        marks = zip(result.defects, answer["rejected"], answer["zones"], strict=True)
        defects = [_marked(*mark) for mark in marks]
        return replace(result, **with_violations(answer["judgement"], defects))

    def _asks_for_shapes(self) -> bool:
        return any(check.subject.shapes for check in self._checks)

    def _native(self, pixel_size_um: tuple[float, float] | None) -> _core.Spec:
        size = {} if pixel_size_um is None else {"pixel_size_um": list(pixel_size_um)}
        return _core.Spec(self._fields(pixel_size_um) | size)

    def _fields(self, pixel_size_um: tuple[float, float] | None) -> Fields:
        fields = zone_fields(self._zones, pixel_size_um) | {
            "name": self.name,
            "grades": "\n".join(self.grades),
            "passing_grades": max(len(self.passing), 1),
            "rule_count": len(self._checks),
        }
        for k, (check, grade) in enumerate(self._checks.items()):
            fields |= nested(f"rules/{k}", check.fields() | {"grade": grade})
        return nested("spec", fields)

    def __repr__(self) -> str:
        return f"<Spec {self.name!r}: {len(self._checks)} limits, {len(self._zones)} zones>"


def _marked(defect: Defect, rejected: bool, zone: str | None) -> Defect:
    if (defect.rejected, defect.zone) == (rejected, zone):
        return defect
    copy = Defect(*_attributes(defect))  # dataclasses.replace is slow for a million
    copy.rejected, copy.zone = rejected, zone
    return copy


def _passing_grades(grades: tuple[str, ...], passing: object) -> tuple[str, ...]:
    if passing is None:
        if len(grades) > 1:
            raise ValueError(f'say which grades pass, as in passing = ["{grades[0]}"]')
        return grades
    named = words("the passing grade", passing, grades)
    best = grades[: len(named)]
    if failing := [grade for grade in best if grade not in named]:
        raise ValueError(f"grade {failing[0]} does not pass, but a worse one does")
    return best


def _read_zones(tables: object, folder: Path) -> list[Zone]:
    if not isinstance(tables, Mapping):
        raise ValueError("each zone is a table with a name, as in [zones.border]")
    if len(tables) > MAX_ZONES:
        raise ValueError(f"there are {len(tables)} zones, but at most {MAX_ZONES} are possible")
    zones: list[Zone] = []
    for name, table in tables.items():
        with within(f"zone {name!r}"):
            zones.append(read_zone(word("its name", name), table, [z.name for z in zones], folder))
    edge_is_metric(zones)
    return zones


def _read_rules(tables: object, grades: Sequence[str], zones: Sequence[str]) -> dict[Check, int]:
    if not isinstance(tables, list | tuple) or not tables:
        raise ValueError("a spec needs a list of rules, each under [[rules]]")
    checks: dict[Check, int] = {}
    earlier: dict[object, list[tuple[int, Check]]] = {}
    for number, table in enumerate(tables, 1):
        named = isinstance(table, Mapping) and "name" in table
        with within(f"rule {number}" + (f" ({table['name']})" if named else "")):
            for check, grade in read_rule(table, grades, zones).items():
                rivals = earlier.setdefault(check.subject, [])
                for other_number, other in rivals:
                    if other_number != number and _contradict(check, other):
                        raise ValueError(
                            f"'{check.name}' contradicts '{other.name}' of rule {other_number}, "
                            "which is for the same defects"
                        )
                rivals.append((number, check))
                checks[check] = max(grade, checks.get(check, 0))
    return checks


def _contradict(first: Check, second: Check) -> bool:
    """Two checks on the same subject."""
    if first.name.endswith(": allow") != second.name.endswith(": allow"):
        return True
    asks = [(c.test, c.measure, c.unit, c.circle, c.only_if) for c in (first, second)]
    return asks[0] == asks[1] and first.limit != second.limit
