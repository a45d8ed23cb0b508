"""Expands what users name on the command line into image files."""

import glob
from collections.abc import Iterable
from pathlib import Path

from .images import IMAGE_SUFFIXES

OVERLAY_SUFFIX = ".overlay.png"


def _is_image(path: Path) -> bool:
    drawn_or_hidden = path.name.endswith(OVERLAY_SUFFIX) or path.name.startswith(".")
    return path.suffix.lower() in IMAGE_SUFFIXES and not drawn_or_hidden and not path.is_dir()


def find_images(names: Iterable[str]) -> list[Path]:
    """Files as given, and the images in folders (at any depth) and glob patterns, each once."""
    found: dict[Path, Path] = {}
    for name in names:
        paths = [Path(name)]
        if paths[0].is_dir():
            paths = sorted(filter(_is_image, paths[0].rglob("*")))
        elif not paths[0].exists() and glob.has_magic(name):
            paths = sorted(filter(_is_image, map(Path, glob.glob(name, recursive=True))))  # noqa: PTH207
        if not paths:
            raise ValueError(f"there are no images in {name}")
        for path in paths:
            found.setdefault(path.absolute(), path)
    return list(found.values())
