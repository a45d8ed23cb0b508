"""A network as it travels inside a recipe: an ONNX file and the meaning of its outputs."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from .. import _core
from ..fields import Fields
from ..io.images import PathLike

SHIPPED = Path(__file__).with_name("zfnet.onnx")
# What users call the class that means nothing is wrong.
CLEAN_NAMES = ("no_defects", "no_defect", "good", "ok", "clean", "normal", "none", "pass")


def is_clean(category: str) -> bool:
    return category.strip().casefold().replace(" ", "_").replace("-", "_") in CLEAN_NAMES


def is_own_class(category: str) -> bool:
    """A defect that measurement does not know. The paper's categories are geometry."""
    return category not in _core.CATEGORIES and not is_clean(category)


@dataclass(frozen=True)
class Network:
    model: bytes
    categories: tuple[str, ...]

    def __post_init__(self) -> None:
        names = self.categories
        if (
            not names
            or len(set(names)) < len(names)
            or not all(n and n.isprintable() for n in names)
        ):
            raise ValueError(
                f"the categories {list(names)} must be distinct names on one line each"
            )

    @classmethod
    def read(cls, path: PathLike) -> "Network":
        """From an ONNX file whose metadata lists its categories, as `flawline train` writes it."""
        from .engines import open_session

        model = Path(path).read_bytes()
        listed = open_session(model, 1).get_modelmeta().custom_metadata_map.get("categories")
        if listed is None:
            raise ValueError(f"{path} does not name its categories: use Network(model, categories)")
        return cls(model, tuple(json.loads(listed)))

    @property
    def has_own_categories(self) -> bool:
        """Whether it knows classes that measurement does not."""
        return not set(self.categories) <= set(_core.CATEGORIES)

    def fields(self, threshold: float, all_tiles: bool) -> Fields:
        clean = [is_clean(name) for name in self.categories]
        return {
            "model": np.frombuffer(self.model, np.uint8),
            "categories": "\n".join(self.categories),
            "fails": np.array(list(map(is_own_class, self.categories)), np.uint8),
            "clean_category": clean.index(True) if any(clean) else -1,
            "threshold": threshold,
            "all_tiles": all_tiles,
        }


@cache
def shipped_network() -> Network:
    return Network(SHIPPED.read_bytes(), _core.CATEGORIES)
