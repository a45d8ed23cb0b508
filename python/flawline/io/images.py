"""Turns files and arrays into the grey pixels that the core reads."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..gpu.devices import to_host

PathLike = str | os.PathLike[str]
Image = np.ndarray | PathLike
TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".webp", ".npy", *TIFF_SUFFIXES)


def read_image(path: PathLike) -> np.ndarray:
    """The file's picture in grey, as uint8 or uint16 at its own depth."""
    path = Path(path)
    with naming_errors(path):
        if path.suffix.lower() in TIFF_SUFFIXES:
            from .tiff import read_tiff

            return read_tiff(path)
        if path.suffix.lower() == ".npy":
            return to_grey(np.load(path))
        return _decode(np.fromfile(path, np.uint8))


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def _decode(encoded: np.ndarray) -> np.ndarray:
    import cv2

    if not encoded.size:
        raise ValueError("the file is empty")
    try:
        # Not IMREAD_GRAYSCALE, whose rounding differs from codec to codec.
        pixels = cv2.imdecode(encoded, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except cv2.error as error:
        raise ValueError(f"the decoder refused it ({error.err})") from error
    if pixels is None:
        raise ValueError("it is not an image, or is cut off or damaged")
    return to_grey(pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """Grey, RGB or RGBA as 2-D uint8 or uint16 with contiguous rows, copied only if needed."""
    if pixels.dtype.kind != "u" or pixels.itemsize > 2:
        if pixels.dtype.kind == "f" and np.isnan(pixels).any():
            raise ValueError("the image has NaN pixels; it must be uint8 or uint16")
        raise ValueError(f"the image is {pixels.dtype}, but must be uint8 or uint16")
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.shape[2:] > (4,):
        raise ValueError(f"the image has shape {pixels.shape}, but must be grey, RGB or RGBA")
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


class ImageSet:
    """Images to learn from, with their masks. Files are read anew on each pass, to bound memory.

    `ignore` is one mask for all, or one for each image: an array, a path, a function of the
    image's shape, or None.
    """

    def __init__(self, images: Image | Iterable[Image], ignore: Any = None) -> None:
        self.sources: list[Any] = [images] if _is_one_image(images) else list(images)  # type: ignore[arg-type]
        if not self.sources:
            raise ValueError("there are no images to learn from")
        shared = ignore is None or callable(ignore) or _is_one_image(ignore)
        self.masks = [ignore] * len(self.sources) if shared else list(ignore)
        if len(self.masks) != len(self.sources):
            raise ValueError(f"there are {len(self.masks)} masks for {len(self.sources)} images")

    @cached_property
    def bits(self) -> int:
        return 8 * as_image(self.sources[0]).itemsize

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray | None]:
        image, mask = as_image(self.sources[index]), self.masks[index]
        if 8 * image.itemsize != self.bits:
            raise ValueError(
                f"{self.name(index)} is {8 * image.itemsize}-bit, but the first is {self.bits}-bit"
            )
        return image, as_mask(mask, image.shape)

    def name(self, index: int) -> str:
        image = self.sources[index]
        return os.fspath(image) if isinstance(image, str | os.PathLike) else f"image {index}"

    def spread(self, most: int) -> list[int]:
        """Up to `most` indices, evenly over the set."""
        return np.unique(np.linspace(0, len(self) - 1, most).round().astype(int)).tolist()


def _is_one_image(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim <= 2 or (value.ndim == 3 and value.shape[2] <= 4)
    return isinstance(value, str | os.PathLike)
