"""Writes recipes, images and Python's answers for the tests of the C library.

Usage: python tests/c/cases.py FOLDER
"""

import sys
from pathlib import Path

import cv2
import numpy as np

import flawline as fl
from flawline.simulate import TFT_DEFECTS, glass_scan, random_part, random_pose, tft_array

SENSITIVITY, HEALTH_ROWS = 1.3, 100  # as in pipeline_test.cpp


def as_text(lines):
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


def judgement(result):
    """The labels and violations, as the C++ and C# examples print them."""
    labelled = [(k, d) for k, d in enumerate(result.defects) if d.label is not None]
    lines = [["label", k, d.label, f"{d.confidence:.17g}", int(d.rejected)] for k, d in labelled]
    indices = {id(d): k for k, d in enumerate(result.defects)}
    for v in result.violations:
        lines.append(["violation", f"{v.message}:", *(indices[id(d)] for d in v.defects)])
    return lines


def printed(result, with_tiles=True, with_judgement=False):
    """As the examples print it."""
    lines = [
        [d.kind, *d.box, *(f"{v:.17g}" for v in (d.score, d.length_px, d.width_px, d.angle_deg))]
        for d in result.defects
    ]
    seen = [tile for tile in result.tiles if with_tiles and tile.judged_by == "network"]
    lines += [["tile", *tile.box[:2], name] for tile in seen for name in tile.categories]
    lines += judgement(result) if with_judgement else []
    lines += [["grade", result.grade]] if result.grade else []
    return as_text([*lines, [result.verdict, result.reason]])


def checksum(values):
    """It changes with their order too."""
    if values is None:
        return None
    return int(values.ravel() @ (np.arange(values.size, dtype=np.int64) % 251 + 1))


def details(result):
    """What the examples do not print, in the order of pipeline_test.cpp."""
    lines = [[result.reason, result.coverage, checksum(result.status_map())]]
    for d in result.defects:
        lines.append([d.shape, d.score, int(d.rejected), *(d.cell or [None]), d.zone, *d.crop_box])
        lines.append([d.depth_px, d.edge_distance_px])
        lines.append([*np.atleast_3d(d.crop).shape, checksum(d.crop), checksum(d.expected_crop)])
    indices = {id(d): k for k, d in enumerate(result.defects)}
    for v in result.violations:
        lines.append([v.rule, v.measured, v.limit, v.unit, v.grade, v.zone, int(v.fails)])
        lines.append([indices[id(d)] for d in v.defects])
    return as_text(lines)


def healths(recipe, image, step):
    """After each push of `step` rows."""
    scan = recipe.stream(image.shape[1])
    for top in range(0, len(image), step):
        scan.push(image[top : top + step])
        yield scan.health()


def tinted(grey):
    return (grey[..., None] * [1, 0.8, 0.5]).astype(grey.dtype)


def shaped(seed, chipped=False, **flaws):
    """One part, at another pose for each seed."""
    part, rng = random_part(np.random.default_rng(0), 300, 360), np.random.default_rng(seed)
    pose, outline = random_pose(rng, part, 384, 448), part.chipped(rng, 12, 30) if chipped else part
    return glass_scan(384, 448, seed, outline=outline, pose=pose, **flaws).image()


