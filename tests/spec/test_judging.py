"""Specs on real inspections: in recipes, in every report, and on stored results."""

import csv
import json
import pickle
import shutil
import subprocess
from pathlib import Path

import cv2
import jsonschema
import numpy as np
import pytest
from klarf_reader.klarf import Klarf

import flawline as fl
from commands import record, run
from flawline.simulate import tft_array
from flawline.simulate.flaws import Disc, Scratch
from flawline.simulate.glass import GlassScan

ROOT = Path(__file__).parents[2]
SPEC = """
name = "Window"
grades = ["A", "B", "=C"]
passing = ["A", "B"]

[zones.border]
within_edge_mm = 1

[zones."=view"]
rectangle_mm = { x = 1, y = 1, width = 6, height = 4 }

[[rules]]
name = "dots"
zone = "=view"
kind = ["bubble", "speck"]
over_diameter_mm = 0.08
max_count = { A = 0, B = 1, "=C" = 2 }

[[rules]]
name = "edge"
zone = "border"
max_length_mm = 2
"""
DIGS = [Disc("bubble", 200 + 150 * k, 300, 16, 60) for k in range(3)]
ON_BORDER = Scratch(400, 50, 150, 0, 2, 40)
PARTS = {
    "a": ([ON_BORDER], "pass", "A"),
    "b": (DIGS[:1], "pass", "B"),
    "c": ([ON_BORDER, *DIGS[:2]], "fail", "=C"),
    "none": (DIGS, "fail", None),
    "long": ([Scratch(400, 50, 300, 0, 2, 40)], "fail", None),
    "dark": (None, "not_inspected", None),
}


def image_of(name):
    flaws = PARTS[name][0]
    return np.zeros((600, 800), np.uint8) if flaws is None else GlassScan(800, 600, flaws).image()


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    """A folder whose parts were inspected with the spec, and with the default limits."""
    folder = tmp_path_factory.mktemp("line")
    (folder / "window.toml").write_text(SPEC)
    (folder / "parts").mkdir()
    for name in PARTS:
        cv2.imwrite(str(folder / "parts" / f"{name}.png"), image_of(name))
    fl.SurfaceInspector(10, network=None).save(folder / "recipe")
    inspect = "inspect", folder / "recipe", folder / "parts", "--out"
    assert run(*inspect, folder / "plain") == 2
    assert run(*inspect, folder / "graded", "--spec", folder / "window.toml", "--klarf") == 2
    shutil.rmtree(folder / "parts")
    return folder


def judgement(result):
    marks = [(defect.zone, defect.rejected) for defect in result.defects]
    return result.verdict, result.grade, result.reason, result.violations, marks


@pytest.mark.parametrize("name", PARTS)
def test_a_recipe_keeps_its_spec(line, tmp_path, name):
    spec, plain = fl.Spec.read(line / "window.toml"), fl.load(line / "recipe")
    plain.with_spec(spec).save(tmp_path / "recipe")
    recipe = pickle.loads(pickle.dumps(fl.load(tmp_path / "recipe"))).with_sensitivity(1)
    result = recipe.inspect(image_of(name))
    assert (result.verdict, result.grade) == PARTS[name][1:]
    earlier = plain.inspect(image_of(name))
    before = judgement(earlier)
    assert judgement(spec.judge(earlier)) == judgement(result)
    assert judgement(earlier) == before


@pytest.mark.parametrize("name", PARTS)
def test_c_gives_the_same_grades(c_programs, line, tmp_path, name):
    recipe = fl.load(line / "recipe").with_spec(fl.Spec.read(line / "window.toml"))
    recipe.save(tmp_path / "recipe")
    cv2.imwrite(str(tmp_path / "part.pgm"), image_of(name))
    result = recipe.inspect(image_of(name))
    expected = [f"{PARTS[name][1]}, grade {PARTS[name][2] or 'none'}"]
    for v in result.violations:
        expected.append(f"{v.rule}: {v.measured:g} against {v.limit:g}: {v}")
        expected += [
            f"  {d.kind} at {d.x:.0f}, {d.y:.0f} in zone {d.zone}" + ", rejected" * d.rejected
            for d in v.defects
        ]
    command = c_programs / "grade", tmp_path / "recipe", tmp_path / "part.pgm"
    assert subprocess.run(command, capture_output=True, text=True).stdout.splitlines() == expected


