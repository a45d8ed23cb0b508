"""Real images. Skipped without the data."""

import csv
from collections import defaultdict

import cv2
import numpy as np
import pytest

import flawline as fl

# Model-labelled: both ends of each plainly visible scratch in the dark-field images.
SCRATCHES = {
    "11": [(478, 148, 511, 133)],
    "12": [(14, 143, 70, 122), (60, 168, 490, 280)],
    "15": [(175, 388, 290, 205)],
    "21": [(264, 262, 276, 305)],
    "22": [(150, 255, 480, 277)],
    "25": [(262, 265, 283, 410)],
    "29": [(262, 258, 328, 304)],
    "30": [(262, 257, 308, 254)],
    "34": [(258, 276, 266, 228)],
    "35": [(262, 262, 300, 230)],
    "37": [(115, 305, 500, 178)],
    "38": [(5, 183, 480, 308)],
    "42": [(264, 262, 270, 300)],
    "50": [(318, 445, 314, 508)],
    "54": [(72, 438, 160, 404)],
    "55": [(63, 290, 65, 402)],
    "58": [(147, 32, 186, 142)],
}


def distance(point, path):
    return abs(cv2.pointPolygonTest(np.array(path + path[::-1], np.float32), point, True))


@pytest.mark.parametrize("name", SCRATCHES)
def test_each_visible_scratch_is_one_scratch(data, name):
    result = fl.SurfaceInspector(network=None).inspect(data / "dark-field" / f"{name}_s.png")
    paths = [defect.path for defect in result.defects if defect.kind == "scratch"]
    for x0, y0, x1, y1 in SCRATCHES[name]:
        assert sum(max(distance((x0, y0), p), distance((x1, y1), p)) < 15 for p in paths) == 1


def test_aircraft_glass(data):
    labels = defaultdict(list)
    with (data / "aircraft-glass" / "boxes.csv").open() as file:
        for image, name, *corners in list(csv.reader(file))[1:]:
            labels[image].append((name, np.array(corners, np.float32).reshape(4, 2)))
    recipe = fl.SurfaceInspector(network=None, min_contrast=4)
    found, strays = defaultdict(list), 0
    for image, boxes in labels.items():
        defects = recipe.inspect(data / "aircraft-glass" / image).defects
        inside = np.array(
            [
                [cv2.pointPolygonTest(box, (d.x, d.y), True) > -8 for d in defects]
                for _, box in boxes
            ]
        )
        for (name, _), row in zip(boxes, inside, strict=True):
            found[name == "scratch"].append(row.any())
        strays += sum(d.kind != "speck" and not inside[:, k].any() for k, d in enumerate(defects))
    print(f"found {np.mean(found[False]):.1%}, and {np.mean(found[True]):.1%} of the scratches")
    print(f"{strays / len(labels):.2f} detections an image outside the labels")
    assert np.mean(found[False]) >= 0.95
    assert strays <= 2 * len(labels)
