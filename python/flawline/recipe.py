"""What both inspectors are: immutable fields that are saved as one file."""

import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from . import _core
from .fields import Fields
from .limits import Limit, limit_fields, stored_limits

PixelSize = float | tuple[float, float]


def pair(name: str, value: PixelSize) -> np.ndarray:
    """One positive number, or one for x and one for y."""
    values = np.asarray(value, dtype=float)
    if values.shape not in ((), (2,)) or not ((values > 0) & np.isfinite(values)).all():
        raise ValueError(f"{name} is {value!r}, but must be a positive number or an (x, y) pair")
    return np.broadcast_to(values, 2).copy()


def common_fields(
    pixel_size_um: PixelSize | None, limits: Mapping[str, Limit] | None, min_coverage: float
) -> Fields:
    fields = limit_fields(limits) | {"min_coverage": min_coverage}
    if pixel_size_um is not None:
        fields["pixel_size_um"] = pair("pixel_size_um", pixel_size_um)
    return fields


class Recipe:
    _fields: Fields

    def _adopt(self, fields: Fields) -> None:
        raise NotImplementedError

    @classmethod
    def _from_fields(cls, fields: Fields) -> Self:
        recipe = cls.__new__(cls)
        recipe._adopt(fields)
        return recipe

    def _with_fields(self, fields: Fields) -> Self:
        return self._from_fields(fields)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the recipe as one file, which flawline.load reads."""
        _core.save_recipe(self._fields, path)

    def with_limits(self, limits: Mapping[str, Limit]) -> Self:
        """A copy with other limits for the given kinds."""
        kept = {key: value for key, value in self._fields.items() if not key.startswith("limits/")}
        return self._with_fields(kept | limit_fields(self.limits | dict(limits)))

    @property
    def limits(self) -> dict[str, Limit]:
        return stored_limits(self._fields)

    @property
    def pixel_size_um(self) -> tuple[float, float] | None:
        size = self._fields.get("pixel_size_um")
        return None if size is None else (float(size[0]), float(size[1]))

    @property
    def notes(self) -> list[str]:
        """What learning found that its user should know."""
        return self._fields.get("notes", "").splitlines()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_fields, (self._fields,)
