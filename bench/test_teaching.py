"""Taught recipes on real images. Every other image, by name, teaches; the rest are measured on."""

import time
from collections import Counter
from itertools import compress
from types import SimpleNamespace

import numpy as np
import pytest

import flawline as fl
from flawline.evaluation.curve import RecallCurve
from flawline.evaluation.matching import finds, match
from flawline.evaluation.recipes import USUAL_STRAYS
from flawline.io.boxes import box_mask, read_boxes

DRAWS, FOLDS = 3, 5


def halves(folder, suffix):
    paths = sorted(folder.glob(f"*.{suffix}"))
    images = map(fl.read_image, paths)
    parts = list(zip(images, read_boxes(folder / "boxes.csv", paths), strict=True))
    return SimpleNamespace(train=parts[::2], test=parts[1::2])


@pytest.fixture(scope="module")
def glass(data):
    found = halves(data / "aircraft-glass", "png")
    found.recipe = fl.SurfaceInspector(network=None, min_contrast=4)
    return found


@pytest.fixture(scope="module")
def solar(data):
    found = halves(data / "solar-panels", "jpg")
    masks = [box_mask(labels, image.shape) for image, labels in found.train]
    found.recipe = fl.ArrayInspector.learn([image for image, _ in found.train], masks)
    return found


def teach(recipe, parts, complete=False):
    return recipe.teach(*zip(*parts, strict=True), complete)


def drawn(parts, seed, each=None, in_all=None):
    """Some of the labels, with the images that they are on."""
    places = [(k, one) for k, (_, labels) in enumerate(parts) for one in labels]
    counts, kept = Counter(), {}
    for index in np.random.default_rng(seed).permutation(len(places))[:in_all]:
        k, one = places[index]
        counts[one.name] += 1
        if each is None or counts[one.name] <= each:
            kept.setdefault(k, []).append(one)
    return [(parts[k][0], labels) for k, labels in kept.items()]


def balanced_accuracy(recipe, splits):
    """And a text of it with each class's share. Each split is (parts to draw from, to name)."""
    right, given = Counter(), Counter()
    for seed, (train, test) in enumerate(splits):
        taught = teach(recipe, drawn(train, seed, each=20))
        for image, labels in test:
            named = taught.classify(image, [one.box for one in labels])
            given.update(one.name for one in labels)
            right.update(a for (a, _), b in zip(labels, named, strict=True) if a == b)
    shares = {name: right[name] / count for name, count in sorted(given.items())}
    each = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
    accuracy = np.mean(list(shares.values()))
    return accuracy, f"balanced accuracy {accuracy:.1%}; {each}"


@pytest.mark.parametrize(("name", "target"), [("glass", 0.92), ("solar", 0.96)])
def test_twenty_examples_a_class(request, backbone, figure, name, target):
    found = request.getfixturevalue(name)
    accuracy, text = balanced_accuracy(found.recipe, [(found.train, found.test)] * DRAWS)
    figure(f"{name}, 20 a class (target {target:.0%}): {text}")
    assert accuracy > 0.8


def test_glass_in_folds(glass, backbone, figure):
    """The set has 14 cracks. Half of the images hold 6 of them, and four fifths about 11."""
    parts, splits = glass.train + glass.test, []
    for seed in range(DRAWS):
        folds = np.random.default_rng(seed).permutation(len(parts)) % FOLDS
        splits += [
            (list(compress(parts, folds != k)), list(compress(parts, folds == k)))
            for k in range(FOLDS)
        ]
    accuracy, text = balanced_accuracy(glass.recipe, splits)
    figure(f"glass in {FOLDS} folds, 20 a class (target 92%): {text}")
    assert accuracy > 0.85


