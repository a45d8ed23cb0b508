"""Learns the default method, and sets its threshold from blocks that the model has not seen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _core
from ..fields import Fields, nested
from ..tails import unit_threshold
from ..threads import map_on_threads
from .block_model import learn_block_model
from .gaussians import learn_gaussians
from .pattern import lacks_pattern
from .training_set import TrainingSet

FOLDS = 4
INNER = 4  # the kind of block that lies within the frame
# In units of a typical block's highest score. Noise does not reach so far, but dust and unmarked
# defects do: a threshold that gave way to them would pass real defects as well.
MAX_THRESHOLD = 2.5
MIN_BLOCKS = 8
MIN_BLOCKS_OF_A_KIND = 30
# Bounds on memory and time, whatever the number of images.
MAX_MODEL_IMAGES = 256
MAX_CALIBRATION_IMAGES = 2000
MAX_BLOCKS, MAX_SAMPLES = 1500, 4_000_000


class _Blocks(NamedTuple):
    values: np.ndarray
    kinds: np.ndarray
    folds: np.ndarray


class _Learner:
    def __init__(self, training: TrainingSet) -> None:
        self.training = training
        self.base: Fields = {"level": max(float(training.pattern.mean()), 1.0)}
        # 16-bit files hold anything from 10 to 16 bits of signal.
        self.base["white_level"] = 2 ** max(training.brightest.bit_length(), 8) - 1
        self.base["clean_match"] = max(
            1 - 3 * (1 - float(np.median(training.qualities))) - 0.01, 0.7
        )
        if (placement := training.placement()) is not None:
            self.base["placement"] = placement
        self.layout = _core.BlockLayout(self.base, training.lattice)
        self.order = np.random.default_rng(0).permutation(len(training)).tolist()
        self.most = max(
            min(MAX_BLOCKS, MAX_SAMPLES // (self.layout.rows * self.layout.columns)), 60
        )
        self.patterned: dict[int, np.ndarray] = {}
        self.blocks = self._gather(self.layout.sample)

    def folds(self, turn: int, shape: tuple[int, ...]) -> np.ndarray:
        """Whole images are held out together; or, of a few images, whole lines of blocks."""
        if len(self.order) >= FOLDS:
            return np.full(shape[:2], turn % FOLDS)
        return np.indices(shape[:2])[int(shape[1] >= shape[0])] % FOLDS

    def fit(self, held_out: int | None) -> Fields:
        values, kinds, folds = self.blocks
        inner = values[(kinds == INNER) & (folds != held_out)]
        if (count := np.isfinite(inner).mean(axis=(1, 2)).sum()) < MIN_BLOCKS / 2:
            raise ValueError(f"the images show about {count:.0f} periods, too few to learn from")
        models = {INNER: learn_block_model(inner, self.layout.step)}
        for kind in np.unique(kinds[kinds != INNER]).tolist():
            chosen = values[(kinds == kind) & (folds != held_out)]
            if (kinds == kind).sum() >= MIN_BLOCKS_OF_A_KIND and len(chosen):
                models[kind] = learn_block_model(chosen, self.layout.step, models[INNER])
        fields = self.base | {"threshold": 1}
        for kind, model in models.items():
            fields |= nested(f"kind{kind}", model)
        extract = _core.LocalFeatures(fields, self.training.lattice).features
        features, kinds, _ = self._gather(extract, held_out)
        for kind in models:
            chosen = features[kinds == (kind if (kinds == kind).any() else INNER)]
            fields |= nested(f"kind{kind}", learn_gaussians(chosen))
        return fields

    def held_out_peaks(self, fold: int) -> list[np.ndarray]:
        """The highest score in each block of the fold, image by image."""
        scorer, found = _core.LocalScorer(self.fit(fold), self.training.lattice), []
        height, width = self.layout.rows // 2, self.layout.columns // 2
        for turn, position in enumerate(self.order[:MAX_CALIBRATION_IMAGES]):
            if len(self.order) < FOLDS or turn % FOLDS == fold:
                scores = scorer.scores(*self.training[position])
                peaks = np.fmax.reduce(
                    scores.reshape(-1, height, scores.shape[1] // width, width), (1, 3)
                )
                chosen = (self.folds(turn, peaks.shape) == fold) & self.patterned.get(turn, True)
                found.append(peaks[chosen & np.isfinite(peaks)])
        return found

    def _gather(
        self, extract: Callable[..., tuple[np.ndarray, np.ndarray]], held_out: int | None = None
    ) -> _Blocks:
        """A bounded sample of each kind of block."""
        rng, parts, positions = np.random.default_rng(0), [], self.order[:MAX_MODEL_IMAGES]
        for turn, position in enumerate(positions):
            if len(self.order) >= FOLDS and turn % FOLDS == held_out:
                continue
            values, kinds = extract(*self.training[position])
            if turn not in self.patterned:
                self.patterned[turn] = _shows_pattern(values, kinds)
            folds = self.folds(turn, kinds.shape)
            usable = self.patterned[turn] & (folds != held_out)
            for kind in np.unique(kinds[usable]):
                quota = -(-self.most // (len(positions) * (1 if kind == INNER else 3)))
                where = tuple(rng.permutation(np.argwhere(usable & (kinds == kind)))[:quota].T)
                parts.append((values[where], kinds[where], folds[where]))
        if not parts:
            raise ValueError("the images show too few periods to learn from")
        return _Blocks(*map(np.concatenate, zip(*parts, strict=True)))


def _shows_pattern(blocks: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    flat = blocks.reshape(kinds.size, -1)
    shown = np.isfinite(flat)
    counts = shown.sum(axis=1)
    values = np.where(shown, flat, 0)
    mean = values.sum(axis=0) / np.maximum(shown.sum(axis=0), 1)
    expected = shown * (mean - (shown @ mean / np.maximum(counts, 1))[:, None].astype(np.float32))
    energy = np.einsum("ij,ij->i", expected, expected)
    gains = np.einsum("ij,ij->i", expected, values) / (energy + 1e-6)
    # Too little of the pattern may be due in a sliver to tell.
    telling = energy > 0.1 * energy.max()
    bare = telling & lacks_pattern(gains, gains[telling]) if telling.any() else telling
    return ((counts > 0) & ~(bare & (kinds.ravel() == INNER))).reshape(kinds.shape)


def learn_local(training: TrainingSet, false_alarm_rate: float) -> Fields:
    learner = _Learner(training)
    by_image = [
        image for fold in map_on_threads(learner.held_out_peaks, range(FOLDS)) for image in fold
    ]
    peaks = np.concatenate(by_image)
    rate = false_alarm_rate * min(len(training), MAX_CALIBRATION_IMAGES) / len(peaks)
    ceiling = MAX_THRESHOLD * float(np.median(peaks))
    threshold = unit_threshold(peaks[peaks < ceiling], rate, least_margin=1, stray=1.6)
    threshold = min(threshold, ceiling)
    if marked := int((peaks > ceiling).sum()):
        training.notes.append(
            f"{marked} of {len(peaks)} blocks of the images look defective, and were not learned "
            "as good: parts with such marks will fail, whatever the false-alarm rate"
        )
    return learner.fit(None) | {"threshold": threshold}
