"""Arrays beside OpenCV: a cell-to-cell comparison, and the paper's steps with scikit-learn."""

from functools import reduce

import cv2
import numpy as np
import pytest
from sklearn.svm import OneClassSVM

import flawline as fl
import micrographs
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


def cell_to_cell(image, pitch):
    """The boxes of what differs from both of its neighbours in a row. It is told the pitch."""
    size = image.shape[1::-1]
    left, right = (
        cv2.absdiff(image, cv2.warpAffine(image, shift, size, borderMode=cv2.BORDER_REFLECT))
        for shift in np.float32([[[1, 0, pitch], [0, 1, 0]], [[1, 0, -pitch], [0, 1, 0]]])
    )
    least = cv2.GaussianBlur(cv2.min(left, right), (5, 5), 0)
    if least.ndim == 3:
        least = reduce(cv2.max, cv2.split(least))
    flagged = cv2.threshold(least, 40, 255, cv2.THRESH_BINARY)[1]
    corners, sizes = np.hsplit(cv2.connectedComponentsWithStats(flagged)[2][1:, :4], 2)
    return np.hstack([corners, corners + sizes])


def holds(boxes, x, y):
    return any(x0 <= x < x1 and y0 <= y < y1 for x0, y0, x1, y1 in boxes)


@pytest.mark.parametrize("who", ["flawline", "OpenCV cell to cell"])
@pytest.mark.parametrize("colours", ["grey", "colour"])
def test_real_micrograph(data, race, colours, who):
    image = micrographs.read(data, "tft")
    if colours == "grey":
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    recipe = fl.ArrayInspector.learn(image)
    image[395:405, 748:758] = 255

    def boxes():
        if who == "flawline":
            return [defect.box for defect in recipe.inspect(image).defects]
        return cell_to_cell(image, recipe.pitch[0])

    assert holds(race(f"a real {colours} micrograph, 1,720 x 1,000", who, boxes, 3), 753, 400)


@pytest.mark.parametrize("who", ["flawline", "OpenCV cell to cell"])
def test_stream(race, who):
    recipe, rows = fl.ArrayInspector.learn(TRAINING), 512
    image = tft_array(1, size=(2048, 8192), pitch=PITCH, skew_deg=0.2)[0]
    image[4200:4230, 1000:1030] = 0

    def boxes():
        tops = range(0, len(image), rows)
        if who == "flawline":
            scan = recipe.stream(image.shape[1])
            for top in tops:
                scan.push(image[top : top + rows])
            return [defect.box for defect in scan.finish().defects]
        return np.vstack(
            [np.add(cell_to_cell(image[y : y + rows], PITCH[0]), (0, y, 0, y)) for y in tops]
        )

    assert holds(race("a stream of 2,048 x 8,192, 512 rows a push", who, boxes, 3), 1015, 4215)
