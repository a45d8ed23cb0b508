"""Cuts labelled tiles for `flawline train --labels` from images with oriented boxes.

Usage: python examples/tiles_from_boxes.py FOLDER OUT, where FOLDER/boxes.csv has the columns image,
class and the x and y of four corners.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

import flawline as fl

TILE = 224
folder, out = map(Path, sys.argv[1:])
boxes = defaultdict(list)
with (folder / "boxes.csv").open(encoding="utf-8") as file:
    for image, name, *corners in list(csv.reader(file))[1:]:
        boxes[image].append((name, np.array(corners, float).reshape(4, 2).round().astype(np.int32)))
classes = sorted({name for labelled in boxes.values() for name, _ in labelled})

out.mkdir(parents=True, exist_ok=True)
rows = [["image", "source", "good", *classes]]
for image, labelled in boxes.items():
    pixels = fl.read_image(folder / image)
    masks = [(name, cv2.fillPoly(np.zeros_like(pixels), [box], 1)) for name, box in labelled]
    tops, lefts = (np.linspace(0, n - TILE, -(-n // TILE)).astype(int) for n in pixels.shape)
    for y, x in ((y, x) for y in tops for x in lefts):
        shown = [
            (name, m[y : y + TILE, x : x + TILE].sum() / min(m.sum(), 2000)) for name, m in masks
        ]
        if any(0 < share < 0.5 for _, share in shown):
            continue  # a sliver of a box may or may not show its defect
        present, tile = {name for name, share in shown if share}, f"{Path(image).stem}-{x}-{y}.png"
        cv2.imwrite(str(out / tile), pixels[y : y + TILE, x : x + TILE])
        rows.append([tile, image, int(not present), *(int(name in present) for name in classes)])
with (out / "labels.csv").open("w", encoding="utf-8", newline="") as file:
    csv.writer(file).writerows(rows)
print(f"{len(rows) - 1} tiles in {out}")
