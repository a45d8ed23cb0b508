"""Flaws to plant in the two real micrographs, each at a place that the random generator draws."""

import cv2
import numpy as np

import flawline as fl

ARRAYS = {
    "tft": ("xperia-z2-reflected.png", np.s_[:1000]),
    "filter": ("z144sn005-filters-trans-4x.png", np.s_[645:1410]),
}


def read(data, name, whole=False):
    file, rows = ARRAYS[name]
    image = fl.read_image(data / "lcd" / file, colour=True)
    return image if whole else image[rows].copy()


def as_bytes(image):
    return np.rint(image).clip(0, 255).astype(np.uint8)


def sub_pixels(image, name):
    """A label for each: the coloured cells of the filter, or the openings between the lines."""
    smooth = cv2.GaussianBlur(image, (0, 0), 2)
    inside = smooth.max(axis=2) > 50 if name == "filter" else smooth[..., 1] < 125
    inside = cv2.morphologyEx(inside.astype(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    _, labels, stats, centres = cv2.connectedComponentsWithStats(inside)
    usual = np.median(stats[1:, 4])
    whole = np.flatnonzero(np.abs(stats[:, 4] - usual) < 0.3 * usual)
    return labels, whole, centres


def _cell(cells, rng):
    labels, whole, centres = cells
    chosen = rng.choice(whole)
    return cv2.GaussianBlur((labels == chosen).astype(np.float32), (0, 0), 1)[..., None], centres[
        chosen
    ]


def colourless(image, cells, rng):
    cover, centre = _cell(cells, rng)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
    return image * (1 - cover) + grey * cover, centre


def dim(image, cells, rng):
    cover, centre = _cell(cells, rng)
    return image * (1 - 0.25 * cover), centre


def _offsets(image, rng):
    height, width = image.shape[:2]
    centre = rng.uniform((60, 60), (width - 60, height - 60)).astype(np.float32)
    y, x = np.ogrid[:height, :width]
    return np.float32(x - centre[0]), np.float32(y - centre[1]), centre


def mura(image, cells, rng):
    x, y, centre = _offsets(image, rng)
    return image * (1 - 0.1 * np.exp(-(x**2) / 2 / 120**2) * np.exp(-(y**2) / 2 / 120**2))[
        ..., None
    ], centre


def line(image, cells, rng):
    x, y, _ = _offsets(image, rng)
    angle = rng.choice([0, np.pi / 2, *rng.uniform(0, np.pi, 6)])
    cover = np.clip(2 - np.abs(x * np.float32(np.sin(angle)) - y * np.float32(np.cos(angle))), 0, 1)
    return image + np.float32(rng.choice([-6, 6])) * cover[..., None], cover


def is_found(flaw, recipe, image, cells, known, rng):
    """By a defect that the clean image lacks, which lies on the flaw."""
    marked, where = flaw(image, cells, rng)
    fresh = [d for d in recipe.inspect(as_bytes(marked)).defects if d.box not in known]
    if flaw is line:
        return any(
            d.length_px > 60 and where[d.box[1] : d.box[3], d.box[0] : d.box[2]].any()
            for d in fresh
        )
    x, y = where
    return any(d.box[0] - 8 <= x < d.box[2] + 8 and d.box[1] - 8 <= y < d.box[3] + 8 for d in fresh)


def wobbled(image, pixels, wavelength):
    y, x = np.indices(image.shape[:2], np.float32)
    x += pixels * np.sin(2 * np.pi * y / wavelength)
    return cv2.remap(image, x, y, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REPLICATE)


CHANGES = {
    "offset": lambda image: image + 4.0,
    "gain": lambda image: image * 0.85,
    "wobble": lambda image: wobbled(image, 2, 1500),
}
