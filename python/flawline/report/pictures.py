"""The pictures of one part: its overlay, and the views and the crops for the report."""

import math
from base64 import b64encode
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import cv2
import numpy as np
import orjson

from ..fields import Fields
from ..io.opened import OpenImage
from ..result import Box, Result
from .overlay import gaps_png, heat_png, overlay_png
from .record import Record, calls
from .selection import certainty, most_important
from .zone_lines import zone_lines

_OVERLAY_SIDE = 2048
_PREVIEW_PIXELS = 400_000
_LAYER_PIXELS = 100_000  # of the heat map and the hatching
_MOST_CROPS = 20_000
_LARGEST_CUT_PX, _MARGIN_PX = 80, 8  # as in the core's crops
_STRETCH_SAMPLES, _STRETCH_CLIPS = 20_000, 0.002  # pixels; their share at either end
_JPEG = cv2.IMWRITE_JPEG_QUALITY, 50


class _View(NamedTuple):
    shrunk: np.ndarray
    step: int
    crops: list[np.ndarray]


def _read(image: OpenImage, result: Result, boxes: list[Box]) -> _View:
    """In one pass over the image, which may not fit in memory."""
    step = -(-max(result.width, result.height) // _OVERLAY_SIDE)
    shrunk = []
    pieces: list[list[np.ndarray]] = [[] for _ in boxes]
    tops, bottoms = np.reshape(boxes, (-1, 4))[:, 1::2].T
    for top, pixels in image.bands(image.is_grey(), rows=2 * step * max(1, 128 // step)):
        # Of several lightings, the brightest: a mean would dim what only one of them shows.
        band = pixels if pixels.shape[2:] in ((), (3,)) else pixels.max(axis=2)
        # Whole steps, for which OpenCV has a far faster path.
        padding = 0, -len(band) % step, 0, -result.width % step
        whole = cv2.copyMakeBorder(band, *padding, cv2.BORDER_REPLICATE) if any(padding) else band
        size = whole.shape[1] // step, len(whole) // step
        shrunk.append(cv2.resize(whole, size, interpolation=cv2.INTER_AREA))
        for k in np.flatnonzero((tops < top + len(band)) & (bottoms > top)):
            x0, y0, x1, y1 = boxes[k]
            pieces[k].append(band[max(y0 - top, 0) : y1 - top, x0:x1].copy())
    return _View(np.vstack(shrunk), step, [np.vstack(one) for one in pieces])


def _stretched(picture: np.ndarray) -> np.ndarray:
    spacing = math.ceil(math.sqrt(picture.size / _STRETCH_SAMPLES))
    levels = np.sort(picture[::spacing, ::spacing], axis=None, kind="stable")  # a radix sort
    clipped = int(_STRETCH_CLIPS * len(levels))
    low, high = float(levels[clipped]), float(levels[-1 - clipped])
    margin = max(0.15 * (high - low), 4)
    scale = 255 / (high - low + 2 * margin)
    return cv2.addWeighted(picture, scale, picture, 0, (margin - low) * scale, dtype=cv2.CV_8U)


def _encoded(suffix: str, picture: np.ndarray, *options: int) -> str:
    if picture.shape[2:] == (3,):
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    elif picture.ndim == 3:  # several lightings, side by side
        picture = np.hstack(list(picture.transpose(2, 0, 1)))
    return b64encode(cv2.imencode(suffix, picture, options)[1].data).decode()


def _on_one_scale(*crops: np.ndarray | None) -> list[str]:
    """Stretched together, so that what differs between them is real."""
    given = [crop for crop in crops if crop is not None]
    joined = cv2.normalize(np.concatenate(given), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return [_encoded(".png", one) for one in joined.reshape(-1, *given[0].shape)]


def close_pictures(
    result: Result, found: list[Record], most: int, cut: dict[int, np.ndarray]
) -> dict[str, Any]:
    """Those that need no image, as PNG files in base64.

    Each of "crops" has a call's index, its crop and perhaps the expected one. The most
    important come first. `cut` has the crops that the result lacks.
    """
    pairs = {k: (crop, None) for k, crop in cut.items()} | {
        k: (defect.crop, defect.expected_crop)
        for k, defect in enumerate(result.defects)
        if defect.crop is not None
    }
    step = 2 * math.ceil(math.sqrt(result.width * result.height / _LAYER_PIXELS) / 2)
    chosen = most_important(found, list(map(certainty, found)), most)
    return {
        "crops": [(k, *_on_one_scale(*pairs[k])) for k in chosen if k in pairs],
        "heat": b64encode(heat_png(result, step)).decode(),
        "gaps": b64encode(gaps_png(result, step)).decode(),
        "layer_step": step,
    }


def _uncropped(result: Result, found: list[Record]) -> Iterator[tuple[int, Box]]:
    """By index, where to cut out the tiles, and the lines and small defects that have no crop."""
    yield from ((k, found[k]["box"]) for k in range(len(result.defects), len(found)))
    for k, defect in enumerate(result.defects):
        if defect.crop is not None:
            continue
        x0, y0, x1, y1 = defect.box
        if defect.path:  # a stretch of a line says more than all of it, shrunk
            (x, y), half = map(int, defect.path[len(defect.path) // 2]), _LARGEST_CUT_PX // 2
            x, y = min(max(x, x0), x1), min(max(y, y0), y1)
            x0, y0, x1, y1 = (
                max(x - half, x0),
                max(y - half, y0),
                min(x + half, x1),
                min(y + half, y1),
            )
        if max(x1 - x0, y1 - y0) <= _LARGEST_CUT_PX:
            yield (
                k,
                (
                    max(x0 - _MARGIN_PX, 0),
                    max(y0 - _MARGIN_PX, 0),
                    x1 + _MARGIN_PX,
                    y1 + _MARGIN_PX,
                ),
            )


def draw_pictures(
    image: OpenImage, result: Result, record: Record, recipe: Fields
) -> tuple[bytes, bytes]:
    """The overlay's file, and the file that the report takes its pictures from."""
    found = calls(record)
    uncropped = dict(islice(_uncropped(result, found), _MOST_CROPS // 10))
    view = _read(image, result, list(uncropped.values()))
    picture = preview = _stretched(view.shrunk)
    pictures = close_pictures(
        result, found, _MOST_CROPS, dict(zip(uncropped, view.crops, strict=True))
    )
    if (scale := np.sqrt(_PREVIEW_PIXELS / np.prod(picture.shape[:2]))) < 0.9:
        size = np.maximum(np.multiply(picture.shape[1::-1], scale).astype(int), 1).tolist()
        preview = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        pictures["detail"] = _encoded(".jpg", picture, *_JPEG)
    pictures["preview"] = _encoded(".jpg", preview, *_JPEG)
    pictures["view_step"] = view.step
    zones = zone_lines(recipe, result, view.step)
    overlay = overlay_png(picture, view.step, record, found, result._statuses, zones)
    return overlay, orjson.dumps(pictures)
