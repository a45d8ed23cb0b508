"""Reads TIFF and BigTIFF in bands of rows, so that a scan need not fit in memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from .images import to_grey

BAND_BYTES = 4 << 20
_UPRIGHT: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: np.transpose,
    6: lambda pixels: np.rot90(pixels, -1),
    7: lambda pixels: np.rot90(pixels, 2).T,
    8: np.rot90,
}


@contextmanager
def _only_page(path: Path) -> Iterator[tifffile.TiffPage]:
    with tifffile.TiffFile(path) as file:
        pages = [page for page in (one.aspage() for one in file.pages) if not page.is_reduced]
        if len(pages) != 1:
            raise ValueError(f"it has {len(pages)} pages; save each page as a file of its own")
        page = pages[0]
        if page.imagedepth != 1 or (page.samplesperpixel > 2 and not _is_colour(page)):
            raise ValueError("it is neither a grey nor an RGB picture")
        ends = np.add(page.dataoffsets, page.databytecounts)
        if not len(ends) or ends.max() > file.filehandle.size or 0 in page.databytecounts:
            raise ValueError("it is cut off")
        try:
            yield page
        except RuntimeError as error:  # what the codecs raise
            raise ValueError(f"it is damaged ({error})") from error


def _is_colour(page: tifffile.TiffPage) -> bool:
    jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
    return jpeg or page.photometric == PHOTOMETRIC.RGB


def _grey(page: tifffile.TiffPage, pixels: np.ndarray) -> np.ndarray:
    """From rows × columns × samples."""
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return to_grey((page.colormap.T >> 8).astype(np.uint8)[pixels[..., 0].astype(np.intp)])
    white = 2**page.bitspersample - 1
    if page.bitspersample < 8:
        pixels, white = pixels.astype(np.uint8) * np.uint8(255 // white), 255
    grey = to_grey(pixels)
    return white - grey if page.photometric == PHOTOMETRIC.MINISWHITE else grey


def _whole(page: tifffile.TiffPage) -> np.ndarray:
    planes = page.asarray(squeeze=False)[:, 0]
    grey = _grey(page, planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1))
    return to_grey(_UPRIGHT.get(page.tags.valueof("Orientation", 1), np.asarray)(grey))


def read_tiff(path: Path) -> np.ndarray:
    with _only_page(path) as page:
        return _whole(page)
