"""Micrographs of a TFT array after the gate and data lines are patterned."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from ..result import Box

TFT_DEFECTS = ("particle", "open", "short", "scratch", "stain")
_GLASS, _METAL, _TRANSISTOR = 150.0, 55.0, 215.0
# In periods.
_DATA_LINE, _GATE_LINE = 0.14, 0.12
_FINE = 4
_BAND_ROWS = 512


@dataclass(frozen=True)
class Planted:
    """A defect that tft_array drew: its kind, and its box of x0, y0, x1, y1."""

    kind: str
    box: Box


@lru_cache(maxsize=8)
def _period(columns: int, rows: int) -> np.ndarray:
    v, u = np.meshgrid(
        (np.arange(rows) + 0.5) / rows, (np.arange(columns) + 0.5) / columns, indexing="ij"
    )
    levels = np.full((rows, columns), _GLASS, np.float32)
    levels[(v > 0.56) & (v < 0.61)] = 110  # the storage capacitor's line
    levels[(u < _DATA_LINE) | (v < _GATE_LINE)] = _METAL
    levels[(u > 0.22) & (u < 0.5) & (v > 0.06) & (v < 0.22)] = _TRANSISTOR
    # One pixel's worth of smoothing keeps the samples from aliasing.
    padded = cv2.blur(np.pad(levels, _FINE, mode="wrap"), (_FINE + 1, _FINE + 1))
    return padded[_FINE:-_FINE, _FINE:-_FINE].copy()


def _outline(
    kind: str, centre: np.ndarray, axes: np.ndarray, origin: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float, float]:
    """A defect's polygon in pixels, its grey level and its opacity."""
    cell = np.floor(np.linalg.solve(axes, centre - origin))

    def rectangle(u0: float, v0: float, u1: float, v1: float) -> np.ndarray:
        return origin + (cell + np.array([[u0, v0], [u1, v0], [u1, v1], [u0, v1]])) @ axes.T

    def blot(radius: float) -> np.ndarray:
        turn = np.linspace(0, 2 * np.pi, 14, endpoint=False)
        reach = radius * rng.uniform(0.75, 1.2, len(turn))
        return centre + (reach * np.array([np.cos(turn), np.sin(turn)])).T

    if kind == "particle":
        return blot(rng.uniform(6, 11)), 15, 1
    if kind == "stain":
        return blot(rng.uniform(16, 30)), 250, 0.4
    if kind == "open":
        u = rng.uniform(0.55, 0.65)
        return rectangle(u, -0.01, u + 0.3, _GATE_LINE + 0.01), _GLASS, 1
    if kind == "short":
        v = rng.uniform(0.3, 0.45)
        return rectangle(_DATA_LINE, v, 1, v + 0.05), _METAL, 1
    if kind == "scratch":
        angle = rng.uniform(0, np.pi)
        along = np.array([np.cos(angle), np.sin(angle)])
        half, across = along * rng.uniform(30, 70), along[::-1] * [1.2, -1.2]
        return (
            centre + np.array([half + across, half - across, -half - across, across - half]),
            250,
            0.9,
        )
    raise ValueError(f"there is no defect {kind!r}: choose from {', '.join(TFT_DEFECTS)}")


def _paint(image: np.ndarray, outline: np.ndarray, level: float, opacity: float) -> Box:
    size = image.shape[::-1]
    x0, y0 = np.clip(np.floor(outline.min(axis=0)), 0, np.subtract(size, 1)).astype(int).tolist()
    x1, y1 = np.clip(np.ceil(outline.max(axis=0)) + 1, (x0 + 1, y0 + 1), size).astype(int).tolist()
    cover = np.zeros((y1 - y0, x1 - x0), np.uint8)
    points = np.round((outline - (x0, y0)) * 16).astype(np.int32)
    cv2.fillPoly(cover, [points], (255,), cv2.LINE_AA, shift=4)
    image[y0:y1, x0:x1] += cover * (opacity / 255) * (level - image[y0:y1, x0:x1])
    return x0, y0, x1, y1


def tft_array(
    seed: int = 0,
    defects: Iterable[str] = (),
    *,
    size: tuple[int, int] = (768, 576),
    pitch: tuple[float, float] = (68.7, 137.3),
    skew_deg: float | None = None,
    blur: float | None = None,
    noise: float = 2.0,
    uneven_light: float = 0.08,
    gain: float | None = None,
    bits: int = 8,
) -> tuple[np.ndarray, list[Planted]]:
    """A grey image of `size` (width, height), and the defects planted in it.

    The phase is random. So are skew, blur (σ in pixels) and gain, within ordinary drift, unless
    given. `noise` is σ in 8-bit grey levels; 16-bit images use 12 bits.
    """
    rng = np.random.default_rng(seed)
    drawn = rng.uniform([-1.5, 0.8, 0.96], [1.5, 1.0, 1.04])
    skew_deg, blur, gain = (
        float(d) if given is None else given
        for given, d in zip((skew_deg, blur, gain), drawn, strict=True)
    )
    cos, sin = np.cos(np.radians(skew_deg)), np.sin(np.radians(skew_deg))
    axes = np.array([[cos, sin], [-sin, cos]]) * pitch
    origin = rng.uniform(0, 1, 2) * pitch
    period = _period(round(_FINE * pitch[0]), round(_FINE * pitch[1]))
    width, height = size

    image = np.empty((height, width), np.float32)
    back = np.linalg.inv(axes)
    for top in range(0, height, _BAND_ROWS):
        x = np.arange(width) - origin[0]
        y = np.arange(top, min(top + _BAND_ROWS, height))[:, np.newaxis] - origin[1]
        u, v = (
            ((row[0] * x + row[1] * y) % 1 * count - 0.5).astype(np.float32)
            for row, count in zip(back, period.shape[::-1], strict=True)
        )
        image[top : top + len(y)] = cv2.remap(period, u, v, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)

    planted = []
    for kind in defects:
        centre = rng.uniform(
            np.minimum(pitch, np.divide(size, 2)),
            np.maximum(np.subtract(size, pitch), np.divide(size, 2)),
        )
        planted.append(Planted(kind, _paint(image, *_outline(kind, centre, axes, origin, rng))))

    if blur > 0:
        cv2.GaussianBlur(image, (0, 0), blur, dst=image)
    # The lamp's brightest spot wanders about the middle.
    for axis, count in enumerate(image.shape):
        away = np.linspace(-1, 1, count, dtype=np.float32) - np.float32(rng.uniform(-0.2, 0.2))
        image *= np.expand_dims(1 - uneven_light / 2 * away**2, 1 - axis)
    image *= gain
    image += noise * rng.standard_normal(image.shape, np.float32)
    if bits == 8:
        return np.clip(image + 0.5, 0, 255).astype(np.uint8), planted
    return np.clip(image * 16 + 0.5, 0, 4095).astype(np.uint16), planted
