"""How the stream uses an engine, with engines that give known answers."""

import time

import numpy as np
import pytest

import flawline as fl
from flawline.report.record import calls, to_record
from flawline.simulate import Disc, GlassScan, Scratch
from flawline.tiles import CATEGORIES

CLEAN = GlassScan(900, 700, [Disc("speck", 100, 100, 4, 40)]).image()
SCRATCHED = GlassScan(900, 700, [Scratch(330, 330, 80, 0, 2, 40)]).image()
TOLERANT = {"scratch": fl.Limit(max_count=9)}


class Answering:
    batch_size = 3

    def __init__(self, categories=CATEGORIES, delay=0, **probabilities):
        self.answer = np.array([probabilities.get(name, 0) for name in categories], np.float32)
        self.tiles, self.delay = [], delay

    def __call__(self, tiles):
        time.sleep(self.delay)
        self.tiles.extend(tiles)
        return np.tile(self.answer, (len(tiles), 1))


def test_only_tiles_with_defects_are_sent_by_default():
    engine = Answering(few_defects=0.9, long_scratch=0.8, horizontal=0.11, vertical=0.09)
    result = fl.SurfaceInspector(limits=TOLERANT).inspect(SCRATCHED, engine=engine)
    (tile,) = (tile for tile in result.tiles if tile.judged_by == "network")
    assert (tile.row, tile.column, result.verdict) == (1, 1, "pass")
    assert tile.categories == ("few_defects", "long_scratch", "horizontal")
    assert tile.probabilities["vertical"] == pytest.approx(0.09)
    (pixels,) = engine.tiles
    assert pixels.shape == (1, 224, 224) and abs(pixels.mean()) < 0.01
    assert pixels[0, 330 - 224, 70:140].min() > 0.5


def test_answers_keep_their_tiles_when_calls_overlap():
    def engine(tiles):
        time.sleep(0.002 * (tiles[0, 0, 9, 9] > 0))
        return np.repeat(tiles.std(axis=(2, 3)), 11, axis=1)

    recipe, engine.batch_size = fl.SurfaceInspector(classify="all"), 3
    one_at_a_time = recipe.inspect(SCRATCHED, engine=engine)
    engine.concurrent_calls = 5
    assert recipe.inspect(SCRATCHED, engine=engine) == one_at_a_time


def test_flare_is_taken_out_and_a_line_near_the_edge_is_not():
    def seen(**scan):
        engine = Answering(no_defects=1)
        image = GlassScan(224, 448, noise=1, **scan).image()
        fl.SurfaceInspector(classify="all").inspect(image, engine=engine)
        return engine.tiles[1][0]

    half_a_deviation = (1.5**0.5 - 1) / 4
    assert seen(flare=(2.5, 6))[-8:-2].mean() < half_a_deviation / 3
    line = Scratch(112, 436.5, 200, 0, 3, 2)
    assert seen(flaws=[line])[436 - 224, 20:200].mean() > 2 * half_a_deviation


def test_classify_all_sends_every_tile_once():
    engine = Answering(no_defects=1)
    result = fl.SurfaceInspector(classify="all").inspect(CLEAN, engine=engine)
    assert len(engine.tiles) == 20 and {tile.judged_by for tile in result.tiles} == {"network"}
    assert result.verdict == "pass"


def test_the_tiles_of_a_long_scratch_are_sent_while_it_goes_on():
    image, engine = GlassScan(500, 9000, [Scratch(100, 4500, 9999, 90, 2, 30)]).image(), Answering()
    with fl.SurfaceInspector().stream(500, engine=engine) as scan:
        assert not scan.push(image)
        time.sleep(0.2)
        assert len(engine.tiles) > 25
    assert sum(tile.judged_by == "network" for tile in scan.result.tiles) == 41
    assert all(tile[0, 2:-2, 98:102].max(axis=1).min() > 0.5 for tile in engine.tiles)


@pytest.mark.parametrize(
    ("image", "engine"), [(SCRATCHED, Answering(no_defects=1)), (CLEAN, Answering(few_defects=1))]
)
def test_disagreement_never_passes(image, engine):
    result = fl.SurfaceInspector(limits=TOLERANT, classify="all").inspect(image, engine=engine)
    assert result.verdict == "not_inspected" and "review" in result.reason
    assert any(tile.review for tile in result.tiles)


def test_a_users_own_class_sees_every_tile_and_fails_the_part():
    names = ("Good", "haze")
    recipe = fl.SurfaceInspector(network=fl.Network(b"", names))
    assert recipe.inspect(CLEAN, engine=Answering(names, Good=1)).verdict == "pass"
    result = recipe.inspect(CLEAN, engine=Answering(names, Good=0.7, haze=0.3))
    assert result.verdict == "fail" and "haze" in result.reason


@pytest.mark.parametrize("value", [np.nan, 1.5, -1])
def test_an_answer_that_is_no_probability_is_an_error(value):
    with pytest.raises(RuntimeError, match="as a probability"):
        fl.SurfaceInspector().inspect(SCRATCHED, engine=Answering(no_defects=value))


def test_an_engines_failure_reaches_the_caller():
    with pytest.raises(ValueError, match="11 probabilities"):
        fl.SurfaceInspector().inspect(SCRATCHED, engine=Answering(["one"]))
    with pytest.raises(ValueError, match="cannot load the network"):
        fl.SurfaceInspector(network=fl.Network(b"junk", CATEGORIES)).inspect(SCRATCHED)


def test_a_slow_engine_holds_the_stream_back():
    engine, rows = Answering(delay=0.003, no_defects=1), GlassScan(2240, 2240).image()
    with fl.SurfaceInspector(classify="all").stream(2240, engine=engine) as scan:
        for _ in range(6):
            scan.push(rows)
        assert len(engine.tiles) > 600 - 250
    assert len(engine.tiles) == 600


def test_a_copy_can_have_another_network_or_none():
    recipe = fl.SurfaceInspector(3.5, limits=TOLERANT)
    own = recipe.with_network(fl.Network(b"unused", ("good", "chip")))
    assert own.inspect(CLEAN, engine=Answering(("good", "chip"), chip=1)).verdict == "fail"
    plain = own.with_network(None)
    assert (plain.network, plain.limits, plain.pixel_size_um) == (None, recipe.limits, (3.5, 3.5))
    assert plain.inspect(CLEAN).verdict == "pass"


@pytest.mark.parametrize(
    ("names", "good", "failing"),
    [
        (("good_part", "ok", "chip"), ("good_part", "ok"), []),
        (("good_part", "ok", "chip"), ("ok",), ["good_part"]),
        (("normal", "gut", "chip"), ("gut",), ["normal"]),
        (("ok", "dent", "chip"), None, []),
    ],
)
def test_the_user_states_which_classes_are_good(names, good, failing, tmp_path):
    def engine(tiles):
        return np.tile([0.9, 0.05, 0.05], (len(tiles), 1))

    engine.batch_size = 4
    fl.SurfaceInspector(network=fl.Network(b"unused", names, good)).save(tmp_path / "r")
    recipe = fl.load(tmp_path / "r")
    result = recipe.inspect(GlassScan(224, 224).image(), engine=engine)
    assert result.verdict == ("fail" if failing else "pass")
    assert [one["kind"] for one in calls(to_record(result, "a"))] == failing
    assert recipe.network.good == (good or ("ok",))
    with pytest.raises(ValueError, match="'fine' is none of"):
        fl.Network(b"", names, ("fine",))
