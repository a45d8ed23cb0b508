"""Learning a part's shape, and following it through a stream."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import flawline as fl
from flawline.simulate import (
    Chip,
    Circle,
    Disc,
    GlassScan,
    Part,
    Pose,
    Rectangle,
    Scratch,
    cover_glass,
)
from shaped_scans import rejected

COVER = cover_glass(400, 700)
CHIPPED = replace(COVER, chips=[Chip(200, 100, (-1, 0), 12, 40)])
TURNED = Pose(330, 470, 4)


def scan(part=COVER, pose=None, flaws=(), seed=9, size=(640, 900), **camera):
    return GlassScan(*size, flaws, seed, outline=part, pose=pose, **camera).image()


def learn(images, **settings):
    return fl.SurfaceInspector.learn(images, **{"network": None} | settings)


def kinds(result):
    return [defect.kind for defect in rejected(result)]


@pytest.fixture(scope="module")
def recipe():
    return learn([scan(seed=1), scan(pose=Pose(300, 440, -3), seed=2)], pixel_size_um=10)


def test_a_chip_has_its_sizes_and_a_picture(recipe, tmp_path):
    recipe.save(tmp_path / "cover.flawline")
    (chip,) = rejected(fl.load(tmp_path / "cover.flawline").inspect(scan(CHIPPED, TURNED)))
    assert chip.depth_um == pytest.approx(120, abs=20) and chip.crop.size
    assert chip.length_um == pytest.approx(400, rel=0.15) and chip.edge_distance_px == 0


def test_zones_and_edge_distances_move_with_the_part(recipe, tmp_path):
    (tmp_path / "spec.toml").write_text(
        "[zones.corner]\nrectangle_px = {x = 20, y = 240, width = 20, height = 20}\n"
        '[[rules]]\nkind = "bubble"\nmax_count = 0\n'
    )
    bubble = Disc("bubble", *TURNED.to_scan(-170, -100), 10, 40)
    zoned = recipe.with_spec(fl.Spec.read(tmp_path / "spec.toml"))
    (found,) = zoned.inspect(scan(pose=TURNED, flaws=[bubble])).defects
    assert found.zone == "corner" and found.edge_distance_px == pytest.approx(25, abs=2)


def test_the_network_takes_no_edge_or_print_for_a_defect(recipe):
    result = recipe.with_network("shipped", "all").inspect(scan(pose=TURNED))
    assert result.verdict == "pass"
    assert all(tile.probabilities["no_defects"] > 0.5 for tile in result.tiles)


@pytest.mark.parametrize(
    ("part", "reason"),
    [
        (replace(COVER, holes=COVER.holes[1:]), "chip"),
        (replace(COVER, prints=[]), "allowed"),
        (cover_glass(392, 686), "2% smaller"),
    ],
)
def test_a_part_that_is_nearly_right_fails(recipe, part, reason):
    result = recipe.inspect(scan(part))
    assert result.verdict == "fail" and reason in result.reason


def test_a_dim_lamp_is_no_missing_glass_and_hides_none(recipe):
    dim = replace(COVER, ground=2, glow=70, prints=[(COVER.prints[0][0], 45)])
    assert recipe.inspect(scan(dim, level=18)).verdict == "not_inspected"
    assert kinds(recipe.inspect(scan(replace(dim, chips=CHIPPED.chips), level=18))) == ["chip"]


def test_a_long_part_streams_as_it_is_inspected_whole(threads):
    strip = Part([Rectangle(0, 0, 200, 4200, 30)], [Circle(20, 1900, 25)])
    recipe = learn(scan(strip, size=(640, 4400)))
    pose = Pose(310, 5000, -4)
    flawed = replace(strip, chips=[Chip(100, y, (-1, 0), 10, 30) for y in (-1800, 2000)])
    image = scan(flawed, pose, [Scratch(*pose.to_scan(0, 0), 90, 30, 2, 30)], size=(640, 7300))
    whole = recipe.inspect(image)
    assert sorted(kinds(whole)) == ["chip", "chip", "scratch"]
    for rows, count in ((37, 1), (1000, 3)):
        threads(count)
        with recipe.stream(640) as stream:
            early = [d for top in range(0, 7300, rows) for d in stream.push(image[top:][:rows])]
        assert stream.result == whole and early[0].kind == "chip"
        np.testing.assert_array_equal(stream.result.status_map(), whole.status_map())


def test_a_second_lens_far_behind_the_first_settles_the_turn():
    lenses = Part([Circle(0, y, 120) for y in (-1400, 1400)])
    recipe = learn(scan(lenses, size=(640, 3200)))
    assert recipe.inspect(scan(lenses, Pose(320, 1600, 5), size=(640, 3200))).verdict == "pass"


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's memory figures")
def test_memory_does_not_grow_with_the_ground(recipe, tmp_path):
    recipe.save(tmp_path / "cover.flawline")
    script = """
