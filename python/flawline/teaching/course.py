"""Teaching from start to end: survey the images, see the examples, fit, and cross-validate."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from .. import _core
from .._core import NUISANCE
from ..fields import Fields, nested
from ..io.images import PathLike
from ..network.engines import OnnxEngine
from ..threads import one_blas_thread
from .backbone import FEATURES, load_backbone
from .detector import Detector
from .examples import PASSED, Example, Part, survey
from .head import fit_classes
from .outlook import Outlook, Seen
from .samples import TURNS, samples_of, turned

_FOLDS = 5
_SAMPLES_OF_A_CLASS = 800  # turns fill a class up to this; more of them add only time
_MOST_MINOR_EXAMPLES = 1500


def _thin_out(examples: Sequence[Example]) -> None:
    """Faint candidates and dust are alike, and can come in thousands."""
    harmless = (one for one in examples if one.label in (NUISANCE, PASSED))
    minor = [one for one in harmless if one.score < 1 or one.kind == "speck"]
    for k in np.random.default_rng(0).permutation(len(minor))[_MOST_MINOR_EXAMPLES:]:
        minor[k].label = None


def _turns(examples: Sequence[Example]) -> list[int]:
    """How many of each example's turns are seen. Faint ones must not take those of false calls."""
    groups = [(one.label, one.label == NUISANCE and one.score < 1) for one in examples]
    counts = Counter(groups)
    return [
        1 if label is None else min(max(_SAMPLES_OF_A_CLASS // counts[label, faint], 1), TURNS)
        for label, faint in groups
    ]


def _see(
    detector: Detector,
    viewing: Fields,
    model: bytes,
    parts: Sequence[Part],
    examples: list[Example],
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each example's samples, the first of them unturned; and its first view, as a picture."""
    backbone, turns = OnnxEngine(model), _turns(examples)
    samples, pictures, of_part = {}, {}, defaultdict(list)
    for index, example in enumerate(examples):
        of_part[example.part].append(index)
    rng = np.random.default_rng(0)

    def take(indices: list[int], ids: list[int], views: np.ndarray, traits: np.ndarray) -> None:
        for k, own_views, own_traits in zip(ids, views, traits, strict=True):
            index = indices[k]
            chosen = [0, *1 + rng.permutation(TURNS - 1)][: turns[index]]
            batch = np.array([turned(own_views, turn) for turn in chosen])
            samples[index] = samples_of(backbone, batch, np.tile(own_traits, (len(batch), 1)))
            shifted = own_views[0] - own_views[0].min()
            pictures[index] = (shifted * (255 / max(shifted.max(), 1))).astype(np.uint8)

    for part, indices in of_part.items():
        own = (examples[index] for index in indices)
        asked = [(one.box, one.candidate.path if one.candidate else ()) for one in own]
        try:
            detector.cut_views(viewing, parts[part].image, asked, partial(take, indices))
        except ValueError as error:
            raise ValueError(f"{parts[part].name}: {error}") from error
    order = range(len(examples))
    return [samples[k] for k in order], [pictures[k] for k in order]


def _folds(parts: Sequence[Part]) -> np.ndarray:
    """Of each image. Those with the rarest classes are dealt first, so that each fold has some."""
    counts = Counter(name for part in parts for name, _ in part.labels)
    rarest = [min(((counts[n], n) for n, _ in p.labels), default=(np.inf, "")) for p in parts]
    return np.argsort(sorted(range(len(parts)), key=rarest.__getitem__)) % _FOLDS


@one_blas_thread()
def teach(
    detector: Detector, parts: Sequence[Part], complete: bool, backbone: PathLike | None
) -> tuple[Fields, Outlook]:
    """The fields under "taught/", and what to expect of them."""
    model = load_backbone(backbone)
    found = survey(detector, parts, complete)
    examples = found.examples
    _thin_out(examples)
    viewing = detector.viewing_fields(parts[0].image)
    samples, pictures = _see(detector, viewing, model, parts, examples)
    classes = sorted({name for part in parts for name, _ in part.labels} - {NUISANCE})
    settings = viewing | {"features": FEATURES, "reach": found.reach, "specks": found.specks}
    traits = samples[0].shape[1] % FEATURES

    def fitted(chosen: np.ndarray) -> Fields:
        indices = np.flatnonzero(chosen)
        own = [examples[k] for k in indices], [samples[k] for k in indices]
        return settings | fit_classes(classes, *own, traits, detector.sensitivity)

    is_known = np.array([one.label is not None for one in examples])
    is_defect = np.array([one.label in classes for one in examples])
    folds = _folds(parts)[[one.part for one in examples]]
    seen: list[Seen] = []
    # With the defects all on one image, nothing is left to learn from once that is held out.
    for fold in np.unique(folds) if len(set(folds[is_defect])) > 1 else ():
        fields = nested("taught", fitted(is_known & (folds != fold)))
        held_out = np.flatnonzero(folds == fold)
        named = _core.Classes(fields | {"sensitivity": detector.sensitivity}).name(
            np.array([samples[k][0] for k in held_out]),
            [examples[k].measured for k in held_out],
        )
        seen += [
            Seen(examples[k], *naming, pictures[k])
            for k, naming in zip(held_out, named, strict=True)
        ]
    outlook = Outlook.of(detector, parts, found, seen, complete)
    stored = {"model": np.frombuffer(model, np.uint8), "notes": "\n".join(outlook.notes)}
    return fitted(is_known) | stored, outlook
