"""The default array method: on real solar panels, and its false alarms on simulated TFT arrays."""

import time
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import flawline as fl
from flawline import _core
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


def probes(labelled):
    """The boxes' centres; and grid points more than 150 px across or 70 px down from every box."""
    boxes = np.array([box for _, box in labelled])
    grid = 15 + 30 * np.argwhere(np.ones((20, 20)))
    near = (grid[:, None] >= boxes[:, :2] - (150, 70)) & (grid[:, None] <= boxes[:, 2:] + (150, 70))
    return (boxes[:, :2] + boxes[:, 2:]) // 2, grid[~near.all(axis=2).any(axis=1)]


def ranking(score_map, test):
    """AUROC, and recall at 5% of the negatives. What was not inspected counts as missed."""
    found = [[], []]
    for image, labelled in test:
        scores = np.nan_to_num(score_map(image), nan=-1e9)
        for side, points in zip(found, probes(labelled), strict=True):
            side += scores[points[:, 1], points[:, 0]].tolist()
    positives, negatives = map(np.array, found)
    auroc = roc_auc_score([1] * len(positives) + [0] * len(negatives), [*positives, *negatives])
    return auroc, np.mean(positives > np.quantile(negatives, 0.95))


def test_solar_ranking(solar, figure):
    paper = fl.ArrayInspector.learn(solar.train, solar.masks, method="paper")
    for recipe in (paper, solar.recipe):
        auroc, recall = ranking(lambda image, r=recipe: r.inspect(image).score_map(), solar.test)
        figure(f"solar panels, {recipe.method}: AUROC {auroc:.4f}, recall {recall:.3f}")
    assert auroc >= 0.99 and recall >= 0.97


@pytest.mark.parametrize("unmasked", [0, 0.02])
def test_solar_defects(solar, figure, unmasked):
    rng = np.random.default_rng(0)
    marked = [[box for box in labelled if rng.random() >= unmasked] for labelled in solar.boxes]
    recipe = fl.ArrayInspector.learn(solar.train, [box_mask(m, (600, 600)) for m in marked])
    evaluation = evaluate_recipe(recipe, solar.test)
    figure(f"solar panels, {unmasked:.0%} of the training boxes unmasked:\n{evaluation.table()}")
    assert evaluation.record()["categories"]["defective part"]["recall"] > 0.5


@pytest.mark.parametrize("who", ["flawline", "PaDiM"])
def test_solar_speed(solar, race, figure, threads, who):
    def score_map(image):
        return solar.recipe.inspect(image).score_map()

    if who == "PaDiM":
        pytest.importorskip("safetensors")
        import torch

        from padim import Padim

        score_map = Padim(solar.train, solar.masks).score_map
        figure(
            "solar panels, PaDiM: AUROC {:.4f}, recall {:.3f}".format(
                *ranking(score_map, solar.test)
            )
        )
        torch.set_num_threads(1)
    threads(1)
    images = [image for image, _ in solar.test[:20]]
    maps = race("20 solar panels, one thread", who, lambda: list(map(score_map, images)), 20, 3)
    assert maps[0].shape == (600, 600)


def test_qk_svdd_as_the_judge(solar, figure):
    """On the same features, at the same points."""
    fields = solar.recipe._fields
    count = len(_core.LOCAL_FEATURES)

    def feature_recipe(index):
        """Scores 100 more than one feature, centred for its place."""
        changed = dict(fields, **{"local/threshold": 1})
        for name in (name for name in fields if name.endswith("whitening")):
            changed[name] = np.zeros_like(fields[name])
            changed[name][count * (count - 1) // 2 + index] = 1
            means = name.replace("whitening", "feature_means")
            changed[means] = fields[means] - 100
        return fl.ArrayInspector._from_fields(changed)

    recipes = [feature_recipe(index) for index in range(count)]

    def features(image, ignore=None):
        return np.dstack([recipe.inspect(image, ignore).score_map() for recipe in recipes]) - 100

    rows = np.vstack(
        [
            features(*pair)[7::60, 7::60].reshape(-1, count)
            for pair in zip(solar.train, solar.masks, strict=True)
        ]
    )
    rows = rows[np.isfinite(rows).all(axis=1)]
    whiten = np.linalg.inv(np.linalg.cholesky(np.cov(rows.T))).T
    judge, boxes = fl.QKSVDD().fit(rows @ whiten), iter(solar.test)

    def score_map(image):
        x, y = np.vstack(probes(next(boxes)[1])).T
        scores = np.zeros(image.shape)
        scores[y, x] = -judge.score_samples(np.nan_to_num(features(image)[y, x]) @ whiten)
        return scores

    auroc, recall = ranking(score_map, solar.test)
    elements, start = np.resize(rows, (150 * 150, count)), time.perf_counter()
    judge.set_params(n_jobs=1).score_samples(elements)
    cost = 1e3 * (time.perf_counter() - start)
    figure(f"solar panels, QK-SVDD as judge: AUROC {auroc:.4f}, recall {recall:.3f}, {cost:.0f} ms")
    assert auroc > 0.9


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
