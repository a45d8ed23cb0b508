"""Each feature through Python and the command line, at its usual size and at ten times that."""

import subprocess
import sys
import time
from functools import partial

import cv2
import numpy as np
import pytest
import tifffile

import flawline as fl
from flawline.batch.jobs import Job, Outputs, do_job
from flawline.report.klarf import Lot, class_names
from flawline.simulate import TFT_DEFECTS, glass_scan, tft_array

SCAN = 5003, 4001
SAVERS = {
    "a.npy": np.save,
    "plain.tif": tifffile.imwrite,
    "lzw.tif": lambda path, image: tifffile.imwrite(path, image, compression="lzw"),
    "tiled-deflate.tif": lambda path, image: tifffile.imwrite(
        path, image, compression="zlib", tile=(256, 256)
    ),
    **dict.fromkeys(("a.png", "a.jpg", "a.bmp", "a.pgm"), cv2.imwrite),
}


def seconds(work, rounds=3):
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def command(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr


@pytest.mark.parametrize("who", ["flawline", "import numpy"])
def test_help(race, who):
    arguments = ("-m", "flawline", "--help") if who == "flawline" else ("-c", who)
    race("--help", who, lambda: command(*arguments), target=0.5, rounds=9)


@pytest.mark.parametrize("kind", ["array", "surface"])
def test_a_command_from_start_to_end(figure, tmp_path, kind):
    for seed in range(30 if kind == "array" else 1):
        image = tft_array(seed)[0] if kind == "array" else glass_scan(scratches=3).image()
        cv2.imwrite(tmp_path / f"{seed}.png", image)
    recipe, outs = tmp_path / "r.flawline", (tmp_path / f".{k}" for k in range(9))
    inspect = "-m", "flawline", "inspect", recipe, tmp_path / "0.png"
    times = {
        "learn": seconds(lambda: command("-m", "flawline", "learn", kind, tmp_path, "-o", recipe)),
        "inspect one": seconds(lambda: command(*inspect)),
        "with --out": seconds(lambda: command(*inspect, "--out", next(outs))),
        "fl.load": seconds(lambda: fl.load(recipe)),
    }
    figure(f"{kind}: " + ", ".join(f"{name} {took:.3g} s" for name, took in times.items()))


@pytest.mark.parametrize("method", ["local", "paper"])
@pytest.mark.parametrize(
    ("count", "size"), [(30, (811, 607)), (300, (811, 607)), (30, (2563, 1921))]
)
def test_learning_an_array(figure, method, count, size):
    images = [tft_array(seed, size=size, pitch=(41.3, 83.9))[0] for seed in range(count)]
    took = seconds(lambda: fl.ArrayInspector.learn(images, method=method), 1)
    figure(f"learning, {method}, {count} images of {size}: {took:.3g} s")


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("pitch", [(9.3, 9.3), (41.3, 83.9), (301.7, 188.2)])
def test_arrays(figure, pitch, bits):
    camera = {"size": (1601, 1203), "pitch": pitch, "bits": bits}
    recipe = fl.ArrayInspector.learn([tft_array(seed, **camera)[0] for seed in range(6)])
    image = tft_array(9, TFT_DEFECTS, **camera)[0]
    assert recipe.inspect(image).verdict == "fail"
    took = seconds(lambda: recipe.inspect(image), 9)
    figure(f"array, pitch {pitch}, {bits}-bit: {took / image.size * 1e9:.3g} ns a pixel")


@pytest.mark.parametrize(
    "glass",
    [{}, {"bits": 16}, {"dust_per_megapixel": 2000}, {"scratches": 400}, {"stains": 40}],
    ids=str,
)
def test_glass(figure, glass):
    image, recipe = glass_scan(*SCAN, **glass).image(), fl.SurfaceInspector(network=None)
    took = seconds(lambda: recipe.inspect(image), 5)
    figure(f"glass, {glass or 'clean'}: {took / image.size * 1e9:.3g} ns a pixel")


@pytest.mark.parametrize("name", SAVERS)
def test_formats(figure, tmp_path, name):
    image, recipe = glass_scan(*SCAN).image(), fl.SurfaceInspector(network=None)
    SAVERS[name](path := tmp_path / name, image)
    read = np.load if name == "a.npy" else lambda path: cv2.imread(path, cv2.IMREAD_UNCHANGED)
    ours, peer = seconds(lambda: recipe.inspect(path), 5), seconds(lambda: read(path), 5)
    figure(
        f"{name}: inspected in {ours * 1e3:.0f} ms; OpenCV or NumPy reads it in {peer * 1e3:.0f}"
    )


@pytest.mark.parametrize("dust", [50, 500])
def test_outputs(figure, tmp_path, dust):
    np.save(path := tmp_path / "a.npy", glass_scan(*SCAN, dust_per_megapixel=dust).image())
    recipe = fl.SurfaceInspector(3.5, network=None)
    lot = Lot("a", "b", "c", classes=class_names(recipe))
    jobs = {
        "no files": Job(path, "a"),
        "JSON": Job(path, "a", name="a", outputs=Outputs(False)),
        "and KLARF": Job(path, "a", name="a", outputs=Outputs(False, lot)),
        "JSON and pictures": Job(path, "a", name="a"),
    }
    assert not any(do_job(recipe, job).is_error for job in jobs.values())
    times = {name: seconds(partial(do_job, recipe, job)) for name, job in jobs.items()}
    listed = ", ".join(f"{name} {took * 1e3:.0f} ms" for name, took in times.items())
    figure(f"{len(recipe.inspect(path).defects)} defects: {listed}")
