"""The default array method: on real solar panels, and its false alarms on simulated TFT arrays."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

import flawline as fl
import micrographs
from flawline.evaluation.recipes import evaluate_recipe
from flawline.io.boxes import box_mask, read_boxes
from flawline.simulate import tft_array


@pytest.fixture(scope="module")
def solar(data):
    """Every other image, by name, is for learning."""
    paths = sorted((data / "solar-panels").glob("*.jpg"))
    boxes = read_boxes(data / "solar-panels" / "boxes.csv", paths)
    images = [fl.read_image(path) for path in paths]
    masks = [box_mask(labelled, (600, 600)) for labelled in boxes[::2]]
    test = list(zip(images[1::2], boxes[1::2], strict=True))
    recipe = fl.ArrayInspector.learn(images[::2], masks)
    return SimpleNamespace(
        train=images[::2], boxes=boxes[::2], masks=masks, test=test, recipe=recipe
    )


@pytest.mark.parametrize("method", ["local", "paper"])
def test_solar_defects(solar, figure, method):
    recipe = solar.recipe
    if method == "paper":
        recipe = fl.ArrayInspector.learn(solar.train, solar.masks, method=method)
    evaluation = evaluate_recipe(recipe, solar.test)
    figure(f"solar panels, {method}:\n{evaluation.table()}")
    dead = [image for image, boxes in solar.test if any(b.name == "no_electricity" for b in boxes)]
    assert dead and all(recipe.inspect(image).verdict != "pass" for image in dead)
    if method == "local":
        point = evaluation.curve.point_at(0.5)
        assert evaluation.curve.recall[point] >= 0.92 and evaluation.curve.boxed[point] <= 0.04
        assert evaluation.curve.strays[-1] <= 1.2
        assert evaluation.record()["categories"]["defective part"]["recall"] >= 0.97


@pytest.mark.parametrize("name", micrographs.ARRAYS)
def test_micrographs(data, figure, name):
    image = micrographs.read(data, name)
    recipe, cells = fl.ArrayInspector.learn(image), micrographs.sub_pixels(image, name)
    known, rng = {d.box for d in recipe.inspect(image).defects}, np.random.default_rng(2)
    shares = []
    for flaw in (micrographs.colourless, micrographs.dim, micrographs.mura, micrographs.line):
        found = [micrographs.is_found(flaw, recipe, image, cells, known, rng) for _ in range(60)]
        figure(f"{name} micrograph, {flaw.__name__}: {np.mean(found):.0%} found")
        shares.append(np.mean(found))
    changed = (micrographs.as_bytes(change(image)) for change in micrographs.CHANGES.values())
    calls = [len(recipe.inspect(one).defects) for one in changed]
    figure(f"{name} micrograph: {len(known)} calls; with offset, gain and wobble {calls}")
    assert min(shares) > 0.5 and max(calls) <= len(known) + 1


@pytest.mark.parametrize("who", ["flawline", "PaDiM"])
def test_solar_speed(solar, race, figure, threads, who):
    def score_map(image):
        return solar.recipe.inspect(image).score_map()

    if who == "PaDiM":
        pytest.importorskip("safetensors")
        import torch

        from padim import Padim

        score_map = Padim(solar.train, solar.masks).score_map
        torch.set_num_threads(1)
    threads(1)
    images = [image for image, _ in solar.test[:20]]
    maps = race("20 solar panels, one thread", who, lambda: list(map(score_map, images)), 20, 3)
    assert maps[0].shape == (600, 600)


def test_false_alarm_rate(figure):
    recipes = [
        fl.ArrayInspector.learn([tft_array(1000 * seed + k)[0] for k in range(200)])
        for seed in range(5)
    ]
    fresh = (tft_array(seed)[0] for seed in range(10_000, 12_000))
    failed = np.mean(
        [[r.inspect(image).verdict != "pass" for r in recipes] for image in fresh], axis=0
    )
    figure(f"good simulated images failed, 1% asked: {failed.mean():.2%}, by seed {failed}")
    assert 0.002 <= failed.mean() <= 0.03


def test_large_frames(figure):
    recipe = fl.ArrayInspector.learn([tft_array(seed)[0] for seed in range(30)])
    for side in (1000, 3162, 10_000):
        image, (planted,) = tft_array(1, ["particle"], size=(side, side))
        recipe.inspect(image)
        start = time.perf_counter()
        result = recipe.inspect(image)
        cost = 1e9 * (time.perf_counter() - start) / image.size
        figure(f"{image.size / 1e6:.0f} MP: {cost:.2f} ns a pixel, {len(result.defects)} defects")
        np.testing.assert_allclose(
            max(result.defects, key=lambda d: d.score).box, planted.box, atol=8
        )
