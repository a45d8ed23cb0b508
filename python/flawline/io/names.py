"""Finds the images that the names in a user's table stand for."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath


def _folded(name: object) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", str(name)).replace("\\", "/").casefold())


def match_names(names: Iterable[str], images: Sequence[Path], table: Path) -> dict[str, int]:
    """The index of each name's image, if it has one.

    A name is a path's end, in any case, with or without its suffix.
    """
    places, numbered = defaultdict(set), defaultdict(set)
    for index, image in enumerate(images):
        path = _folded(image.absolute())
        for parts in (path.parts, (*path.parts[:-1], path.stem)):
            for depth in range(1, len(parts) + 1):
                places[parts[-depth:]].add(index)
        if path.stem.isdecimal():  # spreadsheets drop leading zeros
            numbered[str(int(path.stem))].add(index)
    found = {}
    for name in names:
        parts = _folded(name).parts
        ends = (places[parts[k:]] for k in range(len(parts)))
        matches = next(filter(None, ends), numbered[name])
        if len(matches) > 1:
            raise ValueError(
                f"{table}: {name} could be any of {len(matches)} images; give its folder too"
            )
        if matches:
            (found[name],) = matches
    return found