def test_limits_are_rules_too():
    recipe = fl.SurfaceInspector(network=None, limits={"bubble": fl.Limit(max_count=2)})
    result = recipe.inspect(image_of("none"))
    assert (result.reason, result.grade) == (
        "3 bubbles were found, but at most 2 are allowed",
        None,
    )
    (violation,) = result.violations
    assert (violation.rule, violation.measured, violation.limit) == ("bubble.max_count", 3, 2)
    assert violation.defects == result.defects


def test_a_spec_replaces_the_limits_and_an_earlier_spec(line):
    recipe = fl.load(line / "recipe").with_spec(fl.Spec.read(line / "window.toml"))
    assert (recipe.spec_name, recipe.limits) == ("Window", {})
    with pytest.raises(ValueError, match="change the spec"):
        recipe.with_limits({"bubble": fl.Limit(max_count=9)})
    lenient = recipe.with_spec(fl.Spec([{"allow": True}]))
    assert judgement(lenient.inspect(image_of("none")))[:2] == ("pass", None)
    with pytest.raises(TypeError, match=r"Spec\.read"):
        recipe.with_spec("window.toml")


def test_learn_stores_a_spec(line, tmp_path, capsys):
    learn = "learn", "surface", "--no-calibration", "-o", tmp_path / "r"
    assert run(*learn, "--spec", line / "window.toml") == 2
    assert "needs pixel_size_um" in capsys.readouterr().err
    assert run(*learn, "--spec", line / "window.toml", "--pixel-size-um", 10) == 0
    cv2.imwrite(str(tmp_path / "b.png"), image_of("b"))
    assert run("info", tmp_path / "r") == run("inspect", tmp_path / "r", tmp_path / "b.png") == 0
    shown = capsys.readouterr().out
    assert "spec: Window" in shown and shown.endswith("for grade A), grade B\n")


def test_an_array_tells_bright_dots_from_dark_ones():
    recipe = fl.ArrayInspector.learn([tft_array(seed)[0] for seed in range(12)], pixel_size_um=10)
    table = fl.Spec(
        [
            {"shape": "spot", "polarity": "bright", "max_count": 0},
            {"shape": "spot", "polarity": "dark", "max_count": 1},
        ]
    )
    verdicts = []
    for change in (-60, 60):
        light = tft_array(100)[0].astype(np.float32)
        Disc("speck", 150, 120, 7, change).draw(light)
        result = recipe.with_spec(table).inspect(light.clip(0, 255).astype(np.uint8))
        verdicts.append((len(result.defects), result.verdict))
    assert verdicts == [(1, "pass"), (1, "fail")]


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_json_and_csv_show_grades_zones_and_rules(line):
    stored = record(line / "graded" / "c.json")
    jsonschema.validate(stored, record(ROOT / "python/flawline/report/result.schema.json"))
    assert [(v["grade"], v["fails"], v["defects"]) for v in stored["violations"]] == [
        ("B", True, [1, 2]),
        ("A", False, [1, 2]),
    ]
    grades = {Path(row["image"]).stem: row["grade"] for row in table(line / "graded/results.csv")}
    assert grades == {"a": "A", "b": "B", "c": "'=C", "dark": "", "long": "", "none": ""}
    rows = [row for row in table(line / "graded/defects.csv") if row["image"].endswith("c.png")]
    assert [(row["zone"], row["rejected"], row["rules"], row["grade"]) for row in rows] == [
        ("border", "0", "", "'=C"),
        *[("'=view", "1", "dots: max_count", "'=C")] * 2,
    ]


