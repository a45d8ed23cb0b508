"""Good and defective cells of 30 × 30 pixels, as rows of 900 bytes, for the other examples."""

import itertools

import cv2
import numpy as np

from flawline.simulate import TFT_DEFECTS, tft_array

WIDTH, HEIGHT = 68, 136


def as_row(image):
    return cv2.resize(image, (30, 30), interpolation=cv2.INTER_AREA).ravel()


def simulated_cells(good_count, defective_count):
    """Cut by projection, as in the paper, so each lies up to half a pixel off."""
    good, defective = [], []
    for seed in itertools.count():
        if len(good) >= good_count and len(defective) >= defective_count:
            return np.array(good[:good_count]), np.array(defective[:defective_count])
        kind = TFT_DEFECTS[seed % len(TFT_DEFECTS)]
        image, (planted,) = tft_array(
            seed, [kind], size=(6 * WIDTH, 4 * HEIGHT), pitch=(WIDTH, HEIGHT), skew_deg=0
        )
        folded = image.reshape(4, HEIGHT, 6, WIDTH).mean(axis=(0, 2))
        left, top = (
            np.argmin(np.roll(p, -1) - np.roll(p, 1)) for p in (folded.mean(0), folded.mean(1))
        )
        x0, y0, x1, y1 = planted.box
        for x, y in itertools.product(left + WIDTH * np.arange(5), top + HEIGHT * np.arange(3)):
            cell = as_row(image[y : y + HEIGHT, x : x + WIDTH])
            if 0 <= (x0 + x1) / 2 - x < WIDTH and 0 <= (y0 + y1) / 2 - y < HEIGHT:
                defective.append(cell)
            elif x1 + 3 < x or x0 - 3 > x + WIDTH or y1 + 3 < y or y0 - 3 > y + HEIGHT:
                good.append(cell)


def solar_cells():
    """Real cells from elpv-dataset (Buerhop-Lutz et al. 2018): those surely good or defective."""
    from elpv_dataset.utils import load_dataset

    images, probability, _ = load_dataset()
    rows = np.array([as_row(image) for image in images])
    return rows[probability == 0], rows[probability == 1]
