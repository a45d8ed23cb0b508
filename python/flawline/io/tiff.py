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


def _more_was_promised(file: tifffile.TiffFile) -> bool:
    """Whether the last page that could be read points to another."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return any(file.filehandle.read(file.tiff.offsetsize))


@contextmanager
def _only_page(path: Path) -> Iterator[tifffile.TiffPage]:
    with tifffile.TiffFile(path) as file:
        pages = [page for page in (one.aspage() for one in file.pages) if not page.is_reduced]
        if not pages or _more_was_promised(file):
            raise ValueError("it is cut off")
        page, count = pages[0], len(pages)
        if file.is_imagej or file.is_shaped or file.is_stk:  # a stack may hide behind one page
            count = max(count, file.series[0].size // page.size)
        if count > 1:
            raise ValueError(f"it has {count} pages; save each page as a file of its own")
        if page.imagedepth != 1 or (page.samplesperpixel > 2 and not _is_colour(page)):
            raise ValueError("it is neither a grey nor an RGB picture")
        ends = np.add(page.dataoffsets, page.databytecounts)
        if not len(ends) or ends.max() > file.filehandle.size or 0 in page.databytecounts:
            raise ValueError("it is cut off")
        stored_bits = 8 * sum(page.databytecounts)
        if page.compression == 1 and stored_bits < page.size * page.bitspersample:
            raise ValueError(
                f"it declares {page.imagewidth} x {page.imagelength} pixels, but is cut off"
            )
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


def upright_shape(path: Path) -> tuple[int, int]:
    with _only_page(path) as page:
        turned = page.tags.valueof("Orientation", 1) >= 5
        return (
            (page.imagewidth, page.imagelength) if turned else (page.imagelength, page.imagewidth)
        )


def _stored_rows(page: tifffile.TiffPage) -> Iterator[np.ndarray]:
    """Uncompressed data may be one strip of gigabytes."""
    assert page.dtype is not None
    row = (page.imagewidth, page.samplesperpixel)
    step = max(1, BAND_BYTES * page.imagelength // page.nbytes)
    file = page.parent.filehandle
    file.seek(page.dataoffsets[0])
    for top in range(0, page.imagelength, step):
        count = min(step, page.imagelength - top) * row[0] * row[1]
        yield file.read_array(page.parent.byteorder + page.dtype.char, count).reshape(-1, *row)


def _decoded_rows(page: tifffile.TiffPage) -> Iterator[np.ndarray]:
    """Each strip, or each row of tiles."""
    across: list[np.ndarray] = []
    for pixels, (_, _, top, left, _), _ in page.segments(buffersize=BAND_BYTES):
        assert pixels is not None
        across.append(pixels[0, : page.imagelength - top, : page.imagewidth - left])
        if left + pixels.shape[2] >= page.imagewidth:
            yield across[0] if len(across) == 1 else np.hstack(across)
            across = []


def pieces(path: Path) -> Iterator[np.ndarray]:
    """The grey rows from the top, some at a time."""
    with _only_page(path) as page:
        if page.tags.valueof("Orientation", 1) != 1 or page.shaped[0] > 1:
            yield _whole(page)  # not stored row by row
            return
        for rows in _stored_rows(page) if page.is_final else _decoded_rows(page):
            yield _grey(page, rows)


def read_tiff(path: Path) -> np.ndarray:
    with _only_page(path) as page:
        return _whole(page)
