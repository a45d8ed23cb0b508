"""Finds where the good frames show something other than the array: its holder, or a caption."""

import cv2
import numpy as np

from ..fields import Fields
from .training_set import TrainingSet

_STEP = 4  # pixels to a square of the map
_MOST_PIXELS = 1 << 26
_MOST_IMAGES = 24
_LEAST_WINDOW_PX = 32
_LEAST_LIKENESS = 0.4  # the correlation of a window that shows the pattern
_FAINTEST = 0.05  # of the pattern's contrast; less is none, however like it
_TELLING = 0.1  # of the pattern's variance, which a window must be due to show
_UNLIKE = 0.25  # of the pattern's range: a square that is off by more does not show it
# What is thinner than both of these, in pixels and in periods, is learned as the frame's border.
_LEAST_PX, _LEAST_PERIODS = 48, 0.5
_MARGIN = 2  # squares, for blur and for a part that lies a little otherwise
_SHIFT = 6  # squares by which the boundary may differ between images
# Of so many images, what nearly all lack is no defect of one of them.
_ENOUGH_IMAGES, _NEARLY_ALL = 3, 0.8
_WHOLE_SIDE = 0.9
_DARK_SHARE, _LEAST_LIT_SHARE = 0.5, 0.005  # of the pattern's mean light; of an area's pixels
# A caption is drawn into the file, so its ground has no noise; and it has letters.
_NOISELESS_SHARE, _LEAST_LETTERS = 0.3, 8


def _kernel(pixels: np.ndarray) -> np.ndarray:
    return np.ones(np.ceil(pixels[::-1] / _STEP).astype(int) | 1, np.uint8)


def _unlike_the_pattern(training: TrainingSet, position: int) -> np.ndarray:
    """Windows tell where the pattern is missing, and single squares how far that reaches."""
    section = training.registered(position, training.guide_channel)
    height, width = section.guide.shape
    expected = cv2.blur(training.lattice.render(section.warp, width, height, 2), (3, 3))
    seen = cv2.blur(section.guide[::2, ::2].astype(np.float32), (3, 3))
    window = np.maximum(training.pitch * (1, 0.5), _LEAST_WINDOW_PX).astype(int) // 2

    def mean(values: np.ndarray, times: int = 1) -> np.ndarray:
        return cv2.blur(values, tuple(times * window))

    energy = mean(expected * expected) - mean(expected) ** 2
    product = mean(seen * expected) - mean(seen) * mean(expected)
    own = (mean(seen * seen) - mean(seen) ** 2).clip(0) + _FAINTEST**2 * energy.clip(0)
    telling = energy > _TELLING * expected.var()
    bare = telling & (product < _LEAST_LIKENESS * np.sqrt(own * energy.clip(0)))
    near = cv2.dilate(bare.astype(np.uint8), np.ones(2 * window[::-1] + 1, np.uint8)) > 0
    good = (~near).astype(np.float32)
    prior = 1e-3 * np.quantile(seen / np.maximum(expected, 1), 0.75), 1e-3
    gain = (mean(good * seen, 8) + prior[0]) / (mean(good * expected, 8) + prior[1])
    unlike = near & (np.abs(seen - gain * expected) > _UNLIKE * gain * np.ptp(training.pattern))
    if section.ignore is not None:
        unlike &= ~section.ignore[::2, ::2]
    return unlike[:: _STEP // 2, :: _STEP // 2].astype(np.uint8)


def _sides(squares: np.ndarray) -> tuple[np.ndarray, ...]:
    return squares[0], squares[-1], squares[:, 0], squares[:, -1]


def _solid(unlike: np.ndarray, pitch: np.ndarray) -> np.ndarray:
    """A bare area agrees with the pattern here and there, so gaps of under a period are closed."""
    kernel = _kernel(pitch)
    rows, columns = kernel.shape
    padded = np.pad(unlike, ((rows, rows), (columns, columns)))
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, kernel)[rows:-rows, columns:-columns]
    # So are those at the frame's border, if the area reaches that anywhere.
    _, labels = cv2.connectedComponents(cv2.morphologyEx(unlike, cv2.MORPH_CLOSE, kernel))
    sides = np.concatenate(_sides(labels))
    reaching = sides[np.concatenate(_sides(unlike)) > 0]
    whole = [np.bincount(side).argmax() for side in _sides(labels) if side.all()]
    unlike = np.maximum(closed, np.isin(labels, [*reaching, *whole]))
    least = np.full(2, max(_LEAST_PX, _LEAST_PERIODS * pitch.min()))
    return cv2.morphologyEx(unlike, cv2.MORPH_OPEN, _kernel(least), borderValue=(0,))


