"""Learns the lattice: the pitch, and one period of the mean pattern."""

import warnings
from functools import partial

import cv2
import numpy as np
from scipy import ndimage

from .. import _core
from ..fields import Fields
from ..io.image_set import ImageSet
from ..threads import map_on_threads
from .period import MIN_PITCH, find_pitch, stripe_axis, upright_window

SAMPLE_IMAGES = 12
MAX_PITCH = 4096
_SAMPLE_BUDGET = 20_000_000
_WINDOW_BUDGET = 8_000_000  # pixels in which the pitch is looked for
_GUESSING_WINDOWS = 4
_FIRST_MATCH = 0.35  # the correlation that counts as a match while the pattern is still rough
_MATCH_SHARE = 0.6  # of the usual correlation, once it is not
_BARE = 0.3  # of the usual likeness
_LIKE_AREA = 0.8  # periods that differ at all differ by a whole factor

_Frames = list[tuple[np.ndarray, np.ndarray | None]]


def lacks_pattern(likeness: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """True for bare areas, which must not be learned as good. `usual` sets the scale."""
    return likeness < _BARE * np.quantile(usual, 0.75)


def _shape(pitch: np.ndarray) -> tuple[int, int]:
    return int(pitch[1] + 0.5), int(pitch[0] + 0.5)


def _resample(source: np.ndarray, x: np.ndarray, y: np.ndarray, mode: str) -> np.ndarray:
    grid = np.meshgrid(y, x, indexing="ij")
    return ndimage.map_coordinates(source, grid, order=1, mode=mode, cval=np.nan)


def _edges(pattern: np.ndarray) -> np.ndarray:
    smooth = ndimage.gaussian_filter(pattern, 1, mode="wrap")
    return np.concatenate([(np.roll(smooth, 1, axis) - smooth).ravel() for axis in (0, 1)])


def _first_guesses(window: np.ndarray, pitch: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """Means of 2 × 2 periods at several places, each with how well its periods agree."""
    rows, columns = _shape(pitch)
    room = np.array(window.shape[::-1]) - 1
    counts = np.clip(room // pitch, 1, 2).astype(int)
    guesses = []
    for share in np.ndindex(5, 5):
        x0, y0 = (room - counts * pitch) * (0.1 + 0.2 * np.array(share))
        x = x0 + np.arange(counts[0] * columns) * pitch[0] / columns
        y = y0 + np.arange(counts[1] * rows) * pitch[1] / rows
        block = _resample(window, x, y, "constant")
        tiled = block.reshape(counts[1], rows, counts[0], columns)
        periods = tiled.swapaxes(1, 2).reshape(-1, rows, columns)
        shown = np.isfinite(periods)
        if shown.any(axis=0).all():
            mean = np.nanmean(periods, axis=0)
            edges = _edges(mean)
            noise = np.mean(
                [
                    np.var(_edges(np.where(s, p, mean)) - edges)
                    for p, s in zip(periods, shown, strict=True)
                ]
            )
            guesses.append(
                (shown.mean() ** 4 * edges.var() / (noise + 0.1 * edges.var() + 1e-9), mean)
            )
    return guesses


def _evened(pattern: np.ndarray, along: int | None) -> np.ndarray:
    """Stripes have nothing along them but noise, which registration would try to follow."""
    if along is None:
        return pattern
    return np.broadcast_to(pattern.mean(axis=along, keepdims=True), pattern.shape)


def _lattice(pitch: np.ndarray, pattern: np.ndarray, min_match: float) -> Fields:
    values = pattern.astype(np.float32)
    return {"pitch": pitch, "pattern": values, "min_match": min_match, "staggers_probes": 1}


def _merit(fields: Fields, frames: _Frames) -> float:
    lattice = _core.Lattice(fields)
    found = [lattice.find(*frame) for frame in frames]
    return sum(one.support * one.quality for one in found)


def _refined(fields: Fields, frames: _Frames, along: int | None) -> Fields:
    """Registers the frames to the pattern, and averages the periods that resemble it."""
    lattice, pattern = _core.Lattice(fields), fields["pattern"]
    most = max(4, min(400, _SAMPLE_BUDGET // (pattern.size * len(frames))))
    periods, pitches, qualities, problem = [], [], [], ""
    for image, ignore in frames:
        found = lattice.find(image, ignore)
        problem = problem or found.problem
        if found.warp is not None:
            periods.append(lattice.sample_periods(found.warp, image, ignore, most))
            pitches.append(found.warp.mean_pitch(*image.shape[::-1]))
            qualities.append(found.quality)
    if not periods:
        raise ValueError(f"no lattice can be learned from these images: {problem}")
    stack = np.concatenate(periods)
    stack = stack[np.isfinite(stack).any(axis=(1, 2))]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        centred = stack - np.nanmean(stack, axis=(1, 2), keepdims=True)
        likeness = np.nansum(centred * (pattern - pattern.mean()), axis=(1, 2))
        mean = np.nanmean(stack[~lacks_pattern(likeness, likeness)], axis=0)
    np.copyto(mean, pattern, where=np.isnan(mean))
    pitch = np.clip(np.median(pitches, axis=0), MIN_PITCH, MAX_PITCH)
    if _shape(pitch) != mean.shape:
        mean = cv2.resize(mean, _shape(pitch)[::-1])
    return _lattice(
        pitch, _evened(mean, along), max(_FIRST_MATCH, _MATCH_SHARE * float(np.median(qualities)))
    )


def _starting_on_lines(pattern: np.ndarray) -> np.ndarray:
    """Rolls the period so that it starts on the strongest line of each projection."""
    for axis in (0, 1):
        profile = pattern.mean(axis=1 - axis)
        line = ndimage.gaussian_filter1d(np.abs(profile - np.median(profile)), 2, mode="wrap")
        pattern = np.roll(pattern, -int(np.argmax(line)), axis)
    return pattern


def _sample(images: ImageSet, channel: int) -> _Frames:
    frames, pixels = [], 0
    for index in images.spread(SAMPLE_IMAGES):
        planes, ignore = images[index]
        frames.append((planes[channel].copy(), ignore))
        pixels += planes[channel].size
        if pixels > 5 * _SAMPLE_BUDGET:
            break
    return frames


def _windows(frames: _Frames) -> list[np.ndarray]:
    most = max(_GUESSING_WINDOWS, _WINDOW_BUDGET // frames[0][0].size)
    return [upright_window(*frame) for frame in frames[:: -(-len(frames) // most)]]


def _choose_guide(images: ImageSet, pitch: np.ndarray | None) -> int:
    """The channel that tells places apart best: one with the longest period, then the sharpest."""
    merits = []
    for channel in range(images.channels):
        windows = _windows(_sample(images, channel)[:_GUESSING_WINDOWS])
        try:
            area = float(np.prod(find_pitch(windows) if pitch is None else pitch))
        except ValueError:  # another channel may have the pattern
            area = 0
        smooth = cv2.GaussianBlur(windows[0], (5, 5), 0)
        edges = np.prod([np.nanmean(np.abs(np.diff(smooth, axis=axis))) for axis in (0, 1)])
        merits.append((area, edges))
    areas, edges = np.transpose(merits)
    return int(np.argmax(np.where(areas >= _LIKE_AREA * areas.max(), edges, -1)))


def learn_lattice(
    images: ImageSet, pitch: np.ndarray | None, guide: int | None = None
) -> tuple[int, Fields]:
    """The channel that guides registration, and the lattice in it."""
    if guide is None:
        guide = _choose_guide(images, pitch) if images.channels > 1 else 0
    frames = _sample(images, guide)
    windows = _windows(frames)
    pitch = find_pitch(windows) if pitch is None else pitch
    if not ((pitch >= MIN_PITCH) & (pitch <= MAX_PITCH)).all():
        raise ValueError(f"pitch is {pitch.tolist()}, but must be {MIN_PITCH} to {MAX_PITCH} px")
    by_window = map_on_threads(partial(_first_guesses, pitch=pitch), windows[:_GUESSING_WINDOWS])
    guesses = [guess for some in by_window for guess in some]
    if not guesses:
        raise ValueError(f"no image shows a whole period of {pitch[0]:.1f} × {pitch[1]:.1f} px")
    guesses.sort(key=lambda guess: -guess[0])
    along = stripe_axis(windows)
    candidates = [_lattice(pitch, _evened(mean, along), _FIRST_MATCH) for _, mean in guesses[:6]]
    fields = max(candidates, key=lambda candidate: _merit(candidate, frames))
    for _ in range(2):
        fields = _refined(fields, frames, along)
    fields["pattern"] = _starting_on_lines(fields["pattern"])
    return guide, _refined(fields, frames, along)
