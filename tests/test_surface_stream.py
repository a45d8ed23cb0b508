import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tifffile

import flawline as fl
from flawline.simulate import Disc, GlassScan, Scratch, glass_scan

RECIPE = fl.SurfaceInspector(3.5, network=None)


@pytest.fixture(scope="module", params=[8, 16])
def image(request):
    return glass_scan(1303, 4501, 5, scratches=14, bubbles=8, stains=2, bits=request.param).image()


@pytest.fixture(scope="module")
def expected(image):
    return RECIPE.inspect(image)


@pytest.mark.parametrize(("rows", "count"), [(1, 1), (7, 2), (256, 3), (1000, 1), (9999, 5)])
def test_any_push_size_and_thread_count(image, expected, threads, rows, count):
    threads(count)
    padded, early = np.pad(image, ((0, 0), (3, 8))), []
    with RECIPE.stream(image.shape[1]) as scan:
        for top in range(0, len(image), rows):
            buffer = padded[top : top + rows].copy()
            early += scan.push(buffer[:, 3:-8])
            buffer[:] = 255  # the camera reuses it
    assert scan.result == expected
    assert early == expected.defects[: len(early)] and len(early) > 0.7 * len(expected.defects)
    for pushed, whole in zip(scan.result.defects, expected.defects, strict=True):
        np.testing.assert_array_equal(pushed.crop, whole.crop)


def test_masks_can_be_pushed(image):
    mask = np.zeros(image.shape, bool)
    mask[1500:2100, 301:900] = True
    with RECIPE.stream(image.shape[1]) as scan:
        for top in range(0, len(image), 300):
            rows = mask[top : top + 300]
            scan.push(image[top : top + 300], rows if rows.any() else None)
    assert scan.result == RECIPE.inspect(image, mask)


def test_crops_are_bounded_copies(image, expected):
    for defect in expected.defects:
        x0, y0, x1, y1 = defect.crop_box
        assert max(defect.crop.shape) <= 96
        if max(x1 - x0, y1 - y0) <= 96:
            np.testing.assert_array_equal(defect.crop, image[y0:y1, x0:x1])


@pytest.mark.parametrize(
    "options",
    [
        None,
        {},
        {"bigtiff": True, "byteorder": ">"},
        {"compression": "lzw", "rowsperstrip": 37},
        {"compression": "zlib", "tile": (256, 128)},
        {"tile": (64, 64)},
    ],
)
def test_files_are_streamed(image, expected, tmp_path, options):
    path = tmp_path / ("scan.npy" if options is None else "scan.TIF")
    np.save(path, image) if options is None else tifffile.imwrite(path, image, **options)
    assert RECIPE.inspect(path) == expected
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match="cannot read"):
        RECIPE.inspect(path)


def test_a_recipe_survives_saving_and_pickling(image, tmp_path):
    recipe = fl.SurfaceInspector.learn(image, pixel_size_um=(2, 3), network=None, speck_px=5)
    assert "not clean" in recipe.notes[0]
    recipe.save(tmp_path / "r.flawline")
    for copy in (fl.load(tmp_path / "r.flawline"), pickle.loads(pickle.dumps(recipe))):
        assert copy.inspect(image) == recipe.inspect(image)


def test_bad_rows_are_refused_and_nothing_is_lost(image, expected):
    with RECIPE.stream(image.shape[1]) as scan:
        scan.push(image[:100])
        other_depth = image[:5].astype(np.uint16 if image.itemsize == 1 else np.uint8)
        for rows, message in (
            (image[:5, 1:], "wide"),
            (other_depth, "bit"),
            (image[:5] / 2, "float"),
        ):
            with pytest.raises(ValueError, match=message):
                scan.push(rows)
        scan.push(image[100:])
    assert scan.result == replace(expected, reason=f"{expected.reason}; some rows were refused")
    with pytest.raises(ValueError, match="finished"):
        scan.push(image[:5])


def test_an_abandoned_or_empty_scan_never_passes():
    with pytest.raises(ConnectionError), RECIPE.stream(500) as scan:
        scan.push(glass_scan(500, 500).image())
        raise ConnectionError
    with pytest.raises(ValueError, match="abandoned"):
        scan.result  # noqa: B018
    assert RECIPE.stream(500).finish().verdict == "not_inspected"


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's memory figures")
def test_memory_does_not_grow_with_the_scan():
    script = """
import flawline as fl
from flawline.simulate import GlassScan
rows = GlassScan(2048, 4096).image()
with fl.SurfaceInspector(network=None).stream(2048) as scan:
    for turn in range(60):
        scan.push(rows)
        if turn in (5, 59):
            print(open("/proc/self/statm").read().split()[1])
"""
    early, late = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert late - early < 500  # pages


def test_defects_beside_a_scratch_down_the_whole_scan_keep_their_crops():
    bubbles = [Disc("bubble", 125, y, 14, 60) for y in range(100, 4000, 190)]
    image = GlassScan(256, 4096, [Scratch(100, 2048, 4200, 90, 2, 30), *bubbles]).image()
    found = [defect for defect in RECIPE.inspect(image).defects if defect.kind == "bubble"]
    assert len(found) == len(bubbles)
    for bubble in found:
        x0, y0, x1, y1 = bubble.crop_box
        assert x0 < bubble.box[0] and y0 < bubble.box[1] and bubble.box[3] < y1
        np.testing.assert_array_equal(bubble.crop, image[y0:y1, x0:x1])


def test_dense_dust_is_the_same_on_any_threads_and_has_crops(threads):
    image = glass_scan(2048, 2048, dust_per_megapixel=2000).image()
    threads(1)
    alone = RECIPE.inspect(image)
    threads(4)
    assert RECIPE.inspect(image) == alone
    assert all(defect.crop is not None for defect in alone.defects)
