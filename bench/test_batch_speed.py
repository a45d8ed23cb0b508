"""What the command line adds to decoding and inspecting, on a folder of simulated JPEGs."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import cv2
import pytest

import flawline as fl
from flawline.cli import main
from flawline.simulate import TFT_DEFECTS, tft_array

GROUP, COUNT = "1,000 JPEGs of 768 x 576", 1000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Every tenth part is defective."""
    folder = tmp_path_factory.mktemp("batch")
    parts = [tft_array(seed, TFT_DEFECTS[: 2 * (seed % 10 == 9)])[0] for seed in range(50)]
    encoded = [cv2.imencode(".jpg", part)[1].tobytes() for part in parts]
    for k in range(COUNT):
        (folder / f"{k}.jpg").write_bytes(encoded[k % len(encoded)])
    good = [folder / f"{k}.jpg" for k in range(20) if k % 10 < 9]
    fl.ArrayInspector.learn(good).save(folder / "recipe")
    return folder


@pytest.mark.parametrize("who", ["flawline", "the same with pictures"])
def test_command_line(race, folder, tmp_path, who):
    runs, options = itertools.count(), ["--no-pictures"] if who == "flawline" else []

    def work():
        out = f"--out={tmp_path}/{next(runs)}"
        return main(["inspect", str(folder / "recipe"), str(folder), out, *options])

    assert race(GROUP, who, work, rounds=5) == 1


@pytest.mark.parametrize("who", ["a bare loop", "bare calls on a thread pool"])
def test_bare_calls(race, folder, who):
    recipe, paths = fl.load(folder / "recipe"), list(map(str, folder.glob("*.jpg")))
    count = fl.get_threads()

    def one(path):
        return recipe.inspect(cv2.imread(path, cv2.IMREAD_GRAYSCALE)).verdict

    with ThreadPoolExecutor(count, initializer=fl._core.limit_this_thread, initargs=[1]) as pool:
        each = map if who == "a bare loop" else pool.map
        verdicts = race(GROUP, who, lambda: list(each(one, paths)), 1 / 1.2, rounds=5)
    assert verdicts.count("fail") >= COUNT // 10