def test_klarf_shows_grades_zones_and_rejected_defects(line):
    file = line / "graded" / "c.klarf"
    assert 'PartGrade "=C";\nZoneLookup 2\n 1 "border"\n 2 "=view";' in file.read_text()
    defects = Klarf.load_from_file(file).wafers[0].defects
    assert [(one.roughbin, one.finebin) for one in defects] == [(0, 1), (1, 2), (1, 2)]


def test_the_overlay_draws_zones_where_the_part_lies(line):
    overlay = cv2.imread(str(line / "graded" / "b.overlay.png"))[-600:, :, ::-1]
    drawn = np.argwhere((overlay == (60, 220, 120)).all(axis=2))
    assert np.abs([drawn.min(axis=0) - (100, 100), drawn.max(axis=0) - (500, 700)]).max() <= 1
    assert len(drawn) >= 2 * (400 + 600)


def test_judge_gives_what_inspecting_with_the_spec_gives(line, tmp_path, capsys):
    before = {file: file.read_bytes() for file in (line / "plain").rglob("*.*") if file.is_file()}
    for _ in range(2):
        assert run("judge", line / "window.toml", line / "plain", "--out", tmp_path) == 2
    assert before == {file: file.read_bytes() for file in before}
    for name in PARTS:
        again, direct = record(tmp_path / f"{name}.json"), record(line / "graded" / f"{name}.json")
        for key in ("verdict", "grade", "reason", "violations", "defects", "evidence"):
            assert again[key] == direct[key]
    assert table(tmp_path / "defects.csv") == table(line / "graded" / "defects.csv")
    assert "data:image" in (tmp_path / "report.html").read_text()
    assert [" ".join(row.split()) for row in capsys.readouterr().out.splitlines()[-11:]] == [
        "Window: 2 of 6 parts pass, a yield of 33.3%",
        "1 16.7% grade A (pass)",
        "1 16.7% grade B (pass)",
        "1 16.7% grade =C (fail)",
        "2 33.3% no grade (fail)",
        "1 16.7% not_inspected",
        "Rules that fail the most parts",
        "2 33.3% dots: max_count (2 break no other rule)",
        "1 16.7% edge: max_length_mm (1 break no other rule)",
        "Rules that lower the grade of the most passing parts",
        "1 16.7% dots: max_count",
    ]


def test_judge_counts_a_part_once_and_exits_as_inspect_does(line, capsys):
    spec = line / "window.toml"
    assert run("judge", spec, line / "plain/a.json", line / "graded/a.json") == 0
    assert "1 of 1 parts pass" in capsys.readouterr().out
    assert run("judge", spec, line / "plain/a.json", line / "plain/c.json") == 1


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("max_width_um = 2", "finer than the recipe can see"),
        ('label = "pit"\nmax_count = 0', "needs a taught label"),
    ],
)
def test_judge_refuses_what_the_evidence_cannot_answer(line, tmp_path, capsys, rule, message):
    (tmp_path / "spec.toml").write_text(f"[[rules]]\n{rule}")
    assert run("judge", tmp_path / "spec.toml", line / "plain", "--out", tmp_path / "out") == 2
    shown = capsys.readouterr()
    assert "a.json cannot be judged by this spec" in shown.err and message in shown.err
    assert not shown.out and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "damaged",
    [lambda whole: whole[:-9], lambda whole: whole[:5], lambda _: b"", lambda _: bytes(999)],
)
def test_a_lot_does_not_pass_without_its_damaged_result(line, tmp_path, capsys, damaged):
    shutil.copy(line / "plain/a.json", tmp_path)
    (tmp_path / "camera.json").write_text('{"gain": 1}\n{"gain": 2}')
    assert run("judge", line / "window.toml", tmp_path) == 0
    (tmp_path / "c.json").write_bytes(damaged((line / "plain/c.json").read_bytes()))
    assert run("judge", line / "window.toml", tmp_path) == 2
    assert "c.json is a damaged result" in capsys.readouterr().err


