"""Stores recipes and a result in today's formats, with their inputs and answers.

Run it once for each new format version. What earlier runs stored is never changed.
Usage: python tests/stored/write.py NEW_FOLDER
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from onnx import numpy_helper, parser

import flawline as fl
from flawline.simulate import glass_scan

# Its class "bright" is likelier the brighter a tile's brightest pixel is.
GRAPH = """<ir_version: 8, opset_import: ["" : 17]>
tiny (float[N, 1, 224, 224] tiles) => (float[N, 2] probabilities) {
    peak = GlobalMaxPool(tiles)
    flat = Flatten(peak)
    logits = Gemm(flat, weight, bias)
    probabilities = Sigmoid(logits)
}"""


def answers(recipe, image):
    if isinstance(recipe, fl.SVDD):
        return {"scores": recipe.decision_function(image).tolist()}
    result = recipe.inspect(image)
    probabilities = [p for tile in result.tiles for p in tile.probabilities.values()]
    defects = sorted(result.defects, key=lambda d: d.box)
    return {
        "verdict": result.verdict,
        "defects": [[d.kind, *d.box] for d in defects],
        "scores": [value for d in defects for value in (d.score, d.length_um)] + probabilities,
    }


def panel(seed):
    y, x = np.indices((200, 240))
    lines = 60 + 120 * ((x + seed) % 24 > 4) * (y % 20 > 3)
    return (lines + np.random.default_rng(seed).normal(0, 2, x.shape)).astype(np.uint8)


def cases():
    good, marked = [panel(seed) for seed in range(12)], panel(20)
    marked[88:96, 110:118] = 20
    for method in ("local", "paper"):
        yield method, fl.ArrayInspector.learn(good, pixel_size_um=2, method=method), marked

    model = parser.parse_model(GRAPH)
    for name, values in {"weight": [[-4, 4]], "bias": [4, -4]}.items():
        model.graph.initializer.append(numpy_helper.from_array(np.float32(values), name))
    surface = fl.SurfaceInspector.learn(
        glass_scan(256, 1024).image(),
        pixel_size_um=(3.5, 7),
        network=fl.Network(model.SerializeToString(), ("good", "bright")),
        limits={"bubble": fl.Limit(max_count=2)},
    )
    yield "surface", surface, glass_scan(256, 300, 1, scratches=1, bubbles=1).image()

    rows = np.random.default_rng(0).normal(128, 20, (220, 12)).astype(np.uint8)
    rows[210:, :4] //= 3
    yield "svdd", fl.SVDD().fit(rows[:200]), rows[200:]
    yield "qksvdd", fl.QKSVDD().fit(rows[:200].astype(float)), rows[200:]


if __name__ == "__main__":
    import contextlib

    from flawline.cli import main

    (folder := Path(sys.argv[1])).mkdir()
    with contextlib.chdir(folder):
        expected = {}
        for name, recipe, image in cases():
            recipe.save(f"{name}.flawline")
            cv2.imwrite(f"{name}.png", image)
            expected[name] = answers(recipe, image)
        Path("expected.json").write_text(json.dumps(expected) + "\n")
        main(["inspect", "surface.flawline", "surface.png", "--out", "results"])
        record = json.loads(Path("results/surface.json").read_text())
        Path("results/surface.json").write_text(json.dumps(record | {"path": "/line/surface.png"}))
        for name in ("results.csv", "defects.csv", "report.html", ".flawline/lock"):
            Path("results", name).unlink(missing_ok=True)
