"""The network alone, on labelled tiles."""

import numpy as np
from tqdm import trange

from ..network.engines import OnnxEngine
from ..network.stored import DEFAULT_THRESHOLD, Network
from ..training.samples import DIRECTIONS, Dataset
from .scores import Evaluation, Question


def answers_and_labels(network: Network, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """For the middle of each sample."""
    engine, found, labels = OnnxEngine(network.model), [], []
    for first in trange(0, len(data.samples), engine.batch_size, disable=None, leave=False):
        tiles, truth = data.middles(first, engine.batch_size)
        found.append(engine(tiles))
        labels.append(truth)
    return np.vstack(found), np.vstack(labels)


def evaluate_network(
    network: Network, data: Dataset, threshold: float = DEFAULT_THRESHOLD
) -> Evaluation:
    if unknown := [name for name in data.categories if name not in network.categories]:
        raise ValueError(
            f"the network has no category {unknown[0]!r}: it has {', '.join(network.categories)}"
        )
    found, labels = answers_and_labels(network, data)
    scores = dict(zip(network.categories, found.astype(float).T, strict=True))
    questions = {
        name: Question(truth > 0, scores[name] > threshold, scores[name])
        for name, truth in zip(data.categories, labels.T, strict=True)
    }

    def any_of(names: list[str]) -> Question:
        score = np.max([scores[name] for name in names], axis=0)
        return Question(
            np.any([questions[n].truth for n in names], axis=0), score > threshold, score
        )

    shares = {}
    shapes = [name for name in questions if name.endswith(("_scratch", "_bubble"))]
    if set(DIRECTIONS) <= set(questions) and len(shapes) == 4:
        scratched = any_of(list(DIRECTIONS)).truth
        right = np.array([questions[n].truth == questions[n].answer for n in DIRECTIONS])[
            :, scratched
        ]
        likeliest = np.argmax([scores[name] for name in DIRECTIONS], axis=0)
        present = np.choose(likeliest, [questions[name].truth for name in DIRECTIONS])[scratched]
        if scratched.any():
            shares["inclination, each of the four answers"] = float(right.mean())
            shares["inclination, all four answers right"] = float(right.all(axis=0).mean())
            shares["inclination, the likeliest is present"] = float(present.mean())
        questions["scratch or bubble"] = any_of(shapes)
    elif defects := [name for name in questions if name not in (network.good or ())]:
        questions["any defect"] = any_of(defects)
    return Evaluation(questions, dict(shares))
