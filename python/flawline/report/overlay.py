"""Draws a result over its image."""

import io
import zlib

import cv2
import numpy as np
from PIL import Image

from .record import Record

_BANNER_HEIGHT = 26
_COLOURS = {
    "pass": (30, 130, 60),
    "fail": (190, 40, 40),
    "not_inspected": (180, 110, 0),
    "speck": (80, 200, 255),
    "bubble": (255, 210, 0),
    "stain": (255, 90, 255),
    "other": (255, 40, 40),
}
# They replace the darkest greys in a palette, which encodes eight times faster than RGB.
_INDICES = {name: index for index, name in enumerate(_COLOURS)}
_PALETTE = [*_COLOURS.values(), *((grey,) * 3 for grey in range(len(_COLOURS), 256))]


def _banner(record: Record, width: int) -> np.ndarray:
    letters = np.zeros((_BANNER_HEIGHT, width), np.uint8)
    caption = f"{record['verdict'].upper().replace('_', ' ')}: {record['reason']}"
    cv2.putText(letters, caption, (6, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255, 1, cv2.LINE_AA)
    return np.where(letters > 100, 255, _INDICES[record["verdict"]]).astype(np.uint8)


def overlay_png(grey: np.ndarray, step: int, record: Record, found: list[Record]) -> bytes:
    """The image, given shrunk by `step`, with its findings boxed and its verdict above it."""
    canvas = np.pad(grey, ((0, 0), (0, max(480 - grey.shape[1], 0)))).clip(len(_COLOURS), 255)
    for one in found:
        kind = one["kind"] if one["kind"] in ("speck", "bubble", "stain") else "other"
        if kind == "speck" and step > 4:  # their boxes would cover the picture
            continue
        x0, y0, x1, y1 = (edge // step for edge in one["box"])
        thickness = 1 if kind == "speck" else 2
        cv2.rectangle(canvas, (x0 - 3, y0 - 3), (x1 + 2, y1 + 2), _INDICES[kind], thickness)
    picture = Image.fromarray(np.vstack([_banner(record, canvas.shape[1]), canvas]))
    picture.putpalette(np.array(_PALETTE, np.uint8).tobytes())
    picture.save(png := io.BytesIO(), "png", compress_type=zlib.Z_HUFFMAN_ONLY)
    return png.getvalue()
