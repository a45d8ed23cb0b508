"""Turns files and arrays into the grey pixels that the core reads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..devices import to_host
from ..errors import describe

PathLike = str | os.PathLike[str]
Image = np.ndarray | PathLike
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def streamed_format(image: Image) -> Literal["tiff", "npy"] | None:
    """That of a file that can be read in bands. Its content decides, and not its name."""
    if not isinstance(image, str | os.PathLike):
        return None
    with Path(image).open("rb", buffering=0) as file:
        start = file.read(4)
    return "tiff" if start in _TIFF_STARTS else "npy" if start == b"\x93NUM" else None


def read_image(path: PathLike) -> np.ndarray:
    """The file's picture in grey, as uint8 or uint16 at its own depth."""
    path = Path(path)
    with naming_errors(path):
        match streamed_format(path):
            case "tiff":
                from .tiff import read_tiff

                return read_tiff(path)
            case "npy":
                return to_grey(np.array(np.load(path, mmap_mode="r")))
        from .decoding import decode

        return to_grey(decode(path.read_bytes()))


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception as error:  # a damaged header can raise anything in a decoder
        raise ValueError(f"cannot read {path}: {describe(error)}") from error


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) not in (2, 3) or 0 in shape or shape[2:] > (4,):
        raise ValueError(f"the image has shape {shape}, but must be grey, RGB or RGBA")


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """Grey, RGB or RGBA as 2-D uint8 or uint16 with contiguous rows, copied only if needed."""
    if pixels.dtype.kind != "u" or pixels.itemsize > 2:
        if pixels.dtype.kind == "f" and np.isnan(pixels).any():
            raise ValueError("the image has NaN pixels; it must be uint8 or uint16")
        raise ValueError(f"the image is {pixels.dtype}, but must be uint8 or uint16")
    check_shape(pixels.shape)
    if not pixels.dtype.isnative:
        pixels = pixels.astype(np.uint16)
    if pixels.ndim == 3 and pixels.shape[2] >= 3:
        import cv2

        return cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY)
    return _with_contiguous_rows(pixels if pixels.ndim == 2 else pixels[..., 0])


def _with_contiguous_rows(array: np.ndarray) -> np.ndarray:
    return array if array.strides[1] == array.itemsize and array.flags.aligned else array.copy()


def as_image(image: Image) -> np.ndarray:
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    return to_grey(np.asarray(to_host(image)))


def as_mask(ignore: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    """A boolean mask, from an array, a picture's path, or a function of the shape."""
    if ignore is None:
        return None
    if callable(ignore):
        return as_mask(ignore(shape), shape)
    mask = (
        read_image(ignore) if isinstance(ignore, str | os.PathLike) else np.asarray(to_host(ignore))
    )
    if mask.shape != shape:
        raise ValueError(f"the ignore mask has shape {mask.shape}, but the image has {shape}")
    return _with_contiguous_rows(mask.astype(bool, copy=False))
