"""Stored results judged by another spec, without their images."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ..report.record import Record, failing_classes
from ..report.stored import is_damaged, part_key, pictures_name, read_record, result_files
from ..spec.keys import within
from ..spec.table import Spec
from .folder import fields_digest, open_folder
from .jobs import Job, Outcome

# Release 0.1.0 stored no shapes. An array's defect may have any, and an area takes the most room.
_SHAPES = {"scratch": "line", "bubble": "spot", "speck": "spot", "stain": "area", "pattern": "area"}
_LATER_KEYS = dict.fromkeys(("label", "depth_px", "edge_distance_px"))


class Graded(NamedTuple):
    file: Path
    time: str
    verdict: str
    grade: str | None
    failed_by: frozenset[str]  # the names of rules
    lowered_by: frozenset[str]  # those that keep a passing part from the next better grade


def _early_evidence(record: Record) -> Record:
    """Release 0.1.0 told its findings and doubts only in the reason, among the broken limits."""
    told = [] if record["verdict"] == "pass" else record["reason"].split("; ")
    others = [sentence for sentence in told if "over the limit max_" not in sentence]
    found = any(map(failing_classes, record["tiles"]))
    findings, doubts = (others, []) if found else ([], others)
    if record["verdict"] == "fail" and record["coverage"] < 1:
        doubts.append(f"only {100 * record['coverage']:.4g}% of the part was inspected")
    return {
        "findings": findings,
        "doubts": doubts,
        "part_px": record["inspected_px"],
        "placement": [0, 0, 0],
        "min_contrast": 0,
        "polarity": 0,
        "min_coverage": record["coverage"],
        "gaps": [],
    }


def _records_in(source: Path) -> Iterator[tuple[Path, Record]]:
    """None may be passed over, or a lot could pass without its worst part."""
    is_empty = True
    for file in result_files([source]):
        if record := read_record(file):
            is_empty = False
            yield file, record
        elif is_damaged(file):
            raise ValueError(f"{file} is a damaged result: delete it, and inspect its image again")
    if is_empty:
        raise ValueError(f"there are no results in {source}: make them with inspect --out")


class Regrader:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._native = cache(spec._native)
        self._digest = cache(lambda size: fields_digest(spec._fields(size)))

    def grade_all(self, sources: Sequence[Path]) -> list[Graded]:
        """Each part once, by its latest inspection, and in the order of those."""
        latest: dict[tuple[str, str], Graded] = {}
        for file, stored in chain.from_iterable(map(_records_in, sources)):
            key, time = part_key(stored), stored["inspection_time"]
            if key in latest and latest[key].time >= time:
                continue
            record = self._judged(file, stored)
            violations = record["violations"]
            failed_by = {one["rule"] for one in violations if one["fails"]}
            if record.get("evidence", {}).get("findings"):
                failed_by.add("a finding that no spec allows, such as a class of the network")
            lowered_by = {
                one["rule"]
                for one in violations
                if record["verdict"] == "pass" and one["grade"] == violations[0]["grade"]
            }
            outcome = record["verdict"], record["grade"]
            latest[key] = Graded(file, time, *outcome, frozenset(failed_by), frozenset(lowered_by))
        return sorted(latest.values(), key=lambda part: part.time)

    def write(self, parts: Sequence[Graded], out: Path) -> None:
        """Records are read again, since all of them together may not fit in memory."""
        for file in out.glob("*.json"):
            if (record := read_record(file)) and "spec" not in record["digests"]:
                raise ValueError(f"{out} holds the results of an inspection: choose another --out")
        with open_folder(out) as folder:
            for part in parts:
                stored = read_record(part.file)
                assert stored is not None
                record = self._judged(part.file, stored)
                # The crops do not depend on the verdict, as the overlay does.
                pictures = part.file.parent / pictures_name(part.file.stem)
                has_pictures = record["files"] and pictures.is_file()
                files = {"pictures": pictures.read_bytes()} if has_pictures else {}
                path, digest = Path(record["path"]), record["digests"]["image"]
                outcome = Outcome(
                    part.verdict, record["reason"], not digest, files, record=record, digest=digest
                )
                folder.store(Job(path, record["image"], name=part.file.stem), outcome)

    def _judged(self, file: Path, stored: Record) -> Record:
        if not stored["width"]:  # the image could not be read
            digests = stored["digests"] | {"spec": ""}
            return stored | {"grade": None, "violations": [], "digests": digests}
        size = stored["pixel_size_um"] and tuple(stored["pixel_size_um"])
        with within(f"{file} cannot be judged by this spec"):
            record = stored if "evidence" in stored else self._completed(stored)
            defects = record["defects"]
            answer = self._native(size).judge(
                defects, record["width"], record["height"], size, record["evidence"]
            )
            if answer["unanswered"]:
                raise ValueError(answer["unanswered"][0])
        for defect, *marks in zip(defects, answer["rejected"], answer["zones"], strict=True):
            defect["rejected"], defect["zone"] = marks
        # No later inspection may take this for its own, current result.
        digests = record["digests"] | dict.fromkeys(("settings", "spec"), self._digest(size))
        return record | answer["judgement"] | {"digests": digests}

    def _completed(self, record: Record) -> Record:
        kinds = {defect["kind"] for defect in record["defects"]}
        if "pattern" in kinds and self._spec._asks_for_shapes():
            raise ValueError(
                "it is from release 0.1.0, which stored no shapes of an array's defects"
            )
        defects = [d | _LATER_KEYS | {"shape": _SHAPES[d["kind"]]} for d in record["defects"]]
        return record | {"defects": defects, "evidence": _early_evidence(record)}


def yield_lines(spec: Spec, parts: Sequence[Graded]) -> Iterator[str]:
    """The yield by grade, and the rules that cost the most."""

    def row(count: int, what: str) -> str:
        return f"{count:8} {count / len(parts):7.1%}  {what}"

    counts = Counter((part.verdict, part.grade) for part in parts)
    passed = sum(part.verdict == "pass" for part in parts)
    yield f"{spec.name}: {passed} of {len(parts)} parts pass, a yield of {passed / len(parts):.1%}"
    for grade in spec.grades:
        verdict = "pass" if grade in spec.passing else "fail"
        yield row(counts[verdict, grade], f"grade {grade} ({verdict})")
    if not spec.grades:
        yield row(passed, "pass")
    yield row(counts["fail", None], "no grade (fail)" if spec.grades else "fail")
    yield row(counts["not_inspected", None], "not_inspected")

    # Sorted, so that ties go by name and not by the order in which the files were found.
    failing = Counter(sorted(rule for part in parts for rule in part.failed_by))
    alone = Counter(rule for part in parts if len(part.failed_by) == 1 for rule in part.failed_by)
    if failing:
        yield "Rules that fail the most parts"
    for rule, count in failing.most_common():
        yield row(count, f"{rule} ({alone[rule]} break no other rule)")
    lowering = Counter(sorted(rule for part in parts for rule in part.lowered_by))
    if lowering:
        yield "Rules that lower the grade of the most passing parts"
    for rule, count in lowering.most_common():
        yield row(count, rule)
