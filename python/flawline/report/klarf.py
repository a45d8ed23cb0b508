"""KLARF 1.2, the defect list that yield systems load. A part is one die, with y upwards."""

import math
from typing import Any, NamedTuple
from urllib.parse import quote

from .. import __version__
from .._core import NUISANCE, UNKNOWN
from ..limits import KINDS
from .record import REVIEW, Record, calls, class_of

_COLUMNS = (
    "DEFECTID XREL YREL XINDEX YINDEX XSIZE YSIZE DEFECTAREA DSIZE CLASSNUMBER TEST "
    "ROUGHBINNUMBER FINEBINNUMBER"  # 1 if it fails the part; the number of its zone
)
_STATION = 'InspectionStationID "flawline"'
_FIRST_KINDS = ("pattern", "scratch", "bubble", "speck", "stain")  # classes 1 to 5 of any recipe


class Lot(NamedTuple):
    name: str
    step: str
    setup: str
    device: str = "DEVICE"
    slot: int = 1
    classes: tuple[str, ...] = ()  # in the order of their numbers
    zones: tuple[str, ...] = ()  # likewise


def class_names(recipe: Any) -> tuple[str, ...]:
    """All that the recipe can report. Yield systems keep the numbers, so add only at the end."""
    taught = (NUISANCE, UNKNOWN, *recipe.classes) if recipe.classes else ()
    return tuple(dict.fromkeys([*_FIRST_KINDS, *recipe._intake.failing, REVIEW, *KINDS, *taught]))


def zone_names(recipe: Any) -> tuple[str, ...]:
    fields = recipe._fields
    return tuple(
        fields[f"spec/zones/{k}/name"] for k in range(int(fields.get("spec/zone_count", 0)))
    )


def is_own_klarf(content: bytes) -> bool:
    return _STATION.encode() in content


def _text(text: str) -> str:
    """The format is ASCII and has no escapes: a quote or a semicolon would end the record."""
    return '"' + quote(text, safe=" !#$&'()*+,/:<=>?@[]^{|}", errors="backslashreplace") + '"'


def _listed(head: str, rows: list[str]) -> str:
    return "\n ".join([head, *rows])


def _lookup(head: str, numbers: dict[str, int]) -> str:
    return _listed(f"{head} {len(numbers)}", [f"{n} {_text(name)}" for name, n in numbers.items()])


def klarf_text(record: Record, name: str, lot: Lot) -> str:
    across, down = record["pixel_size_um"]
    width, height = record["width"] * across, record["height"] * down
    found = calls(record)
    numbers = {kind: number for number, kind in enumerate(lot.classes, 1)}
    zones = {zone: number for number, zone in enumerate(lot.zones, 1)}
    rows = []
    for index, one in enumerate(found, 1):
        x0, y0, x1, y1 = one["box"]
        sizes = (x1 - x0) * across, (y1 - y0) * down
        area, length = one["area_um2"] or math.prod(sizes), one["length_um"] or max(sizes)
        rows.append(
            f"{index} {one['x'] * across:.3f} {height - one['y'] * down:.3f} 0 0 "
            f"{sizes[0]:.3f} {sizes[1]:.3f} {area:.3f} {length:.3f} {numbers[class_of(one)]} 1 "
            f"{one.get('rejected', one['kind'] != REVIEW):d} {zones.get(one.get('zone', ''), 0)}"
        )
    inspected = record["inspected_px"] * across * down
    per_cm2 = len(rows) * 1e8 / max(inspected, 1)
    time = record["inspection_time"].astimezone().strftime("%m-%d-%y %H:%M:%S")
    records = [
        "FileVersion 1 2",
        f"FileTimestamp {time}",
        f'{_STATION} "{__version__}" "flawline"',
        "SampleType WAFER",
        f"ResultTimestamp {time}",
        f"LotID {_text(lot.name)}",
        f"SampleSize 1 {math.ceil(math.hypot(width, height) / 1000)}",
        f"DeviceID {_text(lot.device)}",
        f"SetupID {_text(lot.setup)} {time}",
        f"StepID {_text(lot.step)}",
        "SampleOrientationMarkType FLAT",
        "OrientationMarkLocation DOWN",
        f"DiePitch {width:.3f} {height:.3f}",
        "DieOrigin 0.000 0.000",
        f"WaferID {_text(name)}",
        f"Slot {lot.slot}",
        f"SampleCenterLocation {width / 2:.3f} {height / 2:.3f}",
        # KLARF has no records for these two, so only a spec that needs them adds them.
        *([f"PartGrade {_text(record['grade'])}"] if record["grade"] else []),
        *([_lookup("ZoneLookup", zones)] if zones else []),
        _lookup("ClassLookup", numbers),
        "InspectionTest 1",
        _listed("SampleTestPlan 1", ["0 0"]),
        f"AreaPerTest {inspected:.10e}",
        f"DefectRecordSpec {len(_COLUMNS.split())} {_COLUMNS} ",
        _listed("DefectList", rows),
        "SummarySpec 5 TESTNO NDEFECT DEFDENSITY NDIE NDEFDIE ",
        _listed("SummaryList", [f"1 {len(rows)} {per_cm2:.6f} 1 {min(len(rows), 1)}"]),
        "EndOfFile",
    ]
    return ";\n".join(records) + ";\n"
