"""What must hold for any input. The solver's KKT conditions are in test_solver.py."""

import itertools
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import flawline as fl
from flawline import _core
from flawline.simulate import TFT_DEFECTS, glass_scan, tft_array

SIMD_TOLERANCE = 1e-3
quick = settings(max_examples=20, derandomize=True, deadline=None, database=None)
seeds, thread_counts = st.integers(0, 2**16), st.integers(2, 7)
scans = st.builds(
    lambda *size, **flaws: glass_scan(*size, **flaws).image(),
    st.integers(100, 900),
    st.integers(100, 1600),
    seeds,
    part=st.sampled_from(["touch_panel", "mirror"]),
    bits=st.sampled_from([8, 16]),
    scratches=st.integers(0, 4),
    bubbles=st.integers(0, 3),
)
panels = st.builds(
    lambda seed, kinds, width, height: tft_array(seed, kinds)[0][:height, :width],
    seeds,
    st.lists(st.sampled_from(TFT_DEFECTS), max_size=3),
    st.integers(400, 768),
    st.integers(400, 576),
)


@pytest.fixture(scope="module", params=["local", "paper"])
def array_recipe(request):
    return fl.ArrayInspector.learn([tft_array(k)[0] for k in range(8)], method=request.param)


@contextmanager
def running_on(threads=0, level=None):
    before = fl.simd_level()
    _core.set_simd_level(level or before)
    fl.set_threads(threads)
    try:
        yield
    finally:
        _core.set_simd_level(before)
        fl.set_threads(0)


def reloaded(save, load=fl.load):
    with tempfile.TemporaryDirectory() as folder:
        save(Path(folder, "r"))
        return load(Path(folder, "r"))


def assert_alike_at_each_simd_level(recipe, image):
    expected = recipe.inspect(image)
    for level in _core.simd_levels():
        with running_on(level=level):
            result = recipe.inspect(image)
        assert result.verdict == expected.verdict
        for found, known in zip(result.defects, expected.defects, strict=True):
            assert (found.kind, found.box) == (known.kind, known.box)
            assert found.score == pytest.approx(known.score, rel=SIMD_TOLERANCE)


stored_arrays = arrays.arrays(
    st.sampled_from([np.uint8, np.float32, np.float64]), arrays.array_shapes(min_side=0)
)


@settings(quick, max_examples=100)
@given(st.dictionaries(st.text(), st.text() | stored_arrays))
def test_any_fields_survive_the_file(fields):
    loaded = reloaded(lambda path: _core.save_recipe(fields, path), _core.load_recipe)
    assert loaded.keys() == fields.keys()
    for name, value in fields.items():
        np.testing.assert_array_equal(loaded[name], value, strict=True)


@quick
@given(
    st.sampled_from([fl.SVDD, fl.QKSVDD]),
    st.sampled_from([np.uint8, np.float32, np.float64]),
    st.integers(1, 200),
    seeds,
    thread_counts,
)
def test_a_detector_scores_alike_anywhere(kind, dtype, features, seed, threads):
    rows = np.random.default_rng(seed).normal(128, 20, (400, features)).astype(dtype)
    with running_on(1):
        detector = kind().fit(rows[:300])
        expected = detector.decision_function(rows)
    with running_on(threads):
        for same in (reloaded(detector.save), kind().fit(rows[:300])):
            np.testing.assert_array_equal(same.decision_function(rows), expected)
    for level in _core.simd_levels():
        with running_on(level=level):
            found = detector.decision_function(rows)
        np.testing.assert_allclose(found, expected, rtol=SIMD_TOLERANCE, atol=1e-4)


@quick
@given(scans, st.lists(st.integers(1, 700), min_size=1, max_size=5), thread_counts)
def test_a_scan_gives_one_result_however_it_is_pushed(image, sizes, threads):
    recipe = fl.SurfaceInspector(3.5, network=None)
    with running_on(1):
        expected = recipe.inspect(image)
    with running_on(threads), reloaded(recipe.save).stream(image.shape[1]) as scan:
        rest, turns = image, itertools.cycle(sizes)
        while len(rest):
            rows, rest = np.split(rest, [next(turns)])
            scan.push(rows)
    assert scan.result == expected


@quick
@given(scans)
def test_a_scan_is_alike_at_each_simd_level(image):
    assert_alike_at_each_simd_level(fl.SurfaceInspector(network=None), image)


@quick
@given(image=panels, threads=thread_counts)
def test_an_array_gives_one_result_anywhere(array_recipe, image, threads):
    with running_on(1):
        expected = array_recipe.inspect(image)
    with running_on(threads):
        result = reloaded(array_recipe.save).inspect(image)
    assert result == expected
    np.testing.assert_array_equal(result.score_map(), expected.score_map())
    assert_alike_at_each_simd_level(array_recipe, image)