def _is_caption(pixels: np.ndarray) -> bool:
    ground = np.bincount(pixels.ravel()).argmax()
    letters = cv2.connectedComponents((pixels != ground).astype(np.uint8))[0] - 1
    return bool(np.mean(pixels == ground) > _NOISELESS_SHARE and letters >= _LEAST_LETTERS)


def _may_be_dead(pixels: np.ndarray, pattern: np.ndarray) -> bool:
    """Dark, and with nothing of its own to show, such as the edge of the glass."""
    is_dark = np.median(pixels) < _DARK_SHARE * pattern.mean()
    return bool(is_dark and np.mean(pixels > pattern.mean()) < _LEAST_LIT_SHARE)


def _plainly_no_defect(solid: np.ndarray, guide: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    """One image can tell only so much: captions, and what runs along a whole side and is lit."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(solid)
    # Clear of the array's own last pixels.
    inner = labels * cv2.erode(solid, np.ones((2 * _SHIFT - 1,) * 2, np.uint8))
    kept = np.zeros(count, bool)
    for label, (x, y, width, height, _) in enumerate(stats[1:], 1):
        pixels = guide[y * _STEP : (y + height) * _STEP, x * _STEP : (x + width) * _STEP]
        kept[label] = _is_caption(pixels) or (
            any(np.mean(side == label) > _WHOLE_SIDE for side in _sides(labels))
            and not _may_be_dead(guide[::_STEP, ::_STEP][inner == label], pattern)
        )
    return kept[labels.astype(int)]


def _boxes(squares: np.ndarray) -> np.ndarray:
    """Runs of squares, with like rows joined."""
    starts = np.flatnonzero(np.append(True, (squares[1:] != squares[:-1]).any(axis=1)))
    return _STEP * np.array(
        [
            (x0, top, x1, bottom)
            for top, bottom in zip(starts, [*starts[1:], len(squares)], strict=True)
            for x0, x1 in np.flatnonzero(np.diff(squares[top], prepend=0, append=0)).reshape(-1, 2)
        ],
        float,
    )


def learn_surround(training: TrainingSet) -> tuple[Fields, np.ndarray] | None:
    """Its fields and its mask, if the frames are of one size and have any."""
    height, width = shape = training.frame_shape or (0, 0)
    if not 0 < width * height <= _MOST_PIXELS or len(training) != len(training.image_indices):
        return None
    positions = range(0, len(training), -(-len(training) // _MOST_IMAGES))
    solids = np.array([_solid(_unlike_the_pattern(training, k), training.pitch) for k in positions])
    common = (solids.mean(axis=0) >= _NEARLY_ALL).astype(np.uint8)
    if len(solids) < _ENOUGH_IMAGES:
        guide = training.registered(0, training.guide_channel).guide
        common = _plainly_no_defect(common, guide, training.pattern).astype(np.uint8)
    if not common.any():
        return None
    near = cv2.dilate(common, np.ones((2 * _SHIFT + 1,) * 2, np.uint8))
    squares = cv2.dilate(near & solids.max(axis=0), np.ones((2 * _MARGIN + 1,) * 2, np.uint8))
    mask = squares.repeat(_STEP, axis=0).repeat(_STEP, axis=1)[:height, :width].view(bool)
    return {"frame": np.array(shape[::-1], float), "boxes": _boxes(squares.astype(int))}, mask
