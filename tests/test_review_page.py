"""The report in headless Chromium."""

import csv
import io
import json
import shutil
from base64 import b64decode
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import flawline as fl
import taught_parts
from commands import record, run
from flawline.io.boxes import read_boxes
from flawline.report import review
from flawline.simulate import TFT_DEFECTS, glass_scan, tft_array

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
HOSTILE = "<img src=x onerror=alert(1)><!--<script>&amp;"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    page, problems = browser.new_context(offline=True).new_page(), []
    for event in ("pageerror", "dialog", "requestfailed", "console"):
        page.on(event, lambda what: problems.append(what))
    yield page
    page.context.close()
    assert problems == []


def lengths(page):
    return [float(text.split()[0]) for text in page.locator("#gallery .size").all_inner_texts()]


def on_screen(page, result, x, y):
    """Where an image's point is, while the whole part is in view."""
    frame = page.locator("#map").bounding_box()
    scale = min(frame["width"] / result.width, frame["height"] / result.height)
    return (
        frame["x"] + frame["width"] / 2 + (x - result.width / 2) * scale,
        frame["y"] + frame["height"] / 2 + (y - result.height / 2) * scale,
    )


def colour_at(page, result, x, y):
    left, top = on_screen(page, result, x, y)
    shot = page.screenshot(clip={"x": left - 4, "y": top - 4, "width": 8, "height": 8})
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).mean(axis=(0, 1))


def crops(page):
    sources = [one.get_attribute("src") for one in page.locator("#crops img").all()]
    return [np.asarray(Image.open(io.BytesIO(b64decode(one.split(",")[1])))) for one in sources]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def reclassify(page, name):
    press(page, "r")
    page.keyboard.insert_text(name)
    press(page, "Enter")


def export(page, folder):
    with page.expect_download() as download:
        press(page, "e")
    download.value.save_as(folder / "labels.csv")
    return folder / "labels.csv"


def inspected(page, recipe, images, out, *options):
    run("inspect", recipe, *images, "--out", out, *options)
    page.goto((out / "report.html").as_uri())


@pytest.fixture
def part(demo, page, tmp_path):
    """An array's image, open in the page; and its result, with the defects in the page's order."""
    image = tmp_path / "part.png"
    Image.fromarray(tft_array(108, TFT_DEFECTS)[0]).save(image)  # its five defects lie apart
    inspected(page, demo / "array.flawline", [image], tmp_path / "out")
    result = fl.load(demo / "array.flawline").inspect(image)
    result.defects.sort(key=lambda defect: defect.score)
    return image, result


def test_verdicts_maps_gallery_and_counts(demo, page):
    page.goto((demo / "report.html").as_uri())
    assert page.locator("#verdicts span").all_inner_texts() == ["2 fail", "2 pass"]
    expect(page.locator("#parts canvas")).to_have_count(4)
    page.locator("#parts .card", has_text="surface-defective").click()
    page.select_option("#kind", "scratch")
    page.select_option("#order", "length")
    result = fl.load(demo / "surface.flawline").inspect(demo / "surface-defective.png")
    scratches = sorted(d.length_um for d in result.defects if d.kind == "scratch")
    assert lengths(page) == pytest.approx(scratches[::-1], abs=0.5)
    assert "µm" in page.locator("#gallery .size").first.inner_text()
    expect(page.locator("#gallery img").first).not_to_have_js_property("naturalWidth", 0)
    # Of the five that were drawn, one crosses the slot, and shows on either side of it.
    assert ["scratch", "6", "1"] in map(str.split, page.locator("#counts tr").all_inner_texts())
    (stain,) = [d for d in result.defects if d.kind == "stain"]
    page.mouse.click(*on_screen(page, result, stain.x, stain.y))
    expect(page.locator("#gallery .chosen")).to_contain_text("stain")


