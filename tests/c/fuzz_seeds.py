"""Writes small recipes of today's format for the fuzzer to start from.

Each holds an image that suits it, so that a finding is one file that shows the fault by itself.
Usage: python tests/c/fuzz_seeds.py FOLDER
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from cases import shaped, tinted

import flawline as fl
from flawline import _core, simulate
from flawline.fields import nested

SPEC = """
grades = ["A", "B"]
passing = ["A"]

[zones]
rim = { within_edge_px = 20 }
window = { circle_px = { x = 120, y = 100, diameter = 150 }, except = ["rim"] }
view = { rectangle_px = { x = 9, y = 9, width = 200, height = 170, corner_radius = 30 } }
wedge = { polygon_px = [[0, 0], [250, 20], [90, 190]], beyond_edge_px = 5 }
logo = { mask = "logo.png" }

[[rules]]
zone = "window"
over_diameter_px = 2
max_count = { A = 0, B = 9 }
min_spacing_px = 40
max_in_cluster = 1
cluster_diameter_px = 90

[[rules]]
zone = "wedge"
polarity = "bright"
max_contrast = 20
max_per_cm2 = 2

[[rules]]
zone = "logo"
shape = "line"
max_total_length_mm = 0.1

[[rules]]
zone = "view"
iso_10110_7 = "5/2x0.1; L1x0.02; E0.1"

[[rules]]
scratch_dig = "20-10"
aperture_mm = 30
um_per_scratch_number = 1
"""
WIDTH, HEIGHT = 256, 200


def panel(seed, *defects):
    return simulate.tft_array(seed, defects, size=(WIDTH, HEIGHT), pitch=(24, 32))[0]


def glass(seed, height=HEIGHT, **flaws):
    return simulate.glass_scan(WIDTH, height, seed, **flaws).image()


def made_up_classes(channels, residual):
    """The fields of a taught recipe. The fuzzer stands in for its backbone."""
    rows, features, views = 4, 5, 3 * channels  # two classes and two harmless ones
    size = views * features + 2 + 2 * views  # with the traits
    weights = np.random.default_rng(0).normal(0, 0.1, (rows, size)).astype(np.float32)
    fields = {"channels": channels, "bits": 8, "residual": residual, "grey_step": 1, "specks": 1}
    fields |= {"classes": "pit\nmark", "features": features, "reach": 1.2, "aligned": not residual}
    calls = {"looks": np.full((2, views * features), 99, np.uint8), "weights": np.ones(2)}
    calls |= {"shared": np.zeros(views * features), "contrasts": np.full(2, 1e4)}
    calls |= {"sides": np.full(2, 1e4), "scores": np.array([0, 1e4]), "least_share": 0.1}
    fields |= nested("false_calls", calls | {"full_vote_likeness": 0, "vote_falloff": 0.5})
    fields["recognised_gain"] = 2
    fields |= {"dismiss_from": 0.9, "recover_from": 0.3, "largest": np.full((rows, 3), 1e4)}
    fields |= {"mean": weights[0], "scale": weights[1], "centres": weights}
    for name, own in (("screening", weights), ("naming", weights[:2])):
        fields |= nested(name, {"weights": own, "biases": own[:, 0]})
    return nested("taught", fields | {"radii": np.float32([9] * rows)})


def seeds(folder):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[20:90, 30:101] = 255
    cv2.imwrite(str(folder / "logo.png"), mask)
    (folder / "spec.toml").write_text(SPEC)
    spec, flaws = fl.Spec.read(folder / "spec.toml"), {"scratches": 2, "bubbles": 3}

    plain = fl.SurfaceInspector(10, network=None)
    yield "spec", plain.with_spec(spec), glass(1, **flaws)
    yield "mask", plain.with_ignore(mask), glass(1, **flaws)
    colour = fl.SurfaceInspector.learn(tinted(glass(0, 1024)), network=None)
    yield "lightings", colour.with_ignore(mask[50]), tinted(glass(1, 600, **flaws))
    part = fl.SurfaceInspector.learn([shaped(k) for k in range(3)], None, 10, network=None)
    yield "part", part.with_spec(spec), shaped(3, chipped=True, **flaws)

    good, flawed = [panel(k) for k in range(8)], panel(9)
    flawed[88:96, 110:118], flawed[150, 20:200] = 10, 250
    for method in ("local", "paper"):
        grey = fl.ArrayInspector.learn(good, pixel_size_um=10, method=method)
        yield method, grey.with_spec(spec).with_ignore(mask), flawed
        colour = fl.ArrayInspector.learn([tinted(one) for one in good], method=method)
        yield f"{method}-colour", colour, tinted(flawed)


if __name__ == "__main__":
    (out := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for name, recipe, image in seeds(out):
        assert recipe.inspect(image).defects, f"{name} would reach none of the later stages"
        fields = recipe._fields | {"fuzz/image": np.atleast_3d(image)}
        _core.save_recipe(fields, out / f"seed-{name}.flawline")
        if name in ("spec", "lightings", "local"):
            fields |= made_up_classes(fields["fuzz/image"].shape[2], residual=int(name == "local"))
            _core.Inspector(fields)  # raises if the core would refuse them
            _core.save_recipe(fields, out / f"seed-{name}-taught.flawline")
