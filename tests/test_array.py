import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from threadpoolctl import threadpool_info

import flawline as fl
from flawline.simulate import TFT_DEFECTS, tft_array

METHODS = ["local", "paper"]


@pytest.fixture(scope="module", params=METHODS)
def recipe(request):
    images = [tft_array(seed)[0] for seed in range(30)]
    return fl.ArrayInspector.learn(images, pixel_size_um=(1.0, 2.0), method=request.param)


def overlap(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def test_fractional_pitch_is_found(recipe):
    assert recipe.pitch == pytest.approx((68.7, 137.3), abs=0.05)


def test_good_images_pass(recipe):
    verdicts = [recipe.inspect(tft_array(seed)[0]).verdict for seed in range(100, 150)]
    assert verdicts.count("pass") >= 48


@pytest.mark.parametrize("skew", [-5, -2.5, 0, 5])
def test_skew_is_followed(recipe, skew):
    assert recipe.inspect(tft_array(7, skew_deg=skew)[0]).verdict == "pass"


@pytest.mark.parametrize("kind", TFT_DEFECTS)
def test_planted_defects_are_found(simd, recipe, kind):
    recipe = pickle.loads(pickle.dumps(recipe))  # rebuilt at this SIMD level
    for seed in range(200, 206):
        image, (planted,) = tft_array(seed, [kind])
        result = recipe.inspect(image)
        assert result.verdict == "fail" and result.violations[0].rule == "pattern.max_count"
        found = [defect for defect in result.defects if overlap(defect.box, planted.box)]
        assert found and found[0].kind == "pattern" and found[0].score > 1
        assert found[0].area_um2 == pytest.approx(2 * found[0].area_px)


@pytest.mark.parametrize("corner", [(0, 0), (0, 754), (562, 0), (562, 754)])
def test_partial_cells_at_the_border_are_inspected(recipe, corner):
    image = tft_array(3)[0]
    image[corner[0] : corner[0] + 14, corner[1] : corner[1] + 14] = 255
    result = recipe.inspect(image)
    assert result.verdict == "fail" and result.coverage == 1


def test_adjacent_cells_merge_into_one_defect(recipe):
    image = tft_array(3)[0]
    image[280:292, 100:600] = 255
    (defect,) = (defect for defect in recipe.inspect(image).defects if defect.score > 1.5)
    assert defect.box[0] <= 100 and defect.box[2] >= 600
    assert min(defect.angle_deg, 180 - defect.angle_deg) < 15


def test_ignored_pixels_are_neither_judged_nor_scored(recipe):
    image, mask = tft_array(3)[0], np.zeros((576, 768), bool)
    image[200:330, 300:420] = 0
    mask[198:332, 298:422] = True
    result = recipe.inspect(image, ignore=mask)
    assert result.verdict == "pass"
    np.testing.assert_array_equal(np.isnan(result.score_map()), mask)
    assert recipe.inspect(image, ignore=np.ones_like(mask)).verdict == "not_inspected"
    with pytest.raises(ValueError, match="mask has shape"):
        recipe.inspect(image, ignore=mask[1:])


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (np.zeros((576, 768), np.uint8), "black"),
        (np.full((576, 768), 255, np.uint8), "saturated"),
        (np.full((576, 768), 120, np.uint8), "not found"),
        (np.random.default_rng(0).integers(0, 256, (576, 768), np.uint8), "not found"),
        (tft_array(pitch=(50, 100))[0], "lattice"),
        (tft_array(pitch=(72.5, 145))[0], "lattice"),
        (tft_array()[0].T, "lattice"),
        (np.zeros((1, 1), np.uint8), "smaller than one period"),
    ],
)
def test_unusable_images_are_not_inspected(recipe, image, reason):
    result = recipe.inspect(image)
    assert result.verdict == "not_inspected" and reason in result.reason
    assert result.coverage == 0 and not result.defects
    assert np.isnan(result.score_map()).all() != ("drifted" in result.reason)


def test_a_half_missing_pattern_fails(recipe):
    image = tft_array(3)[0]
    image[:, :400] = 150
    assert recipe.inspect(image).verdict == "fail"