def test_names_stay_text(demo, page, tmp_path):
    (tmp_path / "<").mkdir()
    shutil.copy(demo / "array-defective.png", tmp_path / "<" / f"script>{HOSTILE}.png")
    (tmp_path / f"{HOSTILE}.png").touch()
    assert run("inspect", demo / "array.flawline", tmp_path, "--out", tmp_path) == 2
    page.goto((tmp_path / "report.html").as_uri())
    names = page.locator("#parts b").all_inner_texts()
    assert names == [f"{tmp_path}/</script>{HOSTILE}.png", f"{tmp_path}/{HOSTILE}.png"]


@pytest.mark.parametrize("most", [200_000, 500])
def test_ten_thousand_defects(page, tmp_path, monkeypatch, most):
    monkeypatch.setattr(review, "_MOST_CALLS", most)
    image = glass_scan(4096, 4096, scratches=3).image()
    grid = np.mgrid[20:4080:38, 20:4080:38]
    y, x = grid + np.random.default_rng(0).integers(-14, 15, grid.shape)  # rows would be scratches
    for dy, dx in np.ndindex(2, 2):
        image[y + dy, x + dx] = 200
    np.save(tmp_path / "dusty.npy", image)
    fl.SurfaceInspector(3.5, network=None).save(tmp_path / "r")
    assert run("inspect", tmp_path / "r", tmp_path, "--out", tmp_path) == 1
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#gallery .card").first).to_contain_text("scratch")
    page.click("#defect-pages >> text=Next")
    expect(page.locator("#gallery img")).to_have_count(96)
    expect(page.locator("#defect-pages")).to_contain_text(
        "97 to 192 of " + ("500" if most == 500 else "1")
    )
    assert ("most important of 1" in page.locator("#left-out").inner_text()) == (most == 500)


def test_a_result_in_a_notebook(demo, page):
    result = fl.load(demo / "array.flawline").inspect(demo / "array-defective.png")
    page.set_content(result._repr_html_())
    expect(page.locator("p")).to_contain_text("fail")
    expect(page.frame_locator("iframe").locator("#gallery img")).to_have_count(len(result.defects))


def test_grades_zones_and_broken_rules(page, tmp_path):
    rules = [{"name": HOSTILE, "zone": HOSTILE, "kind": "bubble", "max_count": {"A": 0, "B": 1}}]
    zones = {HOSTILE: {"beyond_edge_px": 5}}
    spec = fl.Spec([*rules, {"allow": True}], zones=zones, grades=["A", "B"], passing=["A", "B"])
    fl.SurfaceInspector(network=None).with_spec(spec).save(tmp_path / "recipe")
    np.save(tmp_path / "part.npy", glass_scan(700, 500, bubbles=1).image())
    assert (
        run("inspect", tmp_path / "recipe", tmp_path / "part.npy", "--out", tmp_path / "out") == 0
    )
    page.goto((tmp_path / "out" / "report.html").as_uri())
    expect(page.locator("#part-verdict .verdict")).to_have_text("pass, grade B")
    expect(page.locator("#grades")).to_have_text("1 of grade B")
    expect(page.locator("#violations td").first).to_have_text(f"{HOSTILE}: max_count")
    assert page.locator("#gallery .card").count() > 1
    page.check("#breaking")
    expect(page.locator("#gallery .card")).to_have_count(1)
    expect(page.locator("#gallery .zone")).to_have_text(f"zone {HOSTILE}")
    expect(page.locator("#gallery .card")).to_contain_text(f"{HOSTILE}: max_count")


def test_labelling_with_the_keyboard(page, part, tmp_path):
    image, result = part
    boxes = [defect.box for defect in result.defects]
    expect(page.locator("#recipes")).to_have_text("Recipe array")
    press(page, "c", "d")
    reclassify(page, "Open Line")
    press(page, "d", "u", "2")  # a slip, taken back
    page.reload()
    expect(page.locator("#progress")).to_have_text(f"4 labelled, {len(boxes) - 4} to go")
    press(page, "2", "ArrowLeft", "ArrowLeft", "Delete", "ArrowLeft", "Delete", "Control+z")
    names = {0: "pattern", 1: "nuisance", 2: "Open Line", 3: "Open Line", 4: "Open Line"}
    marks = page.locator("#gallery .mark").all_text_contents()
    assert marks[:5] == ["pattern", "dismissed", "", "Open Line", "Open Line"]
    (found,) = read_boxes(export(page, tmp_path), [image])
    assert sorted(found) == sorted((name, boxes[k]) for k, name in names.items() if k != 2)


