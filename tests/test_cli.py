import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

import flawline as fl
from commands import record, run
from flawline.simulate import TFT_DEFECTS, tft_array


def test_demo_tells_good_from_defective(demo):
    assert record(demo / "array-good.json")["verdict"] == "pass"
    assert record(demo / "array-defective.json")["defects"]
    assert fl.read_image(demo / "array-defective.overlay.png").shape[1] == 768


def test_exit_codes(demo, tmp_path):
    cv2.imwrite(str(tmp_path / "black.png"), np.zeros((576, 768), np.uint8))
    recipe, good, bad = (
        demo / "array.flawline",
        demo / "array-good.png",
        demo / "array-defective.png",
    )
    assert run("inspect", recipe, good) == 0
    assert run("inspect", recipe, good, bad) == 1
    assert run("inspect", recipe, bad, tmp_path / "black.png") == 2
    assert run("inspect", good, good) == 2


def test_learn_and_info(demo, tmp_path, capsys):
    recipe = tmp_path / "r.flawline"
    options = ["--pixel-size-um", "0.87", "--limit", "pattern.max_count=2"]
    assert run("learn", "array", demo / "array-good.png", "-o", recipe, *options) == 0
    assert run("info", recipe) == 0
    shown = capsys.readouterr().out
    assert "pattern.max_count=2" in shown and "0.87 x 0.87" in shown and "extrapolated" in shown


@pytest.mark.parametrize(
    ("setting", "code", "expected"),
    [
        ({"FLAWLINE_SIMD": "baseline", "FLAWLINE_THREADS": "3"}, 0, "SIMD: baseline"),
        ({"FLAWLINE_THREADS": "3"}, 0, "threads: 3"),
        ({"FLAWLINE_SIMD": "mmx"}, 2, "FLAWLINE_SIMD is 'mmx'"),
    ],
)
def test_environment_settings(setting, code, expected):
    command = [sys.executable, "-m", "flawline", "info"]
    done = subprocess.run(command, env=os.environ | setting, capture_output=True, text=True)
    assert done.returncode == code and expected in done.stdout + done.stderr


def test_inspecting_imports_no_heavy_library(demo):
    script = (
        "import sys, numpy, flawline\n"
        "flawline.load(sys.argv[1]).inspect(numpy.zeros((300, 300), 'uint8'))\n"
        "print(sorted({'sklearn', 'scipy', 'cv2'} & set(sys.modules)))"
    )
    shown = subprocess.check_output([sys.executable, "-c", script, demo / "array.flawline"])
    assert shown.strip() == b"[]"


def test_surface_recipes(demo, tmp_path):
    recipe, good, bad = (
        tmp_path / "r.flawline",
        demo / "surface-good.png",
        demo / "surface-defective.png",
    )
    assert run("learn", "surface", good, "-o", recipe, "--speck-px=7", "--pixel-size-um=3.5x7") == 0
    assert run("inspect", recipe, good) == 0
    assert run("inspect", recipe, bad, "--out", tmp_path) == 1
    found = record(tmp_path / "surface-defective.json")
    assert {"scratch", "bubble", "stain"} <= {defect["kind"] for defect in found["defects"]}
    assert any(tile["judged_by"] == "network" for tile in found["tiles"])


def test_settings_alone_need_no_images(demo, tmp_path, capsys):
    learn, image = ["learn", "surface", "-o", tmp_path / "r"], demo / "surface-good.png"
    assert run(*learn, "--no-calibration", "--pixel-size-um=2") == 0
    assert fl.load(tmp_path / "r").pixel_size_um == (2, 2)
    for words, code, message in (
        ([image, "--no-calibration"], 0, "nothing from the images"),
        (["--no-calibration", "--dark", image], 2, "--dark"),
        (["--no-calibration", "--network=none", "--category-threshold=0.5"], 2, "needs a network"),
        ([], 2, "name the clean scans"),
    ):
        assert run(*learn, *words) == code and message in capsys.readouterr().err


def test_boxes_serve_to_evaluate_and_to_ignore(demo, tmp_path):
    lines = ["image,class,x0,y0,x1,y1"]
    for planted in tft_array(104, TFT_DEFECTS)[1]:
        x0, y0, x1, y1 = planted.box
        lines.append(f"array-defective.png,{planted.kind},{x0 - 5},{y0 - 5},{x1 + 5},{y1 + 5}")
    boxes, recipe = tmp_path / "boxes.csv", demo / "array.flawline"
    boxes.write_text("\n".join(lines))
    parts = demo / "array-good.png", demo / "array-defective.png"
    assert run("inspect", recipe, *parts, "--ignore", boxes) == 0
    assert run("evaluate", recipe, "--images", *parts, "--boxes", boxes, "--out", tmp_path) == 0
    figures = record(tmp_path / "evaluation.json")
    assert (
        figures["categories"]["defective part"]["accuracy"]
        == figures["recall of 1 open boxes"]
        == 1
    )
    assert fl.read_image(tmp_path / "evaluation.png").std() > 0


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_outline_says_whether_there_is_a_part(demo, tmp_path, capsys, answer):
    words = demo / "surface-good.png", "-o", tmp_path / "r", "--outline", answer
    assert run("learn", "surface", *words) == 0
    assert ("learned a part" in capsys.readouterr().out) == (answer == "yes")


def test_a_frame_that_passes_twice_under_two_names_is_pointed_out(demo, tmp_path, capsys):
    (tmp_path / "next.png").write_bytes((demo / "array-good.png").read_bytes())
    words = "inspect", "--out", tmp_path / "out", demo / "array.flawline", demo / "array-good.png"
    assert run(*words) == 0 and "copy" not in capsys.readouterr().err
    assert run(*words, tmp_path / "next.png") == 0
    assert "next.png is an exact copy of " in capsys.readouterr().err