def test_layout_and_threads_do_not_matter(recipe, threads):
    image = tft_array(104, TFT_DEFECTS)[0]
    expected = recipe.inspect(image)
    padded = np.pad(image, 9)[9:-9, 9:-9]
    forms = [padded, np.asfortranarray(image), np.dstack([image] * 3), image[::-1].copy()[::-1]]
    threads(5)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(recipe.inspect, forms)) == [expected] * 4


def test_a_result_can_cross_to_another_process(recipe):
    result = recipe.inspect(tft_array(104, TFT_DEFECTS)[0])
    copy = pickle.loads(pickle.dumps(result))
    assert copy == result
    np.testing.assert_array_equal(copy.score_map(), result.score_map())


def test_limits_decide_the_verdict(recipe):
    image = tft_array(200, ["particle"])[0]
    lenient = recipe.with_limits({"pattern": fl.Limit(max_count=3)})
    assert lenient.inspect(image).verdict == "pass" and lenient.inspect(image).defects
    strict = recipe.with_limits({"pattern": fl.Limit(max_count=3, max_length_um=5)})
    assert strict.inspect(image).violations[0].rule == "pattern.max_length_um"


def test_another_depth_is_refused(recipe):
    with pytest.raises(ValueError, match="16-bit, but the recipe was learned from 8-bit"):
        recipe.inspect(tft_array(bits=16)[0])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("settings", [{"bits": 16}, {"pitch": (11.3, 23.8), "size": (400, 300)}])
def test_other_cameras(method, settings):
    recipe = fl.ArrayInspector.learn(
        [tft_array(s, **settings)[0] for s in range(20)], method=method
    )
    assert recipe.inspect(tft_array(50, **settings)[0]).verdict == "pass"
    assert recipe.inspect(tft_array(50, ["particle"], **settings)[0]).verdict == "fail"


def test_a_pattern_that_repeats_every_third_column():
    u = np.arange(900) / 30.4
    columns = np.where(u % 1 < 0.2, 30, np.array([110, 190, 140])[u.astype(int) % 3])
    pattern = np.where((np.arange(700) / 61.7 % 1 < 0.15)[:, None], 30, columns)
    image = (pattern + np.random.default_rng(0).normal(0, 2, pattern.shape)).astype(np.uint8)
    assert fl.ArrayInspector.learn(image).pitch == pytest.approx((91.2, 61.7), abs=0.2)


def test_the_papers_method_fails_a_plain_mark_among_cells_that_vary():
    def part(seed):
        blotches = np.random.default_rng(seed).normal(1, 0.05, (36, 48))
        return (tft_array(seed)[0] * cv2.resize(blotches, (768, 576))).clip(0, 255).astype(np.uint8)

    recipe = fl.ArrayInspector.learn([part(seed) for seed in range(20)], method="paper")
    image = part(30)
    assert recipe.inspect(image).verdict == "pass"
    y, x = np.argwhere(cv2.erode(image, np.ones((20, 20))) > 120)[5000]
    image[y - 5 : y + 5, x - 4 : x + 4] = 30
    assert recipe.inspect(image).verdict == "fail"


def test_pitch_can_be_given():
    recipe = fl.ArrayInspector.learn([tft_array(s)[0] for s in range(5)], pitch=(137, 137))
    assert recipe.pitch == pytest.approx((137.4, 137.3), abs=0.1)


def test_learning_needs_a_pattern():
    with pytest.raises(ValueError, match="no pattern that repeats"):
        fl.ArrayInspector.learn(np.random.default_rng(0).integers(0, 256, (300, 300), np.uint8))


def test_learning_on_two_threads_leaves_numpys_threads_as_they_were():
    def limits():
        return [pool["num_threads"] for pool in threadpool_info()]

    images = [tft_array(seed, size=(300, 300), pitch=(30, 30))[0] for seed in range(4)]
    alone = fl.ArrayInspector.learn(images)
    with ThreadPoolExecutor(2) as executor:
        before, recipes = limits(), list(executor.map(fl.ArrayInspector.learn, [images] * 2))
        assert limits() == before
    assert all(recipe.visibility == alone.visibility for recipe in recipes)
