"""Reads an image as bands of rows, so that a long scan need not fit in memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from .images import Image, as_image, check_shape, naming_errors, streamed_format, to_grey

Shape = tuple[int, int]


def _npy_pieces(path: Path) -> Iterator[np.ndarray]:
    # Mapped anew for each piece, or the pages that were read would all stay in this process.
    whole = np.load(path, mmap_mode="r")
    step = max(1, (16 << 20) * len(whole) // max(whole.nbytes, 1))
    for top in range(0, len(whole), step):
        yield to_grey(np.load(path, mmap_mode="r")[top : top + step])


def _numbered(
    pieces: Iterable[np.ndarray], rows: int, height: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Regroups pieces of any height."""
    held: list[np.ndarray] = []
    top = count = 0
    for piece in pieces:
        while len(piece):
            held.append(piece[: rows - count])
            piece, count = piece[rows - count :], count + len(held[-1])
            if count == rows or top + count == height:
                yield top, held[0] if len(held) == 1 else np.concatenate(held)
                top, held, count = top + count, [], 0
    if top != height:
        raise ValueError(f"it is cut off after {top} of {height} rows")


def _npy_shape(path: Path) -> Shape:
    mapped = np.load(path, mmap_mode="r")
    check_shape(mapped.shape)
    return mapped.shape[0], mapped.shape[1]


def in_bands(image: Image, rows: int = 256) -> tuple[Shape, Iterator[tuple[int, np.ndarray]]]:
    """The image's height and width, and its grey bands, each with its first row's number."""
    stored = streamed_format(image)
    if stored is None or isinstance(image, np.ndarray):
        whole = as_image(image)
        return (whole.shape[0], whole.shape[1]), _numbered([whole], rows, len(whole))
    path = Path(image)
    measure, pieces = _npy_shape, _npy_pieces
    if stored == "tiff":
        from . import tiff

        measure, pieces = tiff.upright_shape, tiff.pieces
    with naming_errors(path):
        shape = measure(path)

    def bands() -> Iterator[tuple[int, np.ndarray]]:
        with naming_errors(path):
            yield from _numbered(pieces(path), rows, shape[0])

    return shape, bands()
