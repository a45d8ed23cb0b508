"""Tells a part from the ground all round it, in one picture. Sizes are in the picture's samples."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

_BORDER = 3  # samples along the frame that are taken for ground
_FITTED_SAMPLES = 4000
_DISTINCT_DEVIATIONS = 5
_DISTINCT_SHARE = 0.03  # of the ground's level; bare glass takes 8% of a backlight
_FLANK = 3  # samples
_LEAST_NOISE = 0.2  # grey levels
_LEAST_PIECE = 400  # samples
_PIECE_SHARE = 0.02  # of the largest piece; less is dirt on the ground
_GLOW = 1.5  # times the contrast of the glass
_RIM = 8  # samples within the silhouette, where an edge glows


@dataclass(frozen=True)
class Silhouette:
    inside: np.ndarray  # with the outer half of an edge's glow, and without holes
    plain: np.ndarray  # glass that is clear of edges and of plain print
    ground: float
    ground_noise: float  # of the mean of 2 x 2 samples
    contrast: float  # of its rim against the ground, signed


def disc(radius: float) -> np.ndarray:
    reach = np.arange(-int(radius), int(radius) + 1)
    return (np.hypot(reach, reach[:, np.newaxis]) <= radius + 0.3).astype(np.uint8)


def grown(mask: np.ndarray, radius: float) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), disc(radius)).view(bool)


def shrunk(mask: np.ndarray, radius: float) -> np.ndarray:
    return cv2.erode(mask.view(np.uint8), disc(radius)).view(bool)


def without_dust(mask: np.ndarray, least_length: float) -> np.ndarray:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    lengths = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1)
    lengths[0] = -1
    return (lengths >= least_length)[labels]


def deviation(values: np.ndarray) -> float:
    """Robust, about zero."""
    return 1.48 * float(np.median(np.abs(values[:: values.size // _FITTED_SAMPLES + 1])))


def filled(values: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Each unknown value takes the nearest that is known."""
    nearest = ndimage.distance_transform_edt(unknown, return_distances=False, return_indices=True)
    return values[tuple(nearest)]


def smooth_surface(picture: np.ndarray, where: np.ndarray) -> tuple[np.ndarray, float]:
    """A quadratic through most of those samples, and their deviation from it."""
    places = np.flatnonzero(where)
    rows, columns = np.divmod(places[:: len(places) // _FITTED_SAMPLES + 1], picture.shape[1])
    y, x = (np.linspace(-1, 1, size, dtype=np.float32) for size in picture.shape)
    terms = np.polynomial.polynomial.polyvander2d(y[rows], x[columns], (2, 2))
    levels = picture[rows, columns].astype(float)
    misses = levels - np.median(levels)
    for reach in (1, 1, 2, 3, 3):
        near = np.abs(misses) <= reach * deviation(misses) + _LEAST_NOISE
        fit = np.linalg.lstsq(terms[near].T @ terms[near], levels[near] @ terms[near], 1e-6)[0]
        misses = levels - terms @ fit
    powers = [np.vander(axis, 3, increasing=True) for axis in (y, x)]
    surface = powers[0] @ fit.reshape(3, 3).astype(np.float32) @ powers[1].T
    return surface, max(deviation(misses), _LEAST_NOISE)


def _solid(mask: np.ndarray) -> np.ndarray:
    """Its large pieces with all that they enclose, and without threads."""
    outlines = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    areas = [cv2.contourArea(outline) for outline in outlines]
    least = max(_LEAST_PIECE, _PIECE_SHARE * max(areas, default=0))
    large = [outline for outline, area in zip(outlines, areas, strict=True) if area >= least]
    solid = cv2.drawContours(np.zeros(mask.shape, np.uint8), large, -1, 1, cv2.FILLED).view(bool)
    return grown(shrunk(solid, 3), 3)


def _differing(contrasts: np.ndarray, least: float | np.ndarray) -> np.ndarray:
    """With the flanks of highlights, which pass through the ground's level on a darker part."""
    lighter, darker = contrasts > least, contrasts < -least
    return lighter | darker | (grown(lighter, _FLANK) & grown(darker, _FLANK))


def _commonest(values: np.ndarray) -> float:
    """The middle of the narrowest range that holds a third of them."""
    ordered = np.sort(values[:: values.size // _FITTED_SAMPLES + 1])
    third = len(ordered) // 3
    return float(ordered[np.argmin(ordered[third:] - ordered[: len(ordered) - third]) + third // 2])


def _glowing(holes: np.ndarray, glow: np.ndarray) -> np.ndarray:
    """Where edges glow, what has the ground's level and no glow is dark print."""
    count, labels = cv2.connectedComponents(holes.view(np.uint8))
    rims = holes & ~shrunk(holes, 1)
    lit, whole = (np.bincount(labels[where], minlength=count) for where in (rims & glow, rims))
    return np.take(2 * lit > whole, np.asarray(labels, np.intp))


def find_silhouette(picture: np.ndarray, least_share: float) -> Silhouette | None:
    """None unless a part of at least that share of the picture lies wholly within it."""
    smooth = cv2.blur(picture, (3, 3))
    frame = np.ones(picture.shape, bool)
    frame[_BORDER:-_BORDER, _BORDER:-_BORDER] = False
    beside = frame
    for _ in range(2):
        ground, spread = smooth_surface(smooth, beside)
        distinct = max(_DISTINCT_DEVIATIONS * spread, _DISTINCT_SHARE * float(ground[frame].mean()))
        apart = np.abs(smooth - ground)
        solid = _solid(_differing(smooth - ground, distinct))
        beside = ~grown(solid, _RIM) | frame
    core = shrunk(solid, _RIM)
    if not core.any():
        return None
    glass_level = _commonest(smooth[core])
    ground_level = float(np.median(ground[solid & ~core]))
    # Where glass is as dark as the ground, a hole is inspected like glass.
    step = abs(glass_level - float(np.median(ground[core])))
    holes = np.zeros_like(solid)
    if step > distinct:
        least = np.maximum(np.abs(glass_level - ground) / 2, distinct)
        differs = _differing(smooth - ground, least)
        if (tighter := _solid(differs)).sum() > solid.sum() / 2:
            solid = tighter
        holes = grown(shrunk(solid & ~differs & (apart < step / 2), 3), 3)
    if solid.mean() < least_share or (solid & frame).any():
        return None
    window, outline = np.ones((2 * _RIM + 1,) * 2, np.uint8), solid & ~shrunk(solid, 1)
    peaks = cv2.dilate(smooth - ground, window)
    lighter = float(np.median(peaks[outline]))
    darker = float(np.median(cv2.dilate(ground - smooth, window)[outline]))
    if glass_level > ground_level and lighter > _GLOW * step:
        holes = _glowing(holes, peaks > (lighter + step) / 2)
    inside = solid & ~holes
    core = shrunk(inside, _RIM)
    if not core.any():
        return None
    glass, scatter = smooth_surface(
        smooth, core & (np.abs(smooth - glass_level) <= step / 2 + distinct)
    )
    marked = np.abs(smooth - glass) > _DISTINCT_DEVIATIONS * scatter
    binned = cv2.blur(picture, (2, 2))
    return Silhouette(
        inside,
        core & ~grown(grown(shrunk(marked, 1), 1), _RIM / 2),
        ground_level,
        max(
            deviation((binned - ground)[beside]),
            deviation((binned - glass)[core]) / 2,
            _LEAST_NOISE,
        ),
        lighter if lighter > darker else -darker,
    )
