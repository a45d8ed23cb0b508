"""The surface inspector with its network, beside the bare ONNX Runtime engine in int8."""

import numpy as np
import pytest

import flawline as fl
from flawline.network.engines import OnnxEngine
from flawline.network.stored import shipped_network
from flawline.training import sources


def bare_engine(count):
    engine = OnnxEngine(shipped_network().model)
    tiles = sources.simulated(engine.batch_size, 0).middles(0, engine.batch_size)[0]
    engine(tiles)
    return lambda: sum(len(engine(tiles[: count - k])) for k in range(0, count, len(tiles)))


@pytest.mark.parametrize("who", ["flawline", "the engine on all tiles"])
def test_whole_scan(race, figure, full_scan, who):
    group = "805-megapixel scan with the network"
    if who != "flawline":
        assert race(group, who, bare_engine(16_115), 20, rounds=1) == 16_115
        return
    result = race(group, who, lambda: fl.SurfaceInspector().inspect(full_scan[1]), rounds=3)
    seen = np.mean([tile.judged_by == "network" for tile in result.tiles])
    figure(f"the network saw {seen:.2%} of {len(result.tiles)} tiles")
    assert len(result.tiles) == 16_115 and seen >= 0.02


@pytest.mark.parametrize("who", ["flawline", "the bare engine"])
def test_classify_all(race, full_scan, who):
    image, recipe = full_scan[1][: 20 * 224], fl.SurfaceInspector(classify="all")
    work = (
        (lambda: len(recipe.inspect(image).tiles.noted()))
        if who == "flawline"
        else bare_engine(1100)
    )
    assert race('classify="all", 1,100 tiles', who, work, 1 / 1.1, rounds=3) == 1100
