"""Draws a result over its image."""

import cv2
import numpy as np

from .record import Record

_BANNER_HEIGHT = 26
# Blue, green, red.
_VERDICT_COLOURS = {"pass": (60, 130, 30), "fail": (40, 40, 190), "not_inspected": (0, 110, 180)}
_KIND_COLOURS = {"speck": (255, 200, 80), "bubble": (0, 210, 255), "stain": (255, 90, 255)}
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def overlay_png(grey: np.ndarray, step: int, record: Record, found: list[Record]) -> bytes:
    """The image, given shrunk by `step`, with its findings boxed and its verdict above it."""
    picture = np.zeros((_BANNER_HEIGHT + len(grey), max(grey.shape[1], 480), 3), np.uint8)
    canvas = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    for one in found:
        if one["kind"] == "speck" and step > 4:  # their boxes would cover the picture
            continue
        x0, y0, x1, y1 = (edge // step for edge in one["box"])
        colour = _KIND_COLOURS.get(one["kind"], (40, 40, 255))
        thickness = 1 if one["kind"] == "speck" else 2
        cv2.rectangle(canvas, (x0 - 3, y0 - 3), (x1 + 2, y1 + 2), colour, thickness)
    picture[_BANNER_HEIGHT:, : grey.shape[1]] = canvas
    picture[:_BANNER_HEIGHT] = _VERDICT_COLOURS[record["verdict"]]
    caption = f"{record['verdict'].upper().replace('_', ' ')}: {record['reason']}"
    cv2.putText(picture, caption, (6, 18), _FONT, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
    return cv2.imencode(".png", picture)[1].tobytes()
