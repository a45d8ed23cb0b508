"""The review page's data, kept to a size that a browser opens. The review.*.js files draw it."""

import html
from collections import Counter
from operator import itemgetter
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np
import orjson

from ..io.boxes import BEFORE_NON_TEXT
from ..result import Result
from .page import asset, page
from .record import Record, broken_rules, calls, category_counts, to_record
from .selection import certainty, fair_shares, most_important
from .stored import part_key

_SCRIPTS = ("review.data.js", "review.labels.js", "review.map.js", "review.lists.js", "review.js")
_MOST_CALLS, _MOST_OF_A_PART = 200_000, 50_000
_PICTURE_BYTES = 48 << 20
_NOTEBOOK_CALLS = 1000
_PART_KEYS = ("image", "verdict", "reason", "width", "height", "pixel_size_um")
_COLUMNS = ("kind", "box", "score", "length_px", "width_px", "length_um", "width_um", "area_px")
# Tiles and older results lack some of these.
_OPTIONAL = ("path", "zone", "rejected", "label", "confidence")


class _Source(NamedTuple):
    path: str  # of the image
    time: str  # of its inspection
    pictures: Path | None
    certainty: float  # of its least certain call


def _part(record: Record, most: int) -> Record:
    found = calls(record)
    certainties = list(map(certainty, found))
    chosen = most_important(found, certainties, most) if found else []
    columns = (
        range(len(found)),
        *(map(itemgetter(name), found) for name in _COLUMNS),
        map(broken_rules(record).get, range(len(found))),
        *([one.get(name) or None for one in found] for name in _OPTIONAL),
        np.round(certainties, 3).tolist(),
    )
    rows = list(zip(*columns, strict=True))
    return {key: record[key] for key in _PART_KEYS} | {
        "grade": record.get("grade"),
        "recipe": record.get("recipe_name"),
        "violations": [(one["rule"], one["message"]) for one in record.get("violations", ())],
        "counts": category_counts(record),
        "total": len(found),
        "rows": [rows[k] for k in chosen],
    }


def _html(parts: list[Record]) -> str:
    columns = "index", *_COLUMNS, "rules", *_OPTIONAL, "certainty"
    content = {"columns": columns, "beforeNonText": BEFORE_NON_TEXT, "parts": parts}
    # With no "<" in it, no text can end the script element.
    data = orjson.dumps(content).decode().replace("<", "\\u003c")
    body = f'{asset("review.html")}<script type="application/json" id="data">{data}</script>'
    return page("Inspection report", body, "".join(map(asset, _SCRIPTS)), asset("review.css"))


def _tails(path: str) -> list[tuple[str, ...]]:
    parts = PureWindowsPath(path.casefold()).parts
    return [parts[k:] for k in range(len(parts))]


def _add_crops(part: Record, pictures: Record, budget: int) -> int:
    """The hatching in any case, and the most important crops. Gives the bytes that they take."""
    part |= {key: pictures[key] for key in ("gaps", "layer_step", "view_step") if key in pictures}
    part["crops"], used = [], len(part.get("gaps", ""))
    for crop in pictures["crops"]:
        if used + (size := sum(map(len, crop[1:]))) <= budget:
            part["crops"].append(crop)
            used += size
    return used


def _add_pictures(group: list[tuple[Record, Path]], budget: int) -> int:
    """Crops are shared fairly. Whole views go to the first parts. Gives the bytes that are left."""
    shares = fair_shares([file.stat().st_size for _, file in group], 2 * budget // 3)
    sizes = []
    for (part, file), share in zip(group, shares, strict=True):
        pictures = orjson.loads(file.read_bytes())
        budget -= _add_crops(part, pictures, share)
        sizes.append({key: len(pictures.get(key, "")) for key in ("preview", "heat", "detail")})
    views: dict[int, str] = {}
    for k, size in enumerate(sizes):
        if (wanted := size["preview"] + size["heat"]) <= budget:
            views[k], budget = "preview", budget - wanted
    # Sharper views get a third of the rest, or a few dozen parts would fill any page.
    spare = budget // 3
    for k in views:
        if 0 < (more := sizes[k]["detail"] - sizes[k]["preview"]) <= spare:
            views[k], spare, budget = "detail", spare - more, budget - more
    for k, view in views.items():  # read again, since all of them may not fit in memory
        part, file = group[k]
        pictures = orjson.loads(file.read_bytes())
        part |= {"view": pictures[view], "heat": pictures.get("heat")}
    return budget


class Review:
    """Takes any number of results, and keeps the page to a size that a browser can open."""

    def __init__(self) -> None:
        self._parts: list[Record] = []
        self._sources: list[_Source] = []
        self._rows = 0

    def add(self, record: Record, pictures: Path) -> None:
        part = _part(record, _MOST_OF_A_PART)
        # The operator's labels are stored under this, so they follow the pixels and not the name.
        part["key"] = "/".join(part_key(record)) if record["width"] else None
        file = pictures if record["files"] and pictures.exists() else None
        least = min((row[-1] for row in part["rows"]), default=float("inf"))
        self._parts.append(part)
        self._sources.append(_Source(record["path"], record["inspection_time"], file, least))
        self._rows += len(part["rows"])
        if self._rows > 2 * _MOST_CALLS:
            self._trim()

    def html(self) -> str:
        self._trim()
        self._name_for_export()
        doubtful_first = sorted(self._pairs(), key=lambda pair: pair[1].certainty)
        budget = _PICTURE_BYTES
        for is_clean in (False, True):  # a pass with nothing to review gets what the others leave
            group = [
                (part, source.pictures)
                for part, source in doubtful_first
                if source.pictures
                and (part["verdict"] == "pass" and source.certainty >= 1) == is_clean
            ]
            budget = min(_add_pictures(group, max(budget, 0)), _PICTURE_BYTES // 4)
        return _html(self._parts)

    def _pairs(self) -> list[tuple[Record, _Source]]:
        return list(zip(self._parts, self._sources, strict=True))

    def _name_for_export(self) -> None:
        """Each part gets a name by which `teach` finds its image and no other.

        An earlier part gets none, since its path now holds another part.
        """
        by_time = sorted(self._pairs(), key=lambda pair: pair[1].time)
        newest = {source.path: part for part, source in by_time}
        ends = Counter(tail for path in newest for tail in _tails(path))
        for path, part in newest.items():
            is_clear = ends[PureWindowsPath(part["image"].casefold()).parts] == 1
            part["file"] = part["image"] if is_clear else path

    def _trim(self) -> None:
        shares = fair_shares([len(part["rows"]) for part in self._parts], _MOST_CALLS)
        for part, share in zip(self._parts, shares, strict=True):
            del part["rows"][share:]
        self._rows = sum(shares)


def notebook_html(result: Result) -> str:
    """The verdict as plain text too, for viewers that drop frames."""
    from .pictures import close_pictures

    record = to_record(result, "")
    heading = f"<p><b>{result.verdict}</b>: {html.escape(result.reason)}</p>"
    if not (found := calls(record)):
        return heading
    part = _part(record, _NOTEBOOK_CALLS) | close_pictures(result, found, _NOTEBOOK_CALLS, {})
    inner = html.escape(_html([part]))
    frame = f'<iframe sandbox="allow-scripts" width="100%" height="640" srcdoc="{inner}"></iframe>'
    return heading + frame
