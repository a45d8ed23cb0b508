import struct
import zlib

import numpy as np
import pytest

import flawline as fl
from flawline import _core
from flawline.simulate import tft_array


@pytest.fixture(scope="module")
def recipe():
    return fl.ArrayInspector.learn([tft_array(seed)[0] for seed in range(6)])


@pytest.fixture
def path(recipe, tmp_path):
    recipe.save(tmp_path / "línea 三.flawline")
    return tmp_path / "línea 三.flawline"


def sealed(content):
    return content[:-4] + struct.pack("<I", zlib.crc32(content[:-4]))


def test_a_loaded_recipe_gives_the_same_result(recipe, path):
    image = tft_array(9, ["short"])[0]
    saved, loaded = recipe.inspect(image), fl.load(path).inspect(image)
    assert saved == loaded
    np.testing.assert_array_equal(saved.score_map(), loaded.score_map())


def test_the_checksum_is_the_standard_crc32(path):
    assert sealed(path.read_bytes()) == path.read_bytes()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda b: b"", "empty"),
        (lambda b: b[:5], "cut off"),
        (lambda b: b[:-1], "cut off"),
        (lambda b: b + b"\n", "altered"),
        (lambda b: b[:999] + bytes([b[999] ^ 1]) + b[1000:], "altered"),
        (lambda b: b[:8] + struct.pack("<I", 99) + b[12:], "upgrade flawline"),
        (lambda b: sealed(b.replace(b"array", b"\xffrray")), "not UTF-8"),
        (lambda b: b"\x89PNG" + b, "not a flawline recipe"),
    ],
)
def test_damage_is_named(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(fl.RecipeError, match=message):
        fl.load(path)


@pytest.mark.parametrize(
    "change",
    [
        {"lattice/pitch": np.array([np.nan, 5])},
        {"lattice/pattern": np.zeros((2, 2))},
        {"type": "x"},
    ],
)
def test_inconsistent_fields_are_refused(path, change):
    _core.save_recipe(_core.load_recipe(path) | change, path)
    with pytest.raises(fl.RecipeError):
        fl.load(path)


def test_a_failed_save_leaves_nothing_behind(recipe, tmp_path):
    (tmp_path / "taken" / "inside").mkdir(parents=True)
    with pytest.raises(OSError, match="cannot write"):
        recipe.save(tmp_path / "taken")
    assert [entry.name for entry in tmp_path.iterdir()] == ["taken"]
