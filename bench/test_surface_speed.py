"""Surface inspection without the network. The scan is simulated, with 12,288 × 65,536 pixels."""

import subprocess
import sys
import time
import timeit
from collections import Counter

import cv2
import numpy as np
import pytest

import flawline as fl
from flawline.simulate import GlassScan, cover_glass, glass_scan, random_pose

WIDTH, HEIGHT = 12_288, 65_536
RECIPE = fl.SurfaceInspector(3.5, network=None)


def opencv_pipeline(image):
    """Flatten, threshold and label, in strips. It finds no faint scratch, and links nothing."""
    count = 0
    for top in range(0, len(image), 2048):
        strip = image[top : top + 2048]
        coarse = cv2.resize(strip, None, fx=1 / 32, fy=1 / 32, interpolation=cv2.INTER_AREA)
        background = cv2.resize(cv2.medianBlur(coarse, 5), strip.shape[::-1])
        _, mask = cv2.threshold(cv2.subtract(strip, background), 6, 255, cv2.THRESH_BINARY)
        count += cv2.connectedComponentsWithStats(mask)[0] - 1
    return count


@pytest.mark.parametrize("who", ["flawline", "OpenCV", "one bare read"])
def test_whole_scan(race, full_scan, who):
    scan, image = full_scan
    work = {
        "flawline": lambda: len(RECIPE.inspect(image).defects),
        "OpenCV": lambda: opencv_pipeline(image),
        "one bare read": lambda: image.view(np.uint64).max(),
    }[who]
    found = race("805-megapixel scan", who, work, 12 if who == "OpenCV" else None, rounds=3)
    assert found > 0.7 * len(scan.flaws)


@pytest.mark.parametrize("who", ["flawline", "OpenCV"])
@pytest.mark.parametrize("folder", ["dark-field", "aircraft-glass"])
def test_real_frames(race, data, folder, who):
    """Not like with like: only flawline follows and measures the lines, which most frames have."""
    frames = [fl.read_image(path) for path in sorted((data / folder).glob("*.png"))]
    count = opencv_pipeline if who == "OpenCV" else lambda frame: len(RECIPE.inspect(frame).defects)
    found = race(f"real {folder} frames", who, lambda: sum(map(count, frames)), 2, rounds=7)
    assert found > len(frames)


@pytest.mark.parametrize(("who", "count"), [("flawline", 2), ("one thread", 1)])
def test_two_threads(race, threads, full_scan, who, count):
    threads(count)
    scan, image = full_scan
    result = race("the scan on two threads", who, lambda: RECIPE.inspect(image), 1.9, rounds=5)
    assert len(result.defects) > 0.7 * len(scan.flaws)


@pytest.mark.parametrize("who", ["flawline", "OpenCV"])
def test_dirty_glass(race, who):
    """OpenCV counts the specks. flawline also measures them, and looks for rows and clusters."""
    scan = glass_scan(8192, 4096, dust_per_megapixel=400)
    image = scan.image()
    count = opencv_pipeline if who == "OpenCV" else lambda frame: len(RECIPE.inspect(frame).defects)
    found = race("400 specks a megapixel", who, lambda: count(image), rounds=7)
    assert found > 0.7 * len(scan.flaws)


@pytest.mark.parametrize("density", [50, 400, 2000])
def test_time_for_a_speck(figure, density):
    def timed(specks_per_megapixel):
        image = glass_scan(8192, 4096, dust_per_megapixel=specks_per_megapixel).image()
        seconds = min(timeit.repeat(lambda: RECIPE.inspect(image), number=1, repeat=9))
        return seconds, len(RECIPE.inspect(image).defects)

    (clean, _), (dirty, specks) = timed(0), timed(density)
    figure(f"{density} specks a megapixel: {1e6 * (dirty - clean) / specks:.2f} µs a speck")
    assert specks > 0.7 * density * 8192 * 4096 / 1e6


@pytest.mark.parametrize("who", ["flawline", "glass that fills the scan"])
def test_shaped_part(race, who):
    """No peer aligns a part and finds its chips, so this shows what that costs."""
    rng, cover, size = np.random.default_rng(0), cover_glass(3400, 7200), (4096, 8192)

    def scan(seed):
        shape = {"outline": cover, "pose": random_pose(rng, cover, *size)}
        return glass_scan(*size, seed, **shape if who == "flawline" else {}).image()

    recipe, image = fl.SurfaceInspector.learn([scan(0), scan(1)], network=None), scan(2)
    result = race("a learned cover glass", who, lambda: recipe.inspect(image), rounds=7)
    assert result.coverage == 1 and "chip" not in {defect.kind for defect in result.defects}


def test_push_latency(figure, full_scan):
    """Rows arrive at the camera's pace: 10,000 a second, 64 at a time."""
    image, waits = full_scan[1], []
    with RECIPE.stream(WIDTH) as scan:
        start = time.perf_counter()
        for top in range(0, HEIGHT, 64):
            time.sleep(max(start + top / 10_000 - time.perf_counter(), 0))
            before = time.perf_counter()
            scan.push(image[top : top + 64])
            waits.append(1e3 * (time.perf_counter() - before))
    median, p99, most = np.quantile(waits, [0.5, 0.99, 1])
    figure(f"push of 64 rows: median {median:.2f} ms, p99 {p99:.2f} ms, maximum {most:.2f} ms")
    assert scan.result.height == HEIGHT


def test_false_alarms_in_noise(figure):
    with RECIPE.stream(WIDTH) as scan:
        for strip in GlassScan(WIDTH, HEIGHT, seed=7).strips():
            scan.push(strip)
    kinds = Counter(defect.kind for defect in scan.result.defects)
    figure(f"false defects in 805 megapixels of noise: {dict(kinds)}")
    assert kinds.pop("speck", 0) <= 100 and kinds.total() <= 1


@pytest.mark.parametrize("scans", [1, 10])
def test_memory(figure, scans):
    script = f"""
import flawline as fl
from flawline.simulate import glass_scan
def megabytes(name):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if name in line) / 1e3
rows = glass_scan({WIDTH}, 4096, scratches=10, bubbles=10, dust_per_megapixel=20).image()
recipe = fl.SurfaceInspector(3.5, network=None)
before = megabytes("VmRSS")
with recipe.stream({WIDTH}) as scan:
    for _ in range({scans * HEIGHT // 4096}):
        scan.push(rows)
print(round(megabytes("VmHWM") - before), len(scan.result.defects))
"""
    used, defects = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    figure(f"memory beside the input, {scans} x 805 megapixels, {defects} defects: {used} MB")
    assert used < 300