def test_judge_reads_a_result_that_an_editor_saved_again(line, tmp_path):
    shutil.copy(line / "plain/a.json", tmp_path)
    text = json.dumps(record(line / "plain/c.json"), indent=4)
    (tmp_path / "c.json").write_text(text, encoding="utf-8-sig")
    assert run("judge", line / "window.toml", tmp_path) == 1


def test_judge_names_a_source_that_holds_no_results(line, tmp_path, capsys):
    assert run("judge", line / "window.toml", line / "plain/a.json", tmp_path) == 2
    assert f"no results in {tmp_path}" in capsys.readouterr().err


def test_judge_never_writes_over_an_inspections_results(line, capsys):
    assert run("judge", line / "window.toml", line / "plain", "--out", line / "plain") == 2
    assert "choose another --out" in capsys.readouterr().err
    assert record(line / "plain" / "b.json")["verdict"] == "fail"


BROKEN = "1 scratch defect is over the limit max_count = 0"


@pytest.mark.parametrize(
    ("changes", "most", "verdict"),
    [
        ({}, 1, "fail"),  # on a class of the network's
        ({"tiles": [], "reason": BROKEN}, 1, "pass"),
        ({"tiles": [], "reason": BROKEN}, 0, "fail"),
        ({"tiles": [], "reason": f"{BROKEN}; the lamp is dim"}, 1, "not_inspected"),
        ({"tiles": [], "reason": BROKEN, "coverage": 0.5}, 1, "not_inspected"),
    ],
)
def test_judge_takes_results_of_the_first_release(tmp_path, changes, most, verdict):
    stored = record(ROOT / "tests/stored/format1/results/surface.json") | changes
    (tmp_path / "old.json").write_text(json.dumps(stored))
    rules = f'[[rules]]\nallow = true\n[[rules]]\nshape = "line"\nmax_count = {most}'
    (tmp_path / "spec.toml").write_text(rules)
    run("judge", tmp_path / "spec.toml", tmp_path / "old.json", "--out", tmp_path / "out")
    assert record(tmp_path / "out" / "old.json")["verdict"] == verdict


def test_a_zone_that_was_not_inspected_does_not_pass():
    image = GlassScan(800, 4000, level=150).image()
    image[1024:1536] = 150  # no noise, so no picture
    recipe = fl.SurfaceInspector(network=None, min_coverage=0.5)
    for y, verdict in (1100, "not_inspected"), (3000, "pass"):
        zones = {"window": {"circle_px": {"x": 400, "y": y + 100, "diameter": 100}}}
        spec = fl.Spec(
            [{"allow": True}, {"zone": "window", "kind": "bubble", "max_count": 0}], zones=zones
        )
        result = recipe.with_spec(spec).inspect(image)
        assert result.verdict == spec.judge(recipe.inspect(image)).verdict == verdict, result.reason


EDGE_SPEC = fl.Spec(
    [{"allow": True}, {"zone": "border", "over_length_px": 8, "max_count": 0}],
    zones={"border": {"within_edge_px": 60}},
)


@pytest.mark.parametrize(("inwards", "verdict"), [(45, "fail"), (95, "pass")])
def test_the_border_of_a_ribbon_follows_its_edge_and_not_the_images(inwards, verdict):
    """Its edge runs down column 200, and no recipe has learned it."""
    glass = GlassScan(800, 600, [Disc("bubble", 200 + inwards, 300, 16, 60)], seed=1).image()
    ground = GlassScan(800, 600, [], seed=2, level=4, noise=1).image()
    depth = np.arange(800) - 200
    image = (np.where(depth > 0, glass, ground) + 140 * np.exp(-(depth**2) / 8)).astype(np.uint8)
    recipe = fl.SurfaceInspector(network=None)
    result = recipe.inspect(image)
    (bubble,) = (defect for defect in result.defects if defect.kind == "bubble")
    assert bubble.edge_distance_px == pytest.approx(inwards - 8, abs=8)
    assert EDGE_SPEC.judge(result).verdict == verdict
    assert recipe.with_spec(EDGE_SPEC).inspect(image).verdict == verdict
