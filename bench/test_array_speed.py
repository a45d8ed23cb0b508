"""One simulated 768 × 576 image, beside the paper's steps in OpenCV and scikit-learn."""

import cv2
import numpy as np
import pytest
from sklearn.svm import OneClassSVM

import flawline as fl
from flawline.simulate import TFT_DEFECTS, tft_array

PITCH = (68.7, 137.3)
TRAINING = [tft_array(seed, pitch=PITCH)[0] for seed in range(30)]
GOOD, DEFECTIVE = tft_array(100, pitch=PITCH)[0], tft_array(104, TFT_DEFECTS, pitch=PITCH)[0]


def turned(image, degrees):
    height, width = image.shape
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    return cv2.warpAffine(image, turn, (width, height), borderMode=cv2.BORDER_REPLICATE)


def profile(image, axis):
    return cv2.reduce(image, axis, cv2.REDUCE_AVG, dtype=cv2.CV_32F).ravel()


def peer_cells(image):
    """Skew by a coarse-to-fine search, phase by projection, then each whole cell at 30 × 30."""
    small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)

    def sharpness(degrees):
        view = turned(small, degrees)
        return sum(np.square(np.diff(profile(view, axis))).sum() for axis in (0, 1))

    skew = max(np.arange(-5.0, 5.1), key=sharpness)
    for step in (0.5, 0.25, 0.125):
        skew = max((skew - step, skew, skew + step), key=sharpness)
    upright = turned(image, skew)
    starts = []
    for axis, pitch in enumerate(PITCH):
        lines = cv2.blur(profile(upright, axis), (1, round(0.12 * pitch))).ravel()
        steps = np.arange(int(len(lines) / pitch) - 1) * pitch
        phase = lines[(np.arange(int(pitch))[:, None] + steps).astype(int)].sum(axis=1).argmin()
        starts.append(np.arange(phase, len(lines) - pitch, pitch).round().astype(int))
    width, height = map(int, PITCH)
    cells = [upright[y : y + height, x : x + width] for y in starts[1] for x in starts[0]]
    return np.array([cv2.resize(c, (30, 30), interpolation=cv2.INTER_AREA).ravel() for c in cells])


@pytest.mark.parametrize("who", ["flawline", "OpenCV and scikit-learn"])
def test_paper_method(race, who):
    if who == "flawline":
        recipe = fl.ArrayInspector.learn(TRAINING, method="paper")

        def fails(image):
            return recipe.inspect(image).verdict == "fail"
    else:
        cells = np.concatenate([peer_cells(image) for image in TRAINING])
        model = OneClassSVM(nu=0.1).fit(cells)
        threshold = model.score_samples(cells).min()

        def fails(image):
            return (model.score_samples(peer_cells(image)) < threshold).any()

    assert race("inspect 768 x 576, paper's method", who, lambda: fails(DEFECTIVE), 5)
    assert not fails(GOOD)
