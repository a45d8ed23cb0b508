"""A result as plain data, for JSON."""

from dataclasses import asdict, fields
from typing import Any

from ..result import Defect, Result
from ..surface.tiles import Tiles

SCHEMA_VERSION = 1
_DEFECT_FIELDS = [field.name for field in fields(Defect) if not field.name.startswith("crop")]


def _rounded(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_rounded(part) for part in value]
    return round(value, 3) if isinstance(value, float) else value


def to_record(result: Result, image: str) -> dict[str, Any]:
    tiles = result.tiles
    return {
        "schema_version": SCHEMA_VERSION,
        "image": image,
        "verdict": result.verdict,
        "reason": result.reason,
        "width": result.width,
        "height": result.height,
        "coverage": result.coverage,
        "defects": [
            {name: _rounded(getattr(defect, name)) for name in _DEFECT_FIELDS}
            for defect in result.defects
        ],
        # A tile that is not listed has no defects.
        "tiles": [asdict(tile) for tile in tiles.noted()] if isinstance(tiles, Tiles) else [],
    }
