"""flawline evaluate"""

import json
from argparse import Namespace
from pathlib import Path

from ..evaluation.network import evaluate_network
from ..evaluation.recipes import evaluate_recipe
from ..evaluation.scores import Evaluation
from ..io.atomic import write_atomically
from ..io.boxes import read_boxes
from ..io.paths import find_images
from ..loading import load_inspector
from ..surface.inspector import SurfaceInspector
from . import EXIT_PASS
from .samples import load_samples

# Keeps simulated test patches apart from those that `train` makes from the same seed.
_UNSEEN = 1 << 32


def _evaluate(arguments: Namespace) -> Evaluation:
    path: Path = arguments.recipe
    is_network = path.suffix.lower() == ".onnx"
    recipe = SurfaceInspector(network=path) if is_network else load_inspector(path)
    if arguments.images:
        paths = find_images(arguments.images)
        boxes = read_boxes(arguments.boxes, paths) if arguments.boxes else [[] for _ in paths]
        return evaluate_recipe(recipe, zip(paths, boxes, strict=True))
    if not isinstance(recipe, SurfaceInspector) or recipe.network is None:
        raise ValueError(f"{path} holds no network: evaluate it with --images and --boxes")
    samples = load_samples(arguments, recipe, _UNSEEN + arguments.seed)
    threshold = arguments.threshold or recipe._fields["network/threshold"]
    return evaluate_network(recipe.network, samples, threshold)


def run(arguments: Namespace) -> int:
    if arguments.boxes and not arguments.images:
        raise ValueError("--boxes goes with --images")
    evaluation = _evaluate(arguments)
    print(evaluation.table())
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)
        record = json.dumps(evaluation.record(), indent=1)
        write_atomically(arguments.out / "evaluation.json", record.encode())
        write_atomically(arguments.out / "evaluation.png", evaluation.plot_png())
    return EXIT_PASS
