"""Real micrographs. Skipped without the data."""

import csv

import cv2
import numpy as np
import pytest

import flawline as fl
import micrographs
from flawline.cli import main
from flawline.evaluation.matching import match
from flawline.io.boxes import box_mask, read_boxes


def painted(image, x, y, diameter, contrast):
    rows, columns = np.ogrid[: image.shape[0], : image.shape[1]]
    blob = np.hypot(columns - x, rows - y) <= diameter / 2
    return np.clip(image + blob * contrast, 0, 255).astype(np.uint8)


def holds(result, x, y):
    return any(d.box[0] <= x < d.box[2] and d.box[1] <= y < d.box[3] for d in result.defects)


def test_paper_method_on_a_tft_array(data):
    image = fl.read_image(data / "lcd" / "xperia-z2-reflected.png")
    ignore = np.zeros(image.shape, bool)
    ignore[400:630] = ignore[1000:] = True
    recipe = fl.ArrayInspector.learn(image, ignore=ignore, method="paper")
    np.testing.assert_allclose(recipe.pitch, (38.1, 228.8), atol=0.4)

    result = recipe.inspect(image)
    assert holds(result, 500, 1060)
    assert (result.score_map()[400:630] > 1).mean() < 0.05
    for x, y in np.random.default_rng(0).integers((20, 410), (1700, 620), (30, 2)):
        contrast = 80 if image[y - 6 : y + 6, x - 6 : x + 6].mean() < 150 else -80
        assert holds(recipe.inspect(painted(image, x, y, 16, contrast)), x, y)


def test_command_line_on_solar_panels(data, tmp_path):
    folder, recipe = data / "solar-panels", str(tmp_path / "solar.flawline")
    assert main(["learn", "array", str(folder / "img1*.jpg"), "-o", recipe, "--method=paper"]) == 0
    np.testing.assert_allclose(fl.load(recipe).pitch, (149.6, 64.4), atol=1)
    assert (tmp_path / "solar.flawline.set-aside.png").exists()
    dead = next(
        row[0]
        for row in csv.reader((folder / "boxes.csv").open())
        if row[0] > "img2" and row[1] == "no_electricity"
    )
    assert main(["inspect", recipe, str(folder / dead), "--out", str(tmp_path)]) == 1
    assert (tmp_path / dead).with_suffix(".overlay.png").exists()


@pytest.mark.parametrize(
    ("name", "band", "outside"),
    [
        ("xperia-z2-reflected", (400, 630), np.s_[1000:1130, 60:970]),
        ("z144sn005-filters-trans-4x", (1230, 1400), np.s_[:640]),
    ],
)
def test_faint_blobs_on_real_micrographs(data, name, band, outside):
    image, (top, bottom) = fl.read_image(data / "lcd" / f"{name}.png"), band
    not_array = np.zeros(image.shape, bool)
    not_array[outside] = True
    held_out = not_array.copy()
    held_out[top:bottom] = True
    recipe = fl.ArrayInspector.learn(image, ignore=held_out)
    clean = recipe.inspect(image, not_array)
    alarms = sum(top <= defect.y < bottom for defect in clean.defects)

    rng, found = np.random.default_rng(0), []
    while len(found) < 200:
        x, y = rng.integers((5, top + 5), (image.shape[1] - 5, bottom - 5))
        contrast, marked = rng.choice([-40, 40]), image.copy()
        around = np.s_[y - 5 : y + 6, x - 5 : x + 6]
        if image[around].min() + contrast >= 0 and image[around].max() + contrast <= 255:
            marked[around] = painted(image[around], 5, 5, 8, contrast)
            found.append(holds(recipe.inspect(marked, not_array), x, y))
    assert np.mean(found) >= 0.99 and alarms <= 1


@pytest.fixture(scope="module", params=micrographs.ARRAYS)
def micrograph(request, data):
    image = micrographs.read(data, request.param)
    recipe = fl.ArrayInspector.learn(image)
    return recipe, image, micrographs.sub_pixels(image, request.param), recipe.inspect(image)


@pytest.mark.parametrize("flaw", ["colourless", "dim", "mura"])
def test_planted_flaws_on_real_micrographs(micrograph, flaw):
    recipe, image, cells, clean = micrograph
    known, rng = {defect.box for defect in clean.defects}, np.random.default_rng(1)
    plant = getattr(micrographs, flaw)
    assert (
        sum(micrographs.is_found(plant, recipe, image, cells, known, rng) for _ in range(20)) >= 19
    )


@pytest.mark.parametrize("change", ["offset", "gain", "wobble"])
def test_ordinary_change_adds_at_most_one_call(micrograph, change):
    recipe, image, _, clean = micrograph
    changed = micrographs.as_bytes(micrographs.CHANGES[change](image))
    assert len(recipe.inspect(changed).defects) <= len(clean.defects) + 1


@pytest.fixture(scope="module")
def solar(data):
    paths = sorted((data / "solar-panels").glob("*.jpg"))
    boxes = read_boxes(data / "solar-panels" / "boxes.csv", paths)
    recipe = fl.ArrayInspector.learn(paths[::2], [box_mask(one, (600, 600)) for one in boxes[::2]])
    return paths, boxes, recipe


@pytest.mark.parametrize(
    ("part", "verdict"), [(np.s_[:, 300:], "not_inspected"), (np.s_[:, :300], "fail")]
)
def test_a_solar_panel_that_is_half_out_of_focus(solar, data, part, verdict):
    image = fl.read_image(data / "solar-panels" / "img8183.jpg")
    assert solar[2].inspect(image).coverage > 0.99
    image[part] = cv2.GaussianBlur(image, (0, 0), 4)[part]
    assert solar[2].inspect(image).verdict == verdict


def test_faint_marks_at_the_border_of_solar_panels_are_found(solar):
    paths, boxes, recipe = solar
    # A hot spot that the corner cuts, and three scratches, each the only defect of its panel.
    for index in (309, 89, 262, 316):
        (label,) = boxes[index]
        assert match(recipe.inspect(paths[index]), [label.box]).label_scores[0] >= 1


@pytest.mark.parametrize(("name", "outside"), [("tft", (500, 1060)), ("filter", (900, 300))])
def test_whole_frames_are_learned_without_cropping(data, name, outside):
    image = micrographs.read(data, name, whole=True)
    recipe = fl.ArrayInspector.learn(image[..., 1].copy())
    statuses = recipe.inspect(image[..., 1].copy()).status_map()
    assert statuses[outside[::-1]] == fl.Status.OUTSIDE
    assert (statuses[660:980] == fl.Status.INSPECTED).all()
    image[700:860, 800:950] = 0
    assert holds(recipe.inspect(image[..., 1].copy()), 875, 780)
