"""A camera that repeats one row shows nothing of the part, however good that row looks."""

import numpy as np
import pytest

import flawline as fl


def lines(seed, noise=2.0, height=400):
    """Upright lines, crossed by faint ones."""
    x, y = np.arange(400), np.arange(height)[:, np.newaxis]
    clean = 100 + 60 * (x % 20 < 6) + 4 * (y % 40 < 4)
    return np.random.default_rng(seed).normal(clean, noise).round().astype(np.uint8)


@pytest.fixture(scope="module")
def recipe():
    return fl.ArrayInspector.learn([lines(seed) for seed in range(6)], pitch=(20, 40))


@pytest.mark.parametrize(("height", "first"), [(400, 90), (400, 370), (2400, 1050)])
def test_repeated_rows_are_not_inspected(recipe, height, first):
    image, lenient = lines(9, height=height), recipe.with_spec(fl.Spec([{"allow": True}]))
    assert lenient.inspect(image).verdict == "pass"
    image[first : first + 30] = image[first]
    result = lenient.inspect(image)
    assert result.verdict == "not_inspected" and "exact repeat" in result.reason
    rows = (result.status_map() == fl.Status.NOT_INSPECTED).all(axis=1)
    assert np.flatnonzero(rows).tolist() == list(range(first + 1, first + 30))


def test_an_image_without_noise_has_not_stalled(recipe):
    assert recipe.inspect(lines(9, noise=0)).coverage == 1
