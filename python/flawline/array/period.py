"""Finds the period of a pattern from its autocorrelation."""

from itertools import product

import cv2
import numpy as np
from scipy import fft, signal

from .. import _core
from ..threads import map_on_threads

MAX_WINDOW = 2048
MIN_PITCH = 4
MIN_CORRELATION = 0.15
STRIPE_PITCH = 32  # along stripes any length is a period, and this is one block
_SMOOTHING_PX, _EDGE_PX = 1.4, 9
_STRIPE_ENERGY = 0.003  # of the edges across the stripes, which those along them stay under


def upright_window(image: np.ndarray, ignore: np.ndarray | None) -> np.ndarray:
    """The middle of the image with its skew undone, NaN where it shows nothing."""
    window = tuple(slice(max(n - MAX_WINDOW, 0) // 2, (n + MAX_WINDOW) // 2) for n in image.shape)
    image, ignore = image[window], None if ignore is None else ignore[window]
    pixels = image.astype(np.float32)
    if ignore is not None:
        pixels[ignore] = np.nan
    height, width = image.shape
    skew = np.degrees(_core.find_skew(image, ignore))
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), skew, 1)
    return cv2.warpAffine(pixels, turn, (width, height), borderValue=(np.nan,))


def _correlation_along_rows(window: np.ndarray) -> np.ndarray:
    """Of the image's slopes, which uneven light hardly touches, for each lag along x."""
    smooth = cv2.GaussianBlur(window, (7, 7), _SMOOTHING_PX)
    slopes = np.concatenate([np.diff(smooth, axis=1)[1:], np.diff(smooth, axis=0)[:, 1:]])
    shown = np.isfinite(slopes)
    slopes = np.where(shown, slopes, 0)
    # Lines that run along x match at every lag, and would hide the peaks.
    slopes -= shown * (slopes.sum(1, keepdims=True) / np.maximum(shown.sum(1, keepdims=True), 1))
    width = slopes.shape[1]
    size = fft.next_fast_len(2 * width)

    def lagged(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return fft.irfft((a.conj() * b).sum(0, dtype=complex), size)[: width // 2 + 2]

    values, energy, mask = (
        fft.rfft(x.astype(np.float32), size) for x in (slopes, slopes**2, shown)
    )
    norm = np.sqrt(np.maximum(lagged(energy, mask) * lagged(mask, energy), 0))
    return lagged(values, values) / np.maximum(norm, 0.05 * norm[0] + 1e-12)


def _peaks(curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their fractional lags and heights."""
    at = signal.find_peaks(curve, height=MIN_CORRELATION, prominence=MIN_CORRELATION / 2)[0]
    at = at[at >= MIN_PITCH]
    before, peak, after = curve[at - 1], curve[at], curve[at + 1]
    offset = (after - before) / (2 * np.maximum(2 * peak - before - after, 1e-12))
    return at + offset, peak + (after - before) * offset / 4


def _period(curve: np.ndarray) -> float | None:
    lags, heights = _peaks(curve)
    if not len(lags):
        return None
    # Distortion only lowers the peaks at longer lags, so a shorter lag that is clearly lower than
    # a longer one is a likeness within the period, and not the period.
    best = heights.max()
    period = lags[np.argmax(heights >= best - max(0.02, 0.1 * min(best, 1 - best)))]
    for multiple in (2, 3, 5, 8, 16):
        near = np.abs(lags - multiple * period) < min(0.2 * period, 1 + 0.2 * multiple)
        if near.any():
            period = lags[near][np.argmax(heights[near])] / multiple
    return float(period)


def stripe_axis(windows: list[np.ndarray]) -> int | None:
    """The axis of the windows along which they do not change, if they show stripes."""
    energies = np.zeros(2)
    for axis, window in product((0, 1), (one for one in windows if min(one.shape) > 1)):
        # Means along the edges leave those that run far, and little of noise or dust.
        slopes = np.diff(cv2.GaussianBlur(window, (0, 0), _SMOOTHING_PX), axis=axis)
        edges = np.square(
            cv2.GaussianBlur(slopes, (1, _EDGE_PX) if axis else (_EDGE_PX, 1), _EDGE_PX)
        )
        if np.isfinite(edges).any():
            energies[axis] += np.nanmean(edges)
    return int(energies.argmin()) if energies.min() < _STRIPE_ENERGY * energies.max() else None


def find_pitch(windows: list[np.ndarray]) -> np.ndarray:
    """The smallest shifts along x and y under which the upright windows repeat."""
    pitch: list[float] = []
    along = {0: "y", 1: "x", None: None}[stripe_axis(windows)]
    for axis, views in (("x", windows), ("y", [np.ascontiguousarray(w.T) for w in windows])):
        if axis == along:
            pitch.append(STRIPE_PITCH)
            continue
        curves = map_on_threads(_correlation_along_rows, [v for v in views if min(v.shape) >= 16])
        length = min(map(len, curves), default=0)
        period = _period(np.median([c[:length] for c in curves], axis=0)) if curves else None
        if period is None:
            raise ValueError(
                f"no pattern that repeats along {axis} was found: the images must show two periods "
                "or more, or else give pitch="
            )
        pitch.append(period)
    return np.array(pitch)
