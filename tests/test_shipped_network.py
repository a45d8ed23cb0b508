import os
import subprocess
import sys
from itertools import pairwise
from math import dist

import numpy as np
import onnx
import pytest

import flawline as fl
from flawline.evaluation.network import evaluate_network
from flawline.network.architecture import WIDTHS
from flawline.network.onnx_files import read_layers
from flawline.network.stored import SHIPPED, shipped_network
from flawline.simulate import Disc, GlassScan, Scratch
from flawline.training import sources
from test_surface_real import SCRATCHES

FLAWS = {
    Scratch(112, 112, 120, 3, 2, 20): {"long_scratch", "horizontal"},
    Scratch(336, 112, 24, 88, 2, 30): {"short_scratch", "vertical"},
    Scratch(560, 112, 90, 135, 3, 10): {"long_scratch", "tilt_left"},
    Scratch(112, 336, 90, 45, 2, 10): {"long_scratch", "tilt_right"},
    Disc("bubble", 336, 336, 11, 40): {"small_bubble"},
    Disc("bubble", 560, 336, 30, 40, 0.7): {"large_bubble"},
}
IMAGE = GlassScan(672, 672, list(FLAWS)).image()


def test_plain_defects_get_their_categories():
    tiles = fl.SurfaceInspector(classify="all").inspect(IMAGE).tiles
    expected = [shapes | {"few_defects"} for shapes in FLAWS.values()] + [{"no_defects"}] * 3
    assert [set(tile.categories) for tile in tiles] == expected


def test_accuracy_on_unseen_simulated_tiles():
    figures = evaluate_network(shipped_network(), sources.simulated(300, 12345)).record()
    assert min(one["balanced_accuracy"] for one in figures["categories"].values()) > 0.9


def test_the_network_travels_in_the_recipe(tmp_path):
    recipe = fl.SurfaceInspector(network=SHIPPED, category_threshold=0.3)
    recipe.save(tmp_path / "r.flawline")
    loaded = fl.load(tmp_path / "r.flawline")
    assert loaded.network == shipped_network() and loaded.inspect(IMAGE) == recipe.inspect(IMAGE)


def test_the_weights_are_small_and_symmetric():
    graph = onnx.load(SHIPPED).graph
    stored = {one.name: onnx.numpy_helper.to_array(one) for one in graph.initializer}
    assert SHIPPED.stat().st_size < 1.4e6
    assert (
        tuple(len(bias) for _, bias in read_layers(SHIPPED.read_bytes())[:-1]) == WIDTHS["narrow"]
    )
    zero_points = [stored[node.input[2]] for node in graph.node if "uantizeLinear" in node.op_type]
    assert zero_points and not any(point.any() or point.dtype == np.uint8 for point in zero_points)


def test_telemetry_is_off_before_the_runtime_loads():
    script = """
import os, sys, flawline
from flawline.simulate import glass_scan
def watch(event, details):
    if event == "import" and details[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
flawline.SurfaceInspector(classify="all").inspect(glass_scan(224, 224).image())
"""
    unset = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert subprocess.check_output([sys.executable, "-c", script], env=unset).split() == [b"1"]


def real_tile_counts(data):
    """Model-labelled: tiles that hold 40 px of a visible scratch, and those far from any."""
    recipe, counts = fl.SurfaceInspector(classify="all"), {True: [], False: []}
    # The others also hold scratches too faint to call either way.
    plain = ["15", "21", "22", "29", "30", "34", "35", "37", "42", "50", "54", "58"]
    for name, scratches in SCRATCHES.items():
        ends = [pair for path in scratches for pair in pairwise(path)]
        points = np.vstack([np.linspace(a, b, int(dist(a, b))) for a, b in ends])
        for tile in recipe.inspect(data / "dark-field" / f"{name}_s.png").tiles:
            outside = np.maximum(tile.box[:2] - points, points - tile.box[2:]).max(axis=1)
            found = any(category.endswith("scratch") for category in tile.categories)
            if (outside < 0).sum() >= 40:
                counts[True].append(found)
            elif outside.min() > 30 and name in plain:
                counts[False].append(found)
    return counts


@pytest.mark.parametrize("scratched", [True, False])
def test_real_dark_field_tiles(data, scratched):
    found = real_tile_counts(data)[scratched]
    print(f"{sum(found)} of {len(found)} tiles got a scratch category")
    assert np.mean(np.equal(found, scratched)) >= 0.95
