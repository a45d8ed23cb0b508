"""Draws a result over its image."""

import io
import zlib
from collections.abc import Iterable
from itertools import chain

import cv2
import numpy as np
from PIL import Image

from ..result import Result, Status
from .record import Record

_BANNER_HEIGHT = 26
_HATCH_PX = 8
_FEW_BOXES = 1000
_HATCHED = {Status.IGNORED: "ignored", Status.NOT_INSPECTED: "not_inspected"}
_COLOURS = {
    "pass": (30, 130, 60),
    "fail": (190, 40, 40),
    "not_inspected": (180, 110, 0),
    "ignored": (70, 110, 200),
    "zone": (60, 220, 120),
    "speck": (80, 200, 255),
    "bubble": (255, 210, 0),
    "stain": (255, 90, 255),
    "other": (255, 40, 40),
}
# They replace the darkest greys in a palette, which encodes eight times faster than RGB.
_INDICES = {name: index for index, name in enumerate(_COLOURS)}
_PALETTE = [*_COLOURS.values(), *((grey,) * 3 for grey in range(len(_COLOURS), 256))]

_MOST_HEAT_PX = 1 << 26  # the score map takes four bytes for each
# Scores under a half stay clear: a good part's noise would fill the picture, and its file.
_HEAT = {
    0.5: (30, 70, 220),
    0.75: (40, 190, 255),
    1: (255, 240, 0),
    2: (255, 160, 0),
    4: (255, 70, 0),
    8: (220, 0, 40),
    16: (200, 0, 200),
}


def _banner(record: Record, width: int) -> np.ndarray:
    letters = np.zeros((_BANNER_HEIGHT, width), np.uint8)
    grade = f", grade {record['grade']}" if record["grade"] else ""
    caption = f"{record['verdict'].upper().replace('_', ' ')}{grade}: {record['reason']}"
    cv2.putText(letters, caption, (6, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255, 1, cv2.LINE_AA)
    return np.where(letters > 100, 255, _INDICES[record["verdict"]]).astype(np.uint8)


def _gaps(shape: tuple[int, ...], step: int, statuses: np.ndarray) -> np.ndarray | None:
    """The colour's index of what is hatched, and 0 elsewhere; None if nothing is.

    Patches are rounded outwards, so that a thin one still shows.
    """
    if not np.isin(statuses[:, 4], list(_HATCHED)).any():
        return None
    gaps = np.zeros(shape, np.uint8)
    for status, name in _HATCHED.items():
        boxes = statuses[statuses[:, 4] == status, :4]
        for x0, y0, x1, y1 in ((boxes + np.array([0, 0, step - 1, step - 1])) // step).tolist():
            gaps[y0:y1, x0:x1] = _INDICES[name]
    return gaps


def _hatch(canvas: np.ndarray, gaps: np.ndarray) -> None:
    rows, columns = np.nonzero(gaps)
    inked = (rows + columns) % _HATCH_PX < 2
    canvas[rows[inked], columns[inked]] = gaps[rows[inked], columns[inked]]


def _layer_png(indices: np.ndarray, palette: Iterable[tuple[int, int, int]]) -> bytes:
    """To lay over the image: index 0 is clear."""
    layer = Image.fromarray(indices)
    layer.putpalette(bytes(chain(*palette)))
    layer.save(png := io.BytesIO(), "png", transparency=0, compress_type=zlib.Z_RLE)
    return png.getvalue()


def gaps_png(result: Result, step: int) -> bytes:
    """What was ignored or not inspected, shrunk by `step`. Empty if there is none."""
    gaps = _gaps((-(-result.height // step), -(-result.width // step)), step, result._statuses)
    return b"" if gaps is None else _layer_png(gaps, _COLOURS.values())


def heat_png(result: Result, step: int) -> bytes:
    """The highest score of each square of an even `step`. Empty if there is no score map."""
    if result._scores is None or result.width * result.height > _MOST_HEAT_PX:
        return b""
    # Each 2 x 2 pixels share a score. A NaN would hide its neighbours.
    scores, side = np.fmax(result.score_map()[::2, ::2], 0), step // 2
    highest = cv2.dilate(scores, np.ones((side, side), np.uint8), anchor=(0, 0))[::side, ::side]
    shades = np.zeros(highest.shape, np.uint8)
    for score in _HEAT:
        shades += highest >= score
    return _layer_png(shades, [(0, 0, 0), *_HEAT.values()])


def overlay_png(
    picture: np.ndarray,
    step: int,
    record: Record,
    found: list[Record],
    statuses: np.ndarray,
    zones: list[np.ndarray],
) -> bytes:
    """The image, given in grey or RGB and shrunk by `step`, with its verdict above it.

    Its calls are boxed, thickly if they fail it. The zones are outlined, and what was ignored or
    not inspected is hatched.
    """
    # A colour picture shows through wherever the canvas stays white.
    grey = picture if picture.ndim == 2 else np.full(picture.shape[:2], 255, np.uint8)
    canvas = np.pad(grey, ((0, 0), (0, max(480 - grey.shape[1], 0)))).clip(len(_COLOURS), 255)
    if (gaps := _gaps(grey.shape, step, statuses)) is not None:
        _hatch(canvas, gaps)
    cv2.polylines(canvas, zones, True, _INDICES["zone"])
    few_rejected = sum(one.get("rejected", True) for one in found) <= _FEW_BOXES
    for one in found:
        kind = one["kind"] if one["kind"] in ("speck", "bubble", "stain") else "other"
        rejected = one.get("rejected", True)
        if kind == "speck" and step > 4 and not (rejected and few_rejected):
            continue  # their boxes would cover the picture
        x0, y0, x1, y1 = (edge // step for edge in one["box"])
        thickness = 2 if rejected else 1
        cv2.rectangle(canvas, (x0 - 3, y0 - 3), (x1 + 2, y1 + 2), _INDICES[kind], thickness)
    drawn = Image.fromarray(np.vstack([_banner(record, canvas.shape[1]), canvas]))
    drawn.putpalette(np.array(_PALETTE, np.uint8).tobytes())
    if picture.ndim == 3:
        bare = Image.fromarray(canvas[:, : picture.shape[1]] == 255)
        drawn = drawn.convert("RGB")
        drawn.paste(Image.fromarray(picture), (0, _BANNER_HEIGHT), bare)
    drawn.save(png := io.BytesIO(), "png", compress_type=zlib.Z_HUFFMAN_ONLY)
    return png.getvalue()
