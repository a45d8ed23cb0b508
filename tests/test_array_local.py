"""What the default method adds to the paper's, on simulated images."""

import cv2
import numpy as np
import pytest

import flawline as fl
from flawline.simulate import TFT_DEFECTS, tft_array


@pytest.fixture(scope="module")
def recipe():
    return fl.ArrayInspector.learn([tft_array(seed)[0] for seed in range(40)])


def with_square(image, x, y, side, contrast):
    marked = image.astype(int)
    marked[y : y + side, x : x + side] += contrast
    return marked.clip(0, np.iinfo(image.dtype).max).astype(image.dtype)


@pytest.mark.parametrize("kind", TFT_DEFECTS)
def test_boxes_are_as_tight_as_the_defect(recipe, kind):
    for seed in range(300, 306):
        image, (planted,) = tft_array(seed, [kind])
        (found,) = (defect for defect in recipe.inspect(image).defects if defect.score > 1.2)
        np.testing.assert_allclose(found.box, planted.box, atol=20 if kind == "stain" else 6)


def test_small_defects_are_found_anywhere(recipe):
    image = tft_array(77)[0]
    places = [
        (0, 0),
        (763, 571),
        (0, 300),
        *np.random.default_rng(0).integers(0, (763, 571), (60, 2)),
    ]
    for x, y in places:
        contrast = 40 if image[y + 2, x + 2] < 130 else -40
        result = recipe.inspect(with_square(image, x, y, 5, contrast))
        assert result.verdict == "fail" and result.score_map()[y : y + 5, x : x + 5].max() > 1


def test_learning_tells_what_the_recipe_can_see(recipe):
    assert "planted discs" in recipe.notes[0]
    assert recipe.visibility[3] > recipe.visibility[8] and 2 <= recipe.visibility[8] <= 20


@pytest.mark.parametrize("drift", [{"gain": 0.92}, {"gain": 1.08}, {"blur": 0.7}, {"blur": 1.1}])
def test_ordinary_drift_passes(recipe, drift):
    assert recipe.inspect(tft_array(60, **drift)[0]).verdict == "pass"


@pytest.mark.parametrize("drift", [{"gain": 0.5}, {"blur": 2.5}])
def test_more_drift_is_reported_as_drift(recipe, drift):
    result = recipe.inspect(tft_array(60, **drift)[0])
    assert result.verdict == "not_inspected" and "drift" in result.reason and not result.defects


def test_lens_distortion_raises_no_alarm(recipe):
    y, x = np.mgrid[-288:288, -384:384].astype(np.float32)
    barrel = 1 + 0.01 * (x**2 + y**2) / 480**2
    wide = tft_array(61, size=(800, 600))[0]
    image = cv2.remap(wide, 400 + x * barrel, 300 + y * barrel, cv2.INTER_LANCZOS4)
    assert recipe.inspect(image).verdict == "pass"


def test_unmarked_defects_in_training_are_not_learned():
    images = [tft_array(seed, TFT_DEFECTS if seed % 10 == 0 else ())[0] for seed in range(30)]
    recipe = fl.ArrayInspector.learn(images)
    assert any("look defective" in note for note in recipe.notes)
    assert all(recipe.inspect(tft_array(70, [kind])[0]).verdict == "fail" for kind in TFT_DEFECTS)
    assert recipe.inspect(tft_array(70)[0]).verdict == "pass"


def test_sixteen_bits_are_used_in_full():
    def part(seed):
        return tft_array(seed, bits=16, noise=0.1)[0]

    recipe = fl.ArrayInspector.learn([part(seed) for seed in range(12)])
    # Under one level of an 8-bit image, in the middle of a pixel region.
    image = part(50)
    y, x = np.unravel_index(
        cv2.erode(image, np.ones((25, 25)))[200:400, 300:500].argmax(), (200, 200)
    )
    assert recipe.inspect(with_square(image, 296 + x, 196 + y, 8, 14)).verdict == "fail"


def test_parts_that_are_placed_alike_may_differ_at_their_border():
    def part(seed, defects=()):
        image = tft_array(5, defects, skew_deg=0, noise=0)[0].astype(float)
        image[:12] = 20  # the holder
        return (image + np.random.default_rng(seed).normal(0, 2, image.shape)).astype(np.uint8)

    recipe = fl.ArrayInspector.learn([part(seed) for seed in range(40)])
    assert recipe.inspect(part(99)).verdict == "pass"
    assert recipe.inspect(with_square(part(99), 300, 3, 6, 40)).verdict == "fail"
