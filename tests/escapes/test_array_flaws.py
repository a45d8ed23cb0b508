"""Flaws of arrays that must not pass, and ordinary change that must, on simulated panels."""

import cv2
import numpy as np
import pytest

import flawline as fl
from flawline.simulate import tft_array
from micrographs import as_bytes, wobbled

Y, X = np.mgrid[:576, :768].astype(np.float32)


@pytest.fixture(scope="module")
def recipe():
    return fl.ArrayInspector.learn([tft_array(seed)[0] for seed in range(20)])


def filter_panel(seed, size=(400, 480)):
    """Red, green and blue sub-pixels of 16 × 48 px in a black matrix, and each one's column."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(size) + rng.integers(0, 48, (2, 1, 1))
    colours = np.array([[190, 40, 50], [30, 130, 60], [70, 70, 220]])[x // 16 % 3]
    panel = np.float32(colours * ((x % 16 > 2) & (y % 48 > 5))[..., None] + 10)
    return cv2.GaussianBlur(panel, (0, 0), 1) + rng.normal(0, 2, panel.shape), x // 16, y // 48


@pytest.fixture(scope="module", params=["local", "paper"])
def colour(request):
    images = [as_bytes(filter_panel(seed)[0]) for seed in range(8)]
    return fl.ArrayInspector.learn(images, method=request.param)


def holds(result, x, y):
    return any(
        d.box[0] - 4 <= x <= d.box[2] + 4 and d.box[1] - 4 <= y <= d.box[3] + 4
        for d in result.defects
    )


def test_a_sub_pixel_of_the_wrong_colour_fails(colour):
    image, column, row = filter_panel(20)
    assert colour.channels == 3 and colour.pitch == pytest.approx((48, 48), abs=0.1)
    assert colour.inspect(as_bytes(image)).verdict == "pass"
    cell = (column == 12) & (row == 4)
    image[cell] = (image[cell] @ (0.299, 0.587, 0.114))[:, None]
    result = colour.inspect(as_bytes(image))
    assert holds(result, *np.argwhere(cell).mean(axis=0)[::-1])
    assert result.defects[0].crop.shape[2] == 3
    with pytest.raises(ValueError, match="has 1 channel"):
        colour.inspect(as_bytes(image[..., 0]))


def test_a_region_that_has_lost_its_pattern_fails(colour):
    image, column, row = filter_panel(21)
    for level in (0, 100):
        image[(column // 3 == 4) & (row == 4)] = level
        assert colour.inspect(as_bytes(image)).verdict == "fail"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("flaw", ["mura", "region", "column", "row"])
def test_lost_light_is_found_at_every_scale(recipe, flaw, seed):
    x, y = np.random.default_rng(seed).uniform((80, 80), (690, 490))
    loss = {
        "mura": 0.1 * np.exp(-((X - x) ** 2 + (Y - y) ** 2) / 2 / 120**2),
        "region": 0.1 * ((abs(X - x) < 20) & (abs(Y - y) < 40)),
        "column": 0.1 * (abs(X - x) < 34),
        "row": 0.1 * (abs(Y - y) < 68),
    }[flaw]
    assert holds(recipe.inspect(as_bytes(tft_array(60 + seed)[0] * (1 - loss))), x, y)


@pytest.mark.parametrize("angle", [0, 25, 90, 140])
def test_a_line_across_many_periods_is_one_defect(recipe, angle):
    aside = (Y - 300) * np.cos(np.radians(angle)) - (X - 400) * np.sin(np.radians(angle))
    (found,) = recipe.inspect(
        as_bytes(tft_array(64)[0] + 25 * np.clip(2 - abs(aside), 0, 1))
    ).defects
    assert found.shape == "line" and found.length_px > 550


def test_defects_in_neighbouring_periods_are_two_and_know_their_cells(recipe):
    image = tft_array(65)[0]
    clean = image.copy()
    image[300:316, 300:330] = image[300:316, 369:399] = 255
    first, second = sorted(recipe.inspect(image).defects, key=lambda defect: defect.x)
    assert np.subtract(second.cell, first.cell).tolist() == [0, 1]
    x0, y0, x1, y1 = first.crop_box
    assert np.abs(first.expected_crop - clean[y0:y1, x0:x1].astype(int)).mean() < 6


@pytest.mark.parametrize(("gain", "offset"), [(0.8, 0), (1.15, 0), (1, 5), (0.85, -4)])
def test_gain_and_black_level_raise_no_alarm(recipe, gain, offset):
    assert recipe.inspect(as_bytes(tft_array(66)[0] * float(gain) + offset)).verdict == "pass"


@pytest.mark.parametrize(("pixels", "wavelength"), [(1, 1500), (3, 2500)])
def test_a_wobbling_stage_raises_no_alarm(recipe, pixels, wavelength):
    scan = wobbled(tft_array(67, size=(808, 4096))[0], pixels, wavelength)[:, 20:-20]
    assert len(recipe.inspect(scan).defects) <= 1


def test_frames_with_no_skew_pass(recipe):
    verdicts = [recipe.inspect(tft_array(seed, skew_deg=0)[0]).verdict for seed in range(300, 380)]
    assert verdicts.count("pass") >= 78


def test_areas_that_only_touch_are_listed_apart(recipe):
    image = tft_array(68)[0]
    image[:, :150], image[400:, 150:500] = 0, 230
    boxes = sorted(defect.box for defect in recipe.inspect(image).defects if defect.area_px > 9999)
    np.testing.assert_allclose(boxes, [(0, 0, 150, 576), (150, 400, 500, 576)], atol=69)  # a period


def test_an_expected_crop_follows_the_edges_pixel_by_pixel(recipe):
    image, clean = tft_array(69)[0], tft_array(69, noise=0)[0]
    image[280:340, 300:360] += 30
    found = max(recipe.inspect(image).defects, key=lambda defect: defect.area_px)
    x0, y0, x1, y1 = found.crop_box
    slopes = np.abs(np.diff(found.expected_crop.astype(int), axis=1))
    assert (slopes[np.abs(np.diff(clean[y0:y1, x0:x1].astype(int), axis=1)) > 20] > 5).all()


def test_a_lens_that_scales_each_colour_otherwise_hides_nothing():
    def part(seed):
        panel = np.float32(filter_panel(seed, (400, 720))[0])
        for channel, scale in ((0, 1.012), (2, 0.988)):
            lens = cv2.getRotationMatrix2D((360, 200), 0, scale)
            panel[..., channel] = cv2.warpAffine(panel[..., channel], lens, (720, 400))
        return as_bytes(panel[10:-10, 10:-10])

    recipe, image = fl.ArrayInspector.learn([part(seed) for seed in range(8)]), part(9)
    assert recipe.inspect(image).verdict == "pass"
    for x in range(20, 68, 8):
        marked = image.copy()
        marked[200:206, x : x + 6, 0] += 25
        assert holds(recipe.inspect(marked), x + 3, 203)


def test_low_frames_pass(recipe):
    verdicts = [recipe.inspect(tft_array(seed, size=(2000, 300))[0]).verdict for seed in range(8)]
    assert verdicts.count("pass") >= 7


@pytest.mark.parametrize(
    "dead",
    [np.s_[:, 300:360], np.s_[:90, :90], np.s_[200:380, 250:500], np.s_[:, :140], np.s_[-200:]],
)
def test_a_defect_in_the_only_image_is_not_learned(tmp_path, dead):
    image = tft_array(3, size=(1000, 900))[0]
    image[dead] = 10
    recipe = fl.ArrayInspector.learn(image, picture=tmp_path / "aside.png")
    assert recipe.inspect(image).verdict == "fail"
    assert any("look defective" in note for note in recipe.notes)
    assert cv2.imread(tmp_path / "aside.png").shape[1] > 400


def test_the_false_alarm_rate_moves_the_thresholds():
    images = [tft_array(seed, size=(400, 400), pitch=(40, 40))[0] for seed in range(12)]
    for image, rng in zip(images, np.random.default_rng(0).spawn(12), strict=True):
        for x, y in rng.integers(0, 396, (15, 2)):
            image[y : y + 3, x : x + 3] += np.uint8(min(rng.exponential(8), 35))
    strict, lax = (fl.ArrayInspector.learn(images, false_alarm_rate=r) for r in (0.5, 0.0001))
    assert strict.thresholds["spot"] < lax.thresholds["spot"]
    counts = [sum(len(r.inspect(image).defects) for image in images) for r in (strict, lax)]
    assert counts[0] > counts[1]


def test_visibility_covers_lines_regions_and_mura(recipe):
    seen = recipe.visibility
    assert seen.line <= seen[3] and seen.dim_region <= 0.1 and seen.mura <= 0.1


def test_an_array_that_fills_part_of_the_frame_keeps_its_boundary():
    def part(seed, rows=200):
        image = tft_array(5, skew_deg=0, noise=0)[0].astype(float)
        image[:rows] = 90
        return as_bytes(image + np.random.default_rng(seed).normal(0, 2, image.shape))

    recipe = fl.ArrayInspector.learn([part(seed) for seed in range(4)])
    result = recipe.inspect(part(9))
    assert result.verdict == "pass"
    outside = result.status_map() == fl.Status.OUTSIDE
    assert outside[:200].all() and not outside[224:].any()
    assert recipe.inspect(part(9, rows=270)).verdict == "fail"
    assert not (recipe.inspect(part(9, rows=0)).status_map() == fl.Status.OUTSIDE).any()


@pytest.mark.parametrize("turned", [False, True])
def test_stripes_repeat_along_one_axis_only(turned):
    def stripes(seed):
        rng = np.random.default_rng(seed)
        phase = (X + rng.uniform(-0.02, 0.02) * Y + rng.uniform(0, 30)) * 2 * np.pi / 27.4
        image = as_bytes(120 + 70 * np.tanh(2 * np.sin(phase)) + rng.normal(0, 2, X.shape))
        return image.T.copy() if turned else image

    recipe = fl.ArrayInspector.learn([stripes(seed) for seed in range(6)])
    assert recipe.pitch[turned] == pytest.approx(27.4, abs=0.05)
    image = stripes(9)
    assert recipe.inspect(image).verdict == "pass"
    image[300:306, 300:306] += 30
    assert holds(recipe.inspect(image), 303, 303)