def pipeline_cases(array, glass, deep):
    """Channels, masks, specs, outlines and failed lamps, for these recipes."""
    colour, flawed = tinted(tft_array(104)[0]), tft_array(104, TFT_DEFECTS)[0]
    colour[:, :450, 2] = tinted(flawed)[:, :450, 2]
    colour[:, 450:, 0] = flawed[:, 450:]
    lightings = [
        glass_scan(500, 1100, k, bits=16, scratches=k, bubbles=1).image() for k in range(3)
    ]
    scan = glass_scan(900, 1100, 3, scratches=1, bubbles=3).image()
    mask = np.zeros(scan.shape, bool)
    mask[200:700, 101:555] = True
    spec = fl.Spec(
        [{"zone": "all", "kind": "bubble", "max_count": {"A": 0, "B": 9}}, {"allow": True}],
        zones={"all": {"within_edge_mm": 9}},
        grades=["A", "B"],
        passing=["A", "B"],
    )
    dimmed = glass_scan(701, 3000, 4, bits=16).image()
    dimmed[1500:] = 0
    long = np.pad(tft_array(105, TFT_DEFECTS, size=(768, 1200))[0], [(0, 3600), (0, 0)])
    part = fl.SurfaceInspector.learn([shaped(k) for k in range(3)], network=None)
    return {
        "part": (part, shaped(3, chipped=True, bubbles=2)),
        "colour": (fl.ArrayInspector.learn([tinted(tft_array(k)[0]) for k in range(6)]), colour),
        "lightings": (glass, np.dstack(lightings)),
        "masked": (glass.with_ignore(mask), scan),
        "margin": (array.with_ignore(np.arange(768) > 500), flawed),
        "graded": (glass.with_spec(spec), scan),
        "dimmed": (deep, dimmed),
        "long": (array, long),
    }


def write_cases(folder):
    """Each NAME has NAME.flawline, NAME.pgm or NAME.ppm, and answers in NAME.txt.

    An inspector has more answers under other suffixes. A detector's samples are the rows.
    """
    good = [tft_array(seed)[0] for seed in range(12)]
    local, paper = (fl.ArrayInspector.learn(good, method=m) for m in ("local", "paper"))
    glass = {"scratches": 4, "bubbles": 3, "stains": 1}
    deep = fl.SurfaceInspector.learn(glass_scan(701, 1024, bits=16).image(), network=None)
    cases = {
        "array": (local, tft_array(104, TFT_DEFECTS)[0]),
        "good": (local, tft_array(100)[0]),
        "black": (local, np.zeros((300, 400), np.uint8)),
        "paper": (paper, tft_array(104, TFT_DEFECTS)[0]),
        "surface": (fl.SurfaceInspector(3.5, network=None), glass_scan(900, 2500, **glass).image()),
        "deep": (deep, glass_scan(701, 1500, 1, bits=16, **glass).image()),
        "network": (fl.SurfaceInspector(), glass_scan(900, 1100, 2, **glass).image()),
    }
    cases |= pipeline_cases(local, cases["surface"][0], deep)
    rows = np.random.default_rng(0).normal(128, 20, (500, 21)).clip(0, 255).astype(np.uint8)
    rows[480:, :7] //= 3
    cases |= {
        kind.__name__.lower(): (kind().fit(rows[:400]), rows[400:]) for kind in (fl.SVDD, fl.QKSVDD)
    }
    # Learned from floats of unlike spread, so that its recipe holds feature scales.
    unlike = rows // np.uint8([1, 8, 1] * 7)
    cases["scaled"] = fl.QKSVDD().fit(unlike[:400].astype(float)), unlike[400:]
    assert cases["scaled"][0].feature_scales_.max() > 2
    for name, (recipe, image) in cases.items():
        recipe.save(folder / f"{name}.flawline")
        if image.ndim == 3:
            cv2.imwrite(str(folder / f"{name}.ppm"), image[..., ::-1])
        else:
            cv2.imwrite(str(folder / f"{name}.pgm"), image)
        if isinstance(recipe, fl.SVDD):
            answers = {"txt": "".join(f"{v:.17g}\n" for v in recipe.decision_function(image))}
        else:
            answers = {
                "txt": printed(result := recipe.inspect(image)),
                "details": details(result),
                "keener": details(recipe.with_sensitivity(SENSITIVITY).inspect(image)),
                "health": as_text(healths(recipe, image, HEALTH_ROWS)),
            }
        for suffix, answer in answers.items():
            (folder / f"{name}.{suffix}").write_text(answer, encoding="utf-8")
    cases["surface"][0].save(folder / "é面.flawline")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    write_cases(Path(sys.argv[1]))
