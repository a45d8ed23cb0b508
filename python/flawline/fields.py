"""A recipe is a flat mapping from names like "lattice/pitch" to text, numbers and arrays."""

from collections.abc import Mapping
from typing import Any

Fields = dict[str, Any]


def nested(prefix: str, fields: Mapping[str, Any]) -> Fields:
    return {f"{prefix}/{name}": value for name, value in fields.items()}


def group(fields: Mapping[str, Any], prefix: str) -> Fields:
    start = f"{prefix}/"
    return {name[len(start) :]: value for name, value in fields.items() if name.startswith(start)}
