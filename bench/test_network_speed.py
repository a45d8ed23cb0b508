"""The surface inspector with its network, beside bare ONNX Runtime."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import flawline as fl
from flawline.network.engines import OnnxEngine
from flawline.network.stored import shipped_network
from flawline.training import sources

TILES = 16_115
VERSION_0_1 = "b00c963:python/flawline/network/zfnet.onnx"


def full_width_network():
    """ZF-Net at the paper's width in int8, as version 0.1.0 shipped it."""
    shown = subprocess.run(
        ["git", "show", VERSION_0_1], cwd=Path(__file__).parent, capture_output=True
    )
    return shown.stdout or pytest.skip("it needs the project's history")


def bare_engine(model, count):
    """It has less to do: its tiles are ready, and it measures nothing."""
    engine = OnnxEngine(model)
    tiles = sources.simulated(engine.batch_size, 0).middles(0, engine.batch_size)[0]
    engine(tiles)
    return lambda: sum(len(engine(tiles[: count - k])) for k in range(0, count, len(tiles)))


@pytest.mark.parametrize("who", ["flawline", "the paper's width", "the shipped network"])
def test_every_tile(race, full_scan, who):
    group, recipe = "805-megapixel scan, every tile classified", fl.SurfaceInspector(classify="all")
    if who == "flawline":
        result = race(group, who, lambda: recipe.inspect(full_scan[1]), rounds=3)
        assert len(result.tiles.noted()) == TILES
        return
    wide = who == "the paper's width"
    work = bare_engine(full_width_network() if wide else shipped_network().model, TILES)
    assert race(group, f"ONNX Runtime with {who}", work, 3.5 if wide else None, rounds=1) == TILES


@pytest.mark.parametrize("who", ["flawline", "without the network"])
def test_tiles_with_defects(race, figure, full_scan, who):
    recipe = fl.SurfaceInspector(network="shipped" if who == "flawline" else None)
    group = "805-megapixel scan, by default"
    result = race(group, who, lambda: recipe.inspect(full_scan[1]), rounds=5)
    assert len(result.tiles) == TILES
    if who == "flawline":
        seen = np.mean([tile.judged_by == "network" for tile in result.tiles])
        figure(f"the network saw {seen:.2%} of {TILES} tiles")
        assert seen >= 0.02


@pytest.mark.parametrize("who", ["flawline", "with the paper's width"])
@pytest.mark.parametrize("name", ["dark-field", "aircraft-glass"])
def test_real_frames(race, figure, benchmark, data, name, who):
    frames = [fl.read_image(path) for path in sorted((data / name).glob("*.png"))]
    network = shipped_network()
    if who != "flawline":
        network = fl.Network(full_width_network(), network.categories)
    recipe, group = fl.SurfaceInspector(network=network), f"real {name} frames, by default"
    results = race(group, who, lambda: [recipe.inspect(frame) for frame in frames], rounds=5)
    assert any(tile.judged_by == "network" for result in results for tile in result.tiles)
    if who == "flawline" and benchmark.stats:
        pixels = sum(frame.size for frame in frames)
        figure(f"{group}: {benchmark.stats.stats.median * 1e9 / pixels:.1f} ns a pixel")