def end_to_end(recipe, parts):
    """At the quoted strays: for each label, its class, whether found, and whether named rightly."""
    results = [recipe.inspect(image) for image, _ in parts]
    pairs = list(zip(results, (labels for _, labels in parts), strict=True))
    curve = RecallCurve.of([match(result, [box for _, box in labels]) for result, labels in pairs])
    point, rows = curve.point_at(USUAL_STRAYS), []
    for result, labels in pairs:
        rejected = [d for d in result.defects if d.rejected]
        boxes = np.reshape([d.box for d in rejected], (-1, 4))
        centres = np.reshape([(d.x, d.y) for d in rejected], (-1, 2))
        for name, box in labels:
            near = [rejected[k] for k in np.flatnonzero(finds(boxes, centres, np.array(box)))]
            best = max(near, key=lambda d: d.score, default=None)
            kept = best is not None and best.score >= curve.cuts[point]
            rows.append((name, best is not None, kept, kept and best.label == name))
    names, *columns = map(np.array, zip(*rows, strict=True))
    return SimpleNamespace(
        names=names,
        curve=curve,
        point=point,
        by_default=columns[0],
        found=columns[1],
        right=columns[2],
    )


def test_solar_end_to_end(solar, backbone, figure):
    taught = teach(solar.recipe, solar.train, complete=True)
    before, after = (end_to_end(recipe, solar.test) for recipe in (solar.recipe, taught))
    for name, one in (("untaught", before), ("taught", after)):
        figure(
            f"solar, {name}: {one.by_default.mean():.3f} found at {one.curve.strays[-1]:.2f} strays"
            f" an image; at up to {USUAL_STRAYS}, {one.found.mean():.3f} found (target 0.95), "
            f"{one.right.mean():.3f} with the right class (target 0.85), "
            f"{one.curve.boxed[one.point]:.2%} of the clean area boxed"
        )
    assert after.found.mean() > before.found.mean()


@pytest.mark.parametrize(
    "name", ["black_border", "broken", "hot_spot", "no_electricity", "scratch"]
)
def test_a_withheld_class(solar, backbone, figure, name):
    """Its images are left out, since a complete table would teach its defects as nuisance."""
    others = [part for part in solar.train if all(one.name != name for one in part[1])]
    taught = teach(solar.recipe, others, complete=True)
    before, after = (end_to_end(recipe, solar.test) for recipe in (solar.recipe, taught))
    own = before.names == name
    figure(
        f"solar, {name} withheld: of {own.sum()}, {after.by_default[own].sum()} found at "
        f"{after.curve.strays[-1]:.2f} strays an image, and untaught {before.by_default[own].sum()}"
        f" at {before.curve.strays[-1]:.2f}; at up to {USUAL_STRAYS} strays, "
        f"{after.found[own].sum()} and {before.found[own].sum()}"
    )
    assert after.by_default[own].sum() >= 0.97 * before.by_default[own].sum()


def test_speed(solar, backbone, figure, threads):
    threads(1)
    parts, start = drawn(solar.train, 0, in_all=500), time.process_time()
    taught = teach(solar.recipe, parts)
    figure(f"teaching 500 boxes: {time.process_time() - start:.1f} s of one core (target 15)")
    boxes = [box for _, labels in solar.test for _, box in labels]
    start = time.process_time()
    assert len(taught.classify(solar.test[0][0], boxes)) == len(boxes)
    rate = len(boxes) / (time.process_time() - start)
    figure(f"classifying: {rate:.0f} boxes a second on one core (target 800)")
    complete = teach(solar.recipe, solar.train, complete=True)
    for name, recipe in (("untaught", solar.recipe), ("500 boxes", taught), ("complete", complete)):
        start = time.process_time()
        count = sum(len(recipe.inspect(image).defects) for image, _ in solar.test) / len(solar.test)
        cost = 1e3 * (time.process_time() - start) / len(solar.test)
        figure(f"a solar panel, {name}: {cost:.1f} ms of one core, {count:.1f} candidates")


def test_speed_on_glass(glass, backbone, figure, threads):
    threads(1)
    taught = teach(glass.recipe, glass.train)
    boxes, start = [box for _, labels in glass.test for _, box in labels] * 4, time.process_time()
    assert len(taught.classify(glass.test[0][0], boxes)) == len(boxes)
    rate = len(boxes) / (time.process_time() - start)
    figure(f"classifying on glass: {rate:.0f} boxes a second on one core (target 800)")
