"""The three laws, for both inspectors, on seeded flaws from barely visible to the whole frame."""

from types import SimpleNamespace

import numpy as np
import pytest

import flawline as fl
from flawline.simulate import GlassScan, tft_array

HEIGHT, WIDTH = 576, 768
Y, X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
SHAPES = ("disc", "line", "square", "blur")
SIZES = (10, 24, 60, 150, 400, 1000)  # pixels
CONTRASTS = (2, 6, 20, 50, 120)  # grey levels


@pytest.fixture(scope="module", params=["array", "glass"])
def line(request):
    """A recipe, and its good parts by seed."""
    if request.param == "array":
        recipe = fl.ArrayInspector.learn([tft_array(seed)[0] for seed in range(20)])
        return SimpleNamespace(recipe=recipe, part=lambda seed: tft_array(500 + seed)[0])

    def part(seed):
        return GlassScan(WIDTH, HEIGHT, [], seed, noise=2, level=120).image()

    recipe = fl.SurfaceInspector.learn([part(90), part(91)], network=None)
    return SimpleNamespace(recipe=recipe, part=part)


def cover(shape, size, x, y, angle):
    along = (X - x) * np.cos(angle) + (Y - y) * np.sin(angle)
    across = (Y - y) * np.cos(angle) - (X - x) * np.sin(angle)
    if shape == "blur":
        return np.exp(-0.5 * (along**2 + across**2) / (min(size, 400) / 3) ** 2)
    if shape == "disc":
        return np.clip(size / 2 + 0.5 - np.hypot(along, across), 0, 1)
    half_width = 1.5 if shape == "line" else size / 2
    return np.clip(np.minimum(size - abs(along), half_width + 0.5 - abs(across)), 0, 1)


def flawed(image, covered, contrast):
    return np.rint(image + covered * contrast).clip(0, 255).astype(np.uint8)


def place(rng):
    return *rng.uniform((0, 0), (WIDTH, HEIGHT)), rng.uniform(0, np.pi)


def holds(result, x, y):
    boxes = (d.box for d in result.defects if d.rejected)
    return any(x0 - 4 <= x <= x1 + 4 and y0 - 4 <= y <= y1 + 4 for x0, y0, x1, y1 in boxes)


def assert_accounted_for(result):
    counts = np.bincount(result.status_map().ravel(), minlength=4)
    part = counts[fl.Status.INSPECTED] + counts[fl.Status.NOT_INSPECTED]
    assert counts.sum() == result.width * result.height and len(counts) == len(fl.Status)
    assert result.inspected_px == counts[fl.Status.INSPECTED]
    assert result.coverage == pytest.approx(result.inspected_px / max(part, 1))
    assert result.verdict != "pass" or result.coverage >= 0.99


@pytest.mark.parametrize("seed", range(12))
def test_every_pixel_is_accounted_for(line, seed):
    rng = np.random.default_rng(seed)
    mask = cover("square", rng.uniform(20, 400), *place(rng)) > 0
    mask |= (Y % rng.integers(2, 9) < 1) & (cover("disc", 300 * (seed % 2), *place(rng)) > 0)
    mask |= rng.random(mask.shape) < 0.001 * (seed % 3)
    image = line.part(seed)
    result = line.recipe.inspect(image, mask)
    assert_accounted_for(result)
    statuses = result.status_map()
    np.testing.assert_array_equal(statuses == fl.Status.IGNORED, mask)
    # What is called inspected really was, right up to the mask and the frame's border.
    inspected = statuses == fl.Status.INSPECTED
    edges = inspected & (~np.roll(inspected, 1, 0) | (X == 0) | (Y == HEIGHT - 1))
    for y, x in rng.permutation(np.argwhere(edges))[:4]:
        marked = image.copy()
        marked[cover("disc", 24, x, y, 0) > 0] = 255
        assert line.recipe.inspect(marked, mask).verdict == "fail"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", SHAPES)
def test_worse_never_passes(line, shape, seed):
    rng = np.random.default_rng([seed, SHAPES.index(shape)])
    image, where, sign = line.part(seed), place(rng), (-1) ** seed
    passes = np.zeros((len(SIZES), len(CONTRASTS)), bool)
    for row, size in enumerate(SIZES):
        covered = cover(shape, size, *where)
        # A change of the whole frame alike is one of the light, and no flaw.
        covered[: HEIGHT // 8 if where[1] > HEIGHT / 2 else 0] = 0
        covered[HEIGHT - HEIGHT // 8 if where[1] <= HEIGHT / 2 else HEIGHT :] = 0
        for column, contrast in enumerate(CONTRASTS):
            result = line.recipe.inspect(flawed(image, covered, sign * contrast))
            assert_accounted_for(result)
            passes[row, column] = result.verdict == "pass"
    assert not (passes[:, 1:] & ~passes[:, :-1]).any(), f"a stronger flaw passes:\n{passes}"
    plain = passes[1:, 2:]
    assert not (plain[1:] & ~plain[:-1]).any(), f"a larger flaw passes:\n{passes}"
    assert not passes[1:, 3:].any(), f"a plain flaw passes:\n{passes}"


@pytest.mark.parametrize("seed", range(16))
def test_another_flaw_never_helps(line, seed):
    rng = np.random.default_rng(seed)
    x, y, angle = *rng.uniform(60, HEIGHT - 60, 2), rng.uniform(0, np.pi)
    image = flawed(line.part(seed), cover(SHAPES[seed % 3], 24, x, y, angle), 25)
    assert line.recipe.inspect(image).verdict == "fail"
    other = cover(rng.choice(SHAPES), rng.choice(SIZES[:5]), *rng.normal((x, y), 30), rng.random())
    assert line.recipe.inspect(flawed(image, other, rng.choice(CONTRASTS))).verdict == "fail"


@pytest.mark.parametrize("gain", [0.45, 0.6])
@pytest.mark.parametrize("shape", ["disc", "line"])
def test_doubt_adds_and_never_removes(line, gain, shape):
    good = line.part(3)
    doubted = line.recipe.inspect(flawed(good * gain, 0, 0))
    assert doubted.verdict == "not_inspected" and doubted.coverage == 0
    marked = flawed(good, cover(shape, 40, 300, 200, 1), 90)
    result = line.recipe.inspect(flawed(marked * gain, 0, 0))
    assert result.verdict == "fail" and holds(result, 300, 200)


def test_a_small_defect_inside_a_large_one_is_listed(line):
    stained = flawed(line.part(4), cover("disc", 260, 380, 280, 0), -30)
    result = line.recipe.inspect(flawed(stained, cover("disc", 14, 400, 300, 0), 130))
    around = [d for d in result.defects if d.box[0] < 400 < d.box[2] and d.box[1] < 300 < d.box[3]]
    assert {"spot", "area"} <= {defect.shape for defect in around}


def test_more_sensitivity_finds_more(line):
    image = line.part(5)
    for k, contrast in enumerate(np.geomspace(2, 40, 12)):
        image = flawed(
            image, cover("disc", 5, 90 + 190 * (k % 4), 110 + 180 * (k // 4), 0), contrast
        )
    counts = [len(line.recipe.with_sensitivity(s).inspect(image).defects) for s in (0.3, 1, 1.5)]
    assert counts[0] < counts[1] < counts[2]
    with pytest.raises(ValueError, match="sensitivity"):
        line.recipe.with_sensitivity(0)
