"""A result as plain data, for JSON."""

from dataclasses import fields
from typing import Any

from ..result import Defect, Result

SCHEMA_VERSION = 1
_DEFECT_FIELDS = [field.name for field in fields(Defect) if not field.name.startswith("crop")]


def _rounded(value: Any) -> Any:
    return round(value, 3) if isinstance(value, float) else value


def to_record(result: Result, image: str) -> dict[str, Any]:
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
    }
