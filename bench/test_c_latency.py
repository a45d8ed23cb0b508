"""Latency through the C library, beside the same call from Python, on simulated parts."""

import json
import subprocess
import timeit

import cv2
import numpy as np
import pytest

import flawline as fl
from flawline.simulate import glass_scan, tft_array


def array(size, **options):
    good = [tft_array(seed)[0][: size[1], : size[0]] for seed in range(12)]
    return fl.ArrayInspector.learn(good, **options), tft_array(99, ["short"])[0][
        : size[1], : size[0]
    ]


def surface(*size, **options):
    return fl.SurfaceInspector(network=None), glass_scan(*size, scratches=2, **options).image()


def detector():
    rows = np.random.default_rng(0).normal(128, 20, (1000, 3600)).clip(0, 255).astype(np.uint8)
    return fl.QKSVDD().fit(rows), rows[:1]


CASES = {
    "one sample of 3,600 bytes": (detector, 100_000),
    "array, 768 x 576": (lambda: array((768, 576)), 2000),
    "array, 768 x 576, the paper's method": (lambda: array((768, 576), method="paper"), 2000),
    "array, 320 x 320": (lambda: array((320, 320)), 100_000),
    "surface, 256 x 256": (lambda: surface(256, 256), 100_000),
    "surface, 4099 x 3001, 16-bit": (lambda: surface(4099, 3001, bits=16), 200),
    "a push of 256 rows of 12,288": (lambda: surface(12_288, 4096), 2000, 256),
}


@pytest.mark.parametrize("name", CASES)
def test_latency(c_programs, tmp_path, figure, name):
    make, *counts = CASES[name]
    recipe, image = make()
    recipe.save(tmp_path / "r")
    cv2.imwrite(str(tmp_path / "i.pgm"), image)
    command = [c_programs / "latency", tmp_path / "r", tmp_path / "i.pgm", *map(str, counts)]
    c = json.loads(subprocess.check_output(command))
    line = f"C, {name}, {counts[0]} calls: "
    line += f"median {c['median']:.3g} ms, p99 {c['p99']:.3g}, max {c['max']:.3g}"
    if len(counts) == 1:  # a stream's list of defects grows
        call = getattr(recipe, "inspect", None) or recipe.decision_function
        python = np.median(timeit.repeat(lambda: call(image), number=1, repeat=100)) * 1e3
        line += f"; Python {python:.3g}; memory {c['early_mb']:.1f} to {c['late_mb']:.1f} MB"
        assert counts[0] < 100_000 or c["late_mb"] < c["early_mb"] + 1
    figure(line)
