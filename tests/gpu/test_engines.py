"""The real GPU engines, as far as they are installed."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest

import flawline as fl
from flawline.cli import main
from flawline.devices import UnavailableError
from flawline.gpu import choice
from flawline.network.architecture import WIDTHS
from flawline.network.engines import OnnxEngine
from flawline.network.onnx_files import export, read_layers
from flawline.network.stored import shipped_network
from flawline.simulate import glass_scan
from flawline.training import sources

pytestmark = pytest.mark.gpu
SHIPPED = shipped_network()


@pytest.fixture(params=choice.GPU_ENGINES)
def name(request):
    try:
        return choice.choose_engine("cuda", request.param)
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def tiles():
    """The last three are black, and saturated either way."""
    flat = np.broadcast_to(np.float32([0, 2.5, -2.5])[:, None, None, None], (3, 1, 224, 224))
    return np.vstack([sources.simulated(297, 5).middles(0, 297)[0], flat])


@pytest.fixture(scope="module")
def exact(tiles):
    return OnnxEngine(SHIPPED.model)(tiles)


@pytest.mark.parametrize("count", [1, 32, 33, 300])
def test_the_default_network_gives_the_cpus_answers(name, tiles, exact, count):
    found = choice.open_gpu_engine(SHIPPED, 0, name)(cupy.asarray(tiles[-count:])).get()
    np.testing.assert_allclose(found, exact[-count:], atol=0.02, equal_nan=False)


def test_the_papers_width_gives_the_cpus_answers(name, tiles):
    rng, layers, inputs = np.random.default_rng(0), [], 1
    for units, side in zip([*WIDTHS["paper"], 11], [7, 5, 3, 3, 3, 4, 1], strict=True):
        weight = rng.normal(0, (2 / inputs) ** 0.5 / side, (units, inputs, side, side))
        weight = weight if len(layers) < 5 else weight.reshape(units, -1)
        layers.append((weight.astype(np.float32), rng.normal(0, 0.1, units).astype(np.float32)))
        inputs = units
    network = export(layers, SHIPPED.categories, input_steps=[0.02, 0.03, 0.04] * 2 + [0.05])
    found = choice.open_gpu_engine(network, 0, name)(cupy.asarray(tiles)).get()
    np.testing.assert_allclose(found, OnnxEngine(network.model)(tiles), atol=0.02, equal_nan=False)


def test_a_network_in_floats(name, tiles):
    network = export(read_layers(SHIPPED.model), SHIPPED.categories)
    found = choice.open_gpu_engine(network, 0, name)(cupy.asarray(tiles)).get()
    np.testing.assert_allclose(found, OnnxEngine(network.model)(tiles), atol=0.02, equal_nan=False)


def test_a_tensor_that_pytorch_is_still_writing(name, tiles, exact):
    torch, engine = pytest.importorskip("torch"), choice.open_gpu_engine(SHIPPED, 0, name)
    source = torch.from_numpy(tiles).cuda()
    late = torch.zeros_like(source)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(300_000_000)
        found = torch.from_dlpack(engine(late.copy_(source))).cpu()
    np.testing.assert_allclose(found, exact, atol=0.02)


def test_nan_is_not_lost(name, tiles):
    spoilt = tiles[:2].copy()
    spoilt[1, 0, 100, 100] = np.nan
    found = choice.open_gpu_engine(SHIPPED, 0, name)(cupy.asarray(spoilt)).get()
    assert np.isfinite(found[0]).all() and np.isnan(found[1]).all()


def test_a_scan_gets_the_cpus_result_from_many_threads(name):
    image = glass_scan(6001, 6001, scratches=60, bubbles=60).image()
    expected = fl.SurfaceInspector(classify="all").inspect(image)
    choice._built.cache_clear()  # so that the threads all ask for the engine at once
    recipe = pickle.loads(
        pickle.dumps(fl.SurfaceInspector(classify="all", device="cuda", engine=name))
    )
    assert recipe.with_limits({}).device == "cuda"
    with ThreadPoolExecutor(16) as pool:
        first, *others = pool.map(recipe.inspect, [image] * 16)
    assert (first.verdict, first.defects) == (expected.verdict, expected.defects)
    ours, theirs = ([list(t.probabilities.values()) for t in r.tiles] for r in (first, expected))
    # A pixel that lies just between two steps may go either way, and a tile with it.
    assert (np.abs(np.subtract(ours, theirs)).max(axis=1) <= 0.02).mean() >= 0.99
    pairs = zip(first.tiles, expected.tiles, strict=True)
    assert np.mean([one.categories != other.categories for one, other in pairs]) <= 0.01
    assert all(other == first for other in others)


def test_forked_workers(name):
    script = f"""
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
import flawline as fl
from flawline.simulate import glass_scan
recipe = fl.SurfaceInspector(device="cuda", engine="{name}")
image = glass_scan(500, 500, scratches=2).image()
for _ in range(2):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            print(pool.submit(recipe.inspect, image).result().verdict)
        except ValueError as error:
            print(error)
    recipe.inspect(image)
"""
    before, after = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert before == "fail" and "spawn" in after


def test_the_command_line(name, tmp_path, capsys):
    np.save(tmp_path / "scan.npy", glass_scan(900, 900, scratches=3).image())
    fl.SurfaceInspector().save(tmp_path / "r")
    files = [str(tmp_path / "r"), str(tmp_path / "scan.npy")]
    assert main(["inspect", *files, "--device=cuda", f"--engine={name}"]) == 1
    assert main(["inspect", *files, "--device=cuda:99"]) == 2
    assert main(["info"]) == 0
    printed = capsys.readouterr()
    assert f"engine {name}: works" in printed.out and "no GPU 99" in printed.err
