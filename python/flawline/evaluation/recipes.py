"""A whole recipe, on images whose defects are boxed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..io.boxes import Labelled
from ..io.images import Image
from ..result import Box
from .scores import Evaluation, Question

_SLACK_PX = 4


def touches(a: Box, b: Box) -> bool:
    return all(a[k] < b[k + 2] + _SLACK_PX and b[k] < a[k + 2] + _SLACK_PX for k in (0, 1))


def evaluate_recipe(recipe: Any, parts: Iterable[tuple[Image, Sequence[Labelled]]]) -> Evaluation:
    """A part with no boxes is good. One that is not inspected counts as not passed."""
    rows, found, strays, reported = [], defaultdict(list), 0, 0
    for image, labelled in parts:
        result = recipe.inspect(image)
        worst = max(
            (defect.score for defect in result.defects if defect.kind != "speck"), default=0
        )
        rows.append(
            (bool(labelled), result.verdict != "pass", worst, result.verdict == "not_inspected")
        )
        for name, box in labelled:
            found[name].append(any(touches(box, defect.box) for defect in result.defects))
        boxes = [defect.box for defect in result.defects if defect.kind != "speck"]
        strays += sum(not any(touches(box, one.box) for one in labelled) for box in boxes)
        reported += len(boxes)
    truth, answer, score, skipped = map(np.array, zip(*rows, strict=True))
    shares: dict[str, float | None] = {
        f"recall of {len(hits)} {name} boxes": float(np.mean(hits))
        for name, hits in sorted(found.items())
    }
    shares["precision of the reported defects"] = 1 - strays / reported if reported else None
    shares["not inspected"] = float(skipped.mean())
    numbers = {"false defects an image": strays / len(rows)}
    return Evaluation({"defective part": Question(truth, answer, score)}, shares, numbers)
