"""Names boxes that a user asks about."""

from collections.abc import Sequence

import numpy as np

from .. import _core
from ..fields import Fields, nested
from ..io.boxes import Labelled, check_inside
from ..io.images import Image, open_image
from ..network.engines import Engine
from .detector import Detector
from .examples import clipped
from .lessons import whole_box
from .samples import samples_of


def classify(
    detector: Detector,
    taught: Fields,
    backbone: Engine,
    image: Image,
    boxes: Sequence[Sequence[float]],
) -> list[str]:
    viewing = {name: value for name, value in taught.items() if name != "model"}
    classes = _core.Classes(nested("taught", viewing) | {"sensitivity": detector.sensitivity})
    labels = [""] * len(boxes)

    def take(ids: list[int], views: np.ndarray, traits: np.ndarray) -> None:
        samples = samples_of(backbone, views, traits)
        named = classes.name(samples, [(asked[k], np.nan, np.nan, False) for k in ids])
        for k, (label, *_) in zip(ids, named, strict=True):
            labels[k] = label

    with open_image(image, int(taught["bits"])) as opened:
        asked = list(map(whole_box, boxes))
        check_inside([Labelled("given", box) for box in asked], opened.shape, "the image")
        asked = [clipped(box, opened.shape) for box in asked]
        detector.cut_views(viewing, opened, [(b, ()) for b in asked], take)
    return labels