import sys, flawline as fl
from flawline.simulate import GlassScan
with fl.load(sys.argv[1]).stream(640) as scan:
    for turn in range(30):
        scan.push(GlassScan(640, 4096, seed=turn, level=5).image())
        if turn in (5, 29):
            print(open("/proc/self/statm").read().split()[1])
"""
    shown = subprocess.check_output([sys.executable, "-c", script, tmp_path / "cover.flawline"])
    early, late = map(int, shown.split())
    assert late - early < 500  # pages


def test_two_lightings_in_16_bits():
    def both(part, seed, flaws=(), pose=None):
        backlit = replace(part, ground=225, glow=-60, prints=[])
        dark_field = scan(part, pose, seed=seed, bits=16)
        return np.dstack([dark_field, scan(backlit, pose, flaws, seed + 50, level=190, bits=16)])

    recipe = learn([both(COVER, 1), both(COVER, 2)])
    assert recipe.inspect(both(COVER, 3, pose=TURNED)).verdict == "pass"
    scratch = Scratch(*TURNED.to_scan(-190, 0), 80, 94, 2, -30)
    assert sorted(kinds(recipe.inspect(both(CHIPPED, 3, [scratch], TURNED)))) == ["chip", "scratch"]


def test_a_large_scan_is_learned_at_a_lower_resolution(monkeypatch):
    monkeypatch.setattr("flawline.surface.sightings._MOST_SAMPLES", 2e5)
    recipe = learn([scan(seed=1), scan(seed=2)])
    assert recipe.inspect(scan(pose=TURNED)).verdict == "pass"
    assert kinds(recipe.inspect(scan(CHIPPED, TURNED))) == ["chip"]


@pytest.mark.parametrize(("contrast", "blur"), [(25, 0.3), (90, 8), (-15, 8)])
def test_a_stain_on_a_sheet_is_no_part(contrast, blur):
    stained = scan(None, flaws=[Disc("stain", 300, 400, 300, contrast, blur_px=blur)])
    assert "not clean" in learn(stained).notes[0]


def test_the_user_may_say_whether_there_is_a_part():
    small = Part([Circle(0, 0, 45)])
    assert learn(scan(small), outline=True).inspect(scan(small, TURNED, seed=1)).verdict == "pass"
    assert not any("learned a part" in note for note in learn(scan(), outline=False).notes)
    with pytest.raises(ValueError, match="no part was found"):
        learn(scan(None), outline=True)


def test_a_ribbon_is_endless_and_inspected_to_its_edges():
    ribbon = Part([Rectangle(0, 0, 500, 1e6)])
    recipe = learn(scan(ribbon))
    assert recipe.inspect(scan(ribbon, size=(640, 3001))).verdict == "pass"
    along = Scratch(82, 1500, 3000, 90, 2, 30)
    assert kinds(recipe.inspect(scan(ribbon, flaws=[along], size=(640, 3001)))) == ["scratch"]
    notched = replace(ribbon, chips=[Chip(250, 0, (-1, 0), 10, 30)])
    assert "ragged" in recipe.inspect(scan(notched)).reason


def test_a_recipe_of_format_1_passes_its_notched_parts_but_no_shard():
    notched = Part(COVER.pieces, [Circle(200, 0, 40)])
    learned = learn(scan(notched), outline=False)
    old = learned._from_fields({k: v for k, v in learned._fields.items() if "notch" not in k})
    assert old.inspect(scan(notched, TURNED, seed=1)).verdict == "pass"
    broken = replace(notched, holes=[*notched.holes, Circle(0, 350, 180)])
    assert old.inspect(scan(broken)).verdict == "fail"


def test_a_damaged_part_is_refused(recipe):
    for name, value in (("squares", np.full((2, 2), 1e6)), ("edges", np.zeros((0, 4)))):
        with pytest.raises(fl.RecipeError):
            recipe._from_fields(recipe._fields | {f"part/{name}": value})
