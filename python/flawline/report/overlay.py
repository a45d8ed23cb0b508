"""Draws a result over its image."""

import cv2
import numpy as np

from ..io.bands import in_bands
from ..io.images import Image
from ..result import Result

MAX_SIDE = 2048
_BANNER_HEIGHT = 26
# Blue, green, red.
_VERDICT_COLOURS = {"pass": (60, 130, 30), "fail": (40, 40, 190), "not_inspected": (0, 110, 180)}
_KIND_COLOURS = {"speck": (255, 200, 80), "bubble": (0, 210, 255), "stain": (255, 90, 255)}
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def _preview(image: Image, step: int) -> np.ndarray:
    (_, width), bands = in_bands(image, step * max(1, 256 // step))
    sizes = ((band, (-(-width // step), -(-len(band) // step))) for _, band in bands)
    return np.vstack([cv2.resize(band, size, interpolation=cv2.INTER_AREA) for band, size in sizes])


def _stretched(grey: np.ndarray) -> np.ndarray:
    low, high = np.quantile(grey[::3, ::3], [0.002, 0.998])
    margin = max(0.15 * (high - low), 4)
    scale = 255 / (high - low + 2 * margin)
    return np.clip((grey - np.float32(low - margin)) * np.float32(scale), 0, 255).astype(np.uint8)


def overlay_png(image: Image, result: Result) -> bytes:
    """The image with its defects boxed and its verdict above it."""
    step = -(-max(result.width, result.height) // MAX_SIDE)
    picture = cv2.cvtColor(_stretched(_preview(image, step)), cv2.COLOR_GRAY2BGR)
    for defect in result.defects:
        if defect.kind == "speck" and step > 4:  # their boxes would cover the picture
            continue
        x0, y0, x1, y1 = (edge // step for edge in defect.box)
        colour = _KIND_COLOURS.get(defect.kind, (40, 40, 255))
        thickness = 1 if defect.kind == "speck" else 2
        cv2.rectangle(picture, (x0 - 3, y0 - 3), (x1 + 2, y1 + 2), colour, thickness)
    picture = np.pad(picture, ((_BANNER_HEIGHT, 0), (0, max(480 - picture.shape[1], 0)), (0, 0)))
    picture[:_BANNER_HEIGHT] = _VERDICT_COLOURS[result.verdict]
    caption = f"{result.verdict.upper().replace('_', ' ')}: {result.reason}"
    cv2.putText(picture, caption, (6, 18), _FONT, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
    return cv2.imencode(".png", picture)[1].tobytes()