def test_a_held_key_labels_one_defect(page, part):
    for _ in range(3):
        page.keyboard.down("d")
    expect(page.locator("#progress")).to_contain_text("1 labelled")


def test_boxing_a_missed_defect(page, part, tmp_path):
    image, result = part
    press(page, "b")
    page.mouse.move(*on_screen(page, result, 140, 530))
    page.mouse.down()
    page.mouse.move(*on_screen(page, result, 100, 500))
    page.mouse.up()
    reclassify(page, "drawn")
    press(page, "b", "Escape", "b", "z")
    width, height = map(int, page.locator("#facts .size").inner_text().split()[:3:2])
    press(page, "ArrowRight", "Shift+ArrowDown", "1")
    (found,) = read_boxes(export(page, tmp_path), [image])
    assert [one.name for one in found] == ["drawn", "pattern"]
    assert found[0].box == pytest.approx((100, 500, 140, 530), abs=2)
    x0, y0, x1, y1 = found[1].box
    assert x0 + x1 > result.width and x1 - x0 == width and y1 - y0 > height
    press(page, "Delete")
    page.reload()
    expect(page.locator("#gallery .card", has_text="your box")).to_have_count(1)


def test_class_names_stay_text_and_come_back_unchanged(demo, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = Path(shutil.copy(demo / "array-defective.png", "=a,b.png"))
    inspected(page, demo / "array.flawline", [image], tmp_path / "out")
    names = [HOSTILE, "=1+1", "'=1+1", 'a;@b,"c"', "划痕 Ü", "007", "1-2", "__proto__", "OK"]
    for name in names:
        press(page, "b")
        reclassify(page, name)
    page.reload()
    assert set(names) <= set(page.locator("#gallery .mark").all_text_contents())
    table = export(page, tmp_path)
    assert [one.name for one in read_boxes(table, [image])[0]] == names
    rows = list(csv.reader(table.read_text(encoding="utf-8-sig").splitlines()))
    assert rows[0] == ["image", "class", "x0", "y0", "x1", "y1"] and rows[1][0] == "'=a,b.png"
    guarded = ["'=1+1", "''=1+1", 'a;\'@b,"c"', "划痕 Ü", "'007", "'1-2"]
    assert [row[1] for row in rows[2:8]] == guarded


def test_labels_outlive_a_rerun_and_never_pass_to_another_part(demo, page, part, tmp_path):
    image, result = part
    recipe, out = demo / "array.flawline", tmp_path / "out"
    press(page, "d", "c")
    labels = [("nuisance", result.defects[0].box), ("pattern", result.defects[1].box)]
    Image.new("L", (result.width, result.height), 255).save(mask := tmp_path / "all.png")
    for *options, own_boxes in (("--sensitivity", 1.2, 0), ("--ignore", mask, 2)):
        inspected(page, recipe, [image], out, *options)
        expect(page.locator("#gallery .card", has_text="your box")).to_have_count(own_boxes)
        assert read_boxes(export(page, tmp_path), [image]) == [labels]

    pixels = fl.read_image(image).copy()
    pixels[0, 0] += 1  # another part, with its defects in the same places
    Image.fromarray(pixels).save(image)
    inspected(page, recipe, [image], out)
    expect(page.locator("#progress")).to_have_text(f"0 labelled, {len(result.defects)} to go")
    expect(page.locator("#earlier")).to_contain_text("later parts: 2")
    reclassify(page, "later")
    assert [one.name for one in read_boxes(export(page, tmp_path), [image])[0]] == ["later"]


def test_the_export_tells_images_of_one_name_apart(demo, page, tmp_path, monkeypatch):
    images = [tmp_path / lot / "a.npy" for lot in ("one", "two")]
    for seed, image in enumerate(images):
        image.parent.mkdir()
        np.save(image, tft_array(seed, TFT_DEFECTS)[0])
        monkeypatch.chdir(image.parent)
        inspected(page, demo / "array.flawline", [image.name], tmp_path / "out")
    page.locator("#parts .card").nth(0).click()
    press(page, "d", "n", "c", "c")
    assert sorted(map(len, read_boxes(export(page, tmp_path), images))) == [1, 2]


def test_two_tabs_keep_each_others_labels(page, part):
    other = page.context.new_page()
    other.goto(page.url)
    press(page, "d")
    expect(other.locator("#progress")).to_contain_text("1 labelled")
    press(other, "ArrowRight", "c")
    expect(page.locator("#progress")).to_contain_text("2 labelled")


def test_a_browser_that_cannot_store_says_so_and_still_exports(page, part, tmp_path):
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    press(page, "d", "c")
    expect(page.locator("#unsaved")).to_be_visible()
    assert len(read_boxes(export(page, tmp_path), [part[0]])[0]) == 2


def test_clearing_can_be_undone(page, part):
    page.evaluate("() => { window.confirm = () => true; }")
    press(page, "d", "c")
    page.click("#clear")
    expect(page.locator("#progress")).to_contain_text("0 labelled")
    press(page, "u")
    page.reload()
    expect(page.locator("#progress")).to_contain_text("2 labelled")


def test_the_least_confident_calls_come_first(demo, page, part, tmp_path):
    image, _ = part
    stored = record(tmp_path / "out" / "part.json")
    calls = [("chip", 0.9), ("nuisance", 0.55), ("unknown", 0.99), ("dent", 0.6), ("nuisance", 1.0)]
    stored["defects"] = [
        defect | {"label": name, "confidence": confidence}
        for defect, (name, confidence) in zip(stored["defects"], calls, strict=False)
    ]
    (tmp_path / "out" / "part.json").write_text(json.dumps(stored))
    inspected(page, demo / "array.flawline", [image], tmp_path / "out")
    shown = page.locator("#gallery b").all_inner_texts()
    assert shown == ["unknown", "nuisance", "dent", "chip", "nuisance"]
    press(page, "ArrowRight", "c")  # a real defect after all, which needs a class
    expect(page.locator("#class-name")).to_be_focused()
    press(page, "Escape", "ArrowRight", "c")
    assert [one.name for one in read_boxes(export(page, tmp_path), [image])[0]] == ["dent"]


def test_the_expected_crop_is_on_the_real_ones_scale(page, part):
    defect = part[1].defects[0]
    pair = np.array([defect.crop, defect.expected_crop], float)
    assert np.array(crops(page)) == pytest.approx(255 * (pair - pair.min()) / np.ptp(pair), abs=1)


def test_a_colour_recipes_crops_are_in_colour(page, tmp_path):
    def tinted(seed, *defects):
        grey = tft_array(seed, defects, size=(320, 320), pitch=(40.3, 60.7))[0]
        return (grey[..., np.newaxis] * (1, 0.7, 0.3)).astype(np.uint8)

    fl.ArrayInspector.learn([tinted(seed) for seed in range(6)]).save(tmp_path / "r")
    Image.fromarray(tinted(9, TFT_DEFECTS[0])).save(tmp_path / "a.png")
    inspected(page, tmp_path / "r", [tmp_path / "a.png"], tmp_path / "out")
    found, expected = (crop.mean(axis=(0, 1)) for crop in crops(page))
    assert found[0] > found[1] > found[2] and expected[0] > expected[1] > expected[2]


def test_heat_map_and_zoom(page, part):
    result = part[1]
    scores = np.nan_to_num(result.score_map())
    y, x = np.unravel_index(scores.argmax(), scores.shape)
    press(page, "o")
    assert np.ptp(colour_at(page, result, x, y)) < 2
    press(page, "h")
    page.wait_for_function("() => map.pictures.heat.complete")
    press(page, "h", "h")
    assert np.ptp(colour_at(page, result, x, y)) > 100
    whole = page.locator("#map").screenshot()
    press(page, "+")
    assert page.locator("#map").screenshot() != whole
    press(page, "z")
    assert page.locator("#map").screenshot() == whole


def test_what_was_left_out_is_hatched(page, tmp_path):
    pixels = glass_scan(800, 1200, dust_per_megapixel=0).image()
    recipe = fl.SurfaceInspector.learn(pixels, network=None)
    pixels[800:] = 0  # the lamp fails
    mask = np.zeros(pixels.shape, bool)
    mask[:200, :200] = True
    recipe.with_ignore(mask).save(tmp_path / "r")
    np.save(tmp_path / "a.npy", pixels)
    result = recipe.with_ignore(mask).inspect(pixels)
    assert result.status_map()[1100, 400] == fl.Status.NOT_INSPECTED
    inspected(page, tmp_path / "r", [tmp_path / "a.npy"], tmp_path / "out")
    press(page, "o")
    expect(page.locator("#legend")).to_contain_text("not inspected")
    places = (100, 100), (400, 400), (400, 1100)
    redness = [np.dot(colour_at(page, result, *place), (1, 0, -1)) for place in places]
    assert redness[0] < -40 and abs(redness[1]) < 2 and redness[2] > 40


def test_a_result_of_the_first_release_can_be_labelled(demo, page, tmp_path):
    stored = Path(__file__).parent / "stored" / "format1"
    out = shutil.copytree(stored / "results", tmp_path / "out")
    inspected(page, demo / "array.flawline", [demo / "array-good.png"], out)
    expect(page.locator("#crops img")).not_to_have_js_property("naturalWidth", 0)
    press(page, "d")
    ((mark,),) = read_boxes(export(page, tmp_path), [stored / "surface.png"])
    assert list(mark.box) in [one["box"] for one in record(out / "surface.json")["defects"]]


def test_a_full_page_keeps_pictures_for_the_least_certain_parts(demo, page, tmp_path, monkeypatch):
    monkeypatch.setattr(review, "_PICTURE_BYTES", 200_000)
    for seed in range(8):
        np.save(tmp_path / f"{seed}.npy", tft_array(seed, TFT_DEFECTS[:1])[0])
    inspected(page, demo / "array.flawline", [tmp_path], tmp_path / "out")
    parts = json.loads(page.locator("#data").text_content())["parts"]
    assert all(one["crops"] for one in parts) and 2 <= sum("view" in one for one in parts) < 8
    assert (tmp_path / "out" / "report.html").stat().st_size < 260_000
    expect(page.locator("#legend")).not_to_contain_text("no picture")
    page.check("#reversed")
    expect(page.locator("#legend")).to_contain_text("no picture")


def test_label_reload_export_teach_and_see_the_false_calls_gone(backbone, page, tmp_path):
    fl.SurfaceInspector().save(plain := tmp_path / "plain.flawline")
    images, out = [tmp_path / f"{seed}.png" for seed in range(6)], tmp_path / "out"
    for seed, path in enumerate(images):
        names = ["nuisance" if seed % 2 else "hair"] * 3
        Image.fromarray(taught_parts.part(seed, names)[0]).save(path)
    inspected(page, plain, images, out)
    expect(page.locator("#parts .fail")).to_have_count(6)
    name = "=Haar 划痕"
    for number in range(4):  # the last two parts stay unseen
        page.locator("#parts .card").nth(number).click()
        for _ in range(3):
            press(page, "d") if number % 2 else reclassify(page, name)
    page.reload()
    table, taught = export(page, tmp_path), tmp_path / "taught.flawline"
    assert run("teach", plain, *images[:4], "--labels", table, "-o", taught) == 0
    inspected(page, taught, images, out)
    expect(page.locator("#recipes")).to_have_text("Recipe taught")
    failed = page.locator("#parts .card:has(.fail) b").all_inner_texts()
    assert failed == list(map(str, images[::2]))
    expect(page.locator("#parts .pass")).to_have_count(3)
    assert page.locator("#gallery .card:has(.rejected) b").all_inner_texts() == [name] * 9
    dismissed = page.locator("#gallery .card:has(.dismissed) b").all_inner_texts()
    assert dismissed == ["nuisance"] * 6  # the labels lie on the new calls, which agree
    page.goto((tmp_path / "taught.flawline.html").as_uri())
    expect(page.get_by_role("row", name="rejected of 6 nuisance")).to_contain_text("6")
