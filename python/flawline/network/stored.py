"""A network as it travels inside a recipe: an ONNX file and the meaning of its outputs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from .. import _core
from ..fields import Fields
from ..io.images import PathLike

DEFAULT_THRESHOLD = 0.1  # the paper's: a tile lists the categories that are more probable
SHIPPED = Path(__file__).with_name("zfnet.onnx")
# The classes that mean nothing is wrong, where the user has not stated them.
CLEAN_NAMES = ("no_defects", "no_defect", "good", "ok", "clean", "normal", "none", "pass")


def is_clean(category: str) -> bool:
    return category.strip().casefold().replace(" ", "_").replace("-", "_") in CLEAN_NAMES


def good_among(categories: Sequence[str], stated: Sequence[str] | None) -> tuple[str, ...]:
    if stated is None:
        return tuple(filter(is_clean, categories))
    if unknown := [name for name in stated if name not in categories]:
        raise ValueError(f"the good class {unknown[0]!r} is none of {', '.join(categories)}")
    return tuple(name for name in categories if name in stated or name == _core.CATEGORIES[0])


@dataclass(frozen=True)
class Network:
    """`good` states which categories mean that nothing is wrong. All others of your own fail."""

    model: bytes
    categories: tuple[str, ...]
    good: tuple[str, ...] | None = None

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
        stated = (self.good,) if isinstance(self.good, str) else self.good
        object.__setattr__(self, "good", good_among(names, stated))

    @classmethod
    def read(cls, path: PathLike) -> "Network":
        """From an ONNX file whose metadata lists its categories, as `flawline train` writes it."""
        from .engines import open_session

        model = Path(path).read_bytes()
        metadata = open_session(model, 1).get_modelmeta().custom_metadata_map
        if "categories" not in metadata:
            raise ValueError(f"{path} does not name its categories: use Network(model, categories)")
        good = tuple(json.loads(metadata["good"])) if "good" in metadata else None
        return cls(model, tuple(json.loads(metadata["categories"])), good)

    @property
    def failing(self) -> tuple[str, ...]:
        """Defects that measurement does not know. The paper's categories are geometry."""
        passing = *_core.CATEGORIES, *(self.good or ())
        return tuple(name for name in self.categories if name not in passing)

    @property
    def has_own_categories(self) -> bool:
        """Whether it knows classes that measurement does not."""
        return not set(self.categories) <= set(_core.CATEGORIES)

    def fields(self, threshold: float, all_tiles: bool) -> Fields:
        """The network as a recipe stores it."""
        return {
            "model": np.frombuffer(self.model, np.uint8),
            "categories": "\n".join(self.categories),
            "fails": np.isin(self.categories, self.failing).astype(np.uint8),
            "good": np.isin(self.categories, self.good or ()).astype(np.uint8),
            "threshold": threshold,
            "all_tiles": all_tiles,
            "removes_flare": True,
        }


@cache
def shipped_network() -> Network:
    return Network(SHIPPED.read_bytes(), _core.CATEGORIES)
