"""Learns the default method: a model of each channel's blocks, with some held out in turn."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import _core
from ..fields import Fields, nested
from ..threads import map_on_threads
from .block_model import learn_block_model, without_marks
from .gaussians import learn_gaussians
from .light import learn_light
from .pattern import lacks_pattern
from .thresholds import REGIONS, Candidates, calibrate, survey
from .tolerances import learn_tolerances, unseen_squares
from .training_set import Registered, TrainingSet

FOLDS = 4
INNER = 4  # the kind of block that lies within the frame
# Deviations between good blocks, along any one way in which they vary. More is not explained away.
MAX_VARIATION = 12
MIN_BLOCKS = 8
MIN_BLOCKS_OF_A_KIND = 30
_BORDER_PX = 5  # a block that ends this near the frame's side has no neighbour to speak of there
# A block's match may fall short of perfect this many times as far as is usual, and be moved by it.
_MATCH_SLACK, _LEAST_CLEAN_MATCH, _MOST_CLEAN_MATCH = 3, 0.7, 0.99
_MATCHED_SECTIONS = 16
# A block's tone scores 1 at this many deviations between good blocks, of at least this share.
_TONE_DEVIATIONS, _LEAST_TONE_SCATTER = 6, 0.007
_USUAL_TONE = 0.6  # the score that good blocks at the border are brought down to
# Deviations. Where noise is white, resampling alone lifts whole patches to nearly this.
_LEAST_UNIT = 4.6
_MOST_SECTIONS = 0.85
_TOLERANCE_POWER = 1.5
_DUSTY_BLOCKS = 5  # that decide a tolerance together, so that one or two with dust do not
# Bounds on memory and time, whatever the number of images.
MAX_LIGHT_SECTIONS, MAX_MODEL_SECTIONS, MAX_SURVEY_SECTIONS = 64, 256, 2000
MAX_TOLERANCE_SECTIONS = 128
MAX_BLOCKS, MAX_SAMPLES = 1500, 4_000_000


class _Blocks(NamedTuple):
    values: np.ndarray
    kinds: np.ndarray
    folds: np.ndarray


class _Learner:
    """Of one channel. `order` shuffles the sections, and a section's turn is its place in that."""

    def __init__(self, training: TrainingSet, channel: int, order: list[int]) -> None:
        self.training, self.channel, self.order = training, channel, order
        pattern = training.pattern_of(channel, own_warp=True)
        own = _core.Lattice(training.lattice_fields | {"pattern": pattern, "min_match": 0})
        sections = map(self.section, order[:_MATCHED_SECTIONS])
        qualities = [own.find(section.channel, section.ignore).quality for section in sections]
        shortfall = _MATCH_SLACK * (1 - float(np.median(qualities)))
        self.base: Fields = {
            "max_variation": MAX_VARIATION,
            "unit": 1,
            "tolerances": np.ones((1, 1)),
            "tone_tolerances": np.ones((1, 1)),
            "pattern": pattern,
            "staggers_probes": 1,
            "own_warp": int(channel != training.guide_channel),
            # 16-bit files hold anything from 10 to 16 bits of signal.
            "white_level": 2 ** max(training.brightest.bit_length(), 8) - 1,
            "clean_match": max(_MOST_CLEAN_MATCH - shortfall, _LEAST_CLEAN_MATCH),
        }
        if (placement := training.placement()) is not None:
            self.base |= {"placement": placement, "border_px": _BORDER_PX}
        self.layout = _core.BlockLayout(self.base, training.lattice)
        self.most = max(
            min(MAX_BLOCKS, MAX_SAMPLES // (self.layout.rows * self.layout.columns)), 60
        )
        self.patterned: dict[int, np.ndarray] = {}
        light = learn_light(self.layout, self.section, order[:MAX_LIGHT_SECTIONS])
        self.base |= nested("light", light) | {"level": max(float(light["pattern"].mean()), 1.0)}
        self.base["tone_unit"] = _TONE_DEVIATIONS * max(light["wide_scatter"], _LEAST_TONE_SCATTER)
        light_model = _core.LightModel(light, self.layout)
        values, kinds, folds = self._gather(lambda one: self.layout.sample(one, light_model, False))
        for kind in np.unique(kinds):
            values[kinds == kind] = without_marks(values[kinds == kind])
        self.blocks = _Blocks(values, kinds, folds)
        self.border_kinds = [
            kind
            for kind in np.unique(kinds).tolist()
            if kind != INNER and (kinds == kind).sum() >= MIN_BLOCKS_OF_A_KIND
        ]
        if self.border_kinds:
            self.with_rims = self._gather(lambda one: self.layout.sample(one, light_model, True))

    def section(self, position: int) -> Registered:
        return self.training.registered(position, self.channel)

    def folds(self, turn: int, shape: tuple[int, ...]) -> np.ndarray:
        """Whole sections are held out together; or, of a few, whole lines of blocks."""
        if len(self.order) >= FOLDS:
            return np.full(shape[:2], turn % FOLDS)
        return np.indices(shape[:2])[int(shape[1] >= shape[0])] % FOLDS

    def fit(self, held_out: int | None) -> Fields:
        values, kinds, folds = self.blocks
        inner = values[(kinds == INNER) & (folds != held_out)]
        if (count := np.isfinite(inner).mean(axis=(1, 2)).sum()) < MIN_BLOCKS / 2:
            raise ValueError(f"the images show about {count:.0f} periods, too few to learn from")
        models = {INNER: learn_block_model(inner, self.layout.step)}
        for kind in self.border_kinds:
            if len(chosen := values[(kinds == kind) & (folds != held_out)]):
                # The rim is never compared, but it is checked against what it usually shows.
                rims = np.ma.masked_invalid(self.with_rims.values[self.with_rims.kinds == kind])
                mean = rims.mean(axis=0).reshape(1, -1)
                usual = np.where(np.ma.getmaskarray(mean), models[INNER]["mean"], mean)
                fallback = models[INNER] | {"mean": usual}
                models[kind] = learn_block_model(chosen, self.layout.step, fallback)
        fields = dict(self.base)
        for kind, model in models.items():
            fields |= nested(f"kind{kind}", model)
        extract = _core.LocalFeatures(fields, self.training.lattice).features
        features, kinds, _ = self._gather(extract, held_out)
        for kind in models:
            chosen = features[kinds == (kind if (kinds == kind).any() else INNER)]
            fields |= nested(f"kind{kind}", learn_gaussians(chosen))
        return fields

    def held_out_peaks(self, models: list[Fields], fold: int) -> list[np.ndarray]:
        """By section, a row for each block: its highest score, and its place in the frame."""
        scorer = _core.LocalScorer(models[fold], self.training.lattice)
        found = []
        for turn, position in enumerate(self.order[:MAX_TOLERANCE_SECTIONS]):
            if len(self.order) < FOLDS or turn % FOLDS == fold:
                blocks = scorer.peaks(self.section(position))
                chosen = (self.folds(turn, blocks.shape) == fold) & self.patterned[turn]
                found.append(blocks[chosen & np.isfinite(blocks[..., 0])])
        return found

    def models(self) -> list[Fields]:
        """One without each fold, then one of all. A typical block's highest score is 1."""
        models = map_on_threads(self.fit, [*range(FOLDS), None])

        def peaks(without: str) -> list[np.ndarray]:
            muted = [model | {without: 1e9} for model in models]
            by_fold = map_on_threads(partial(self.held_out_peaks, muted), range(FOLDS))
            return [section for fold in by_fold for section in fold]

        distances, by_section = np.concatenate(peaks("tone_unit")), peaks("unit")
        tones, worst = np.concatenate(by_section), [one[:, 0].max(initial=0) for one in by_section]
        # Where good parts differ in tone from block to block, most images have a block far out.
        usual = (
            np.quantile(worst, _MOST_SECTIONS, method="lower") if len(self.order) >= FOLDS else 0
        )
        widening = max(float(usual) / _USUAL_TONE, 1)
        tones[:, 0] /= widening
        unit = max(float(np.median(distances[:, 0])), _LEAST_UNIT)
        # A lens raises whole regions, which count from a lower response than a typical peak.
        peaks_by_unit = (distances[:, 0] / unit) ** _TOLERANCE_POWER
        unseen = unseen_squares(self.training)
        learned = {
            "unit": unit,
            "tone_unit": widening * self.base["tone_unit"],
            "tolerances": learn_tolerances(peaks_by_unit, distances[:, 1:], _DUSTY_BLOCKS, unseen),
            "tone_tolerances": learn_tolerances(tones[:, 0] / _USUAL_TONE, tones[:, 1:], 1, unseen),
        }
        return [model | learned for model in models]

    def _gather(
        self,
        extract: Callable[[Registered], tuple[np.ndarray, np.ndarray]],
        held_out: int | None = None,
    ) -> _Blocks:
        """A bounded sample of each kind of block."""
        rng, parts, positions = np.random.default_rng(0), [], self.order[:MAX_MODEL_SECTIONS]
        for turn, position in enumerate(positions):
            if len(self.order) >= FOLDS and turn % FOLDS == held_out:
                continue
            values, kinds = extract(self.section(position))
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


def learn_local(training: TrainingSet, recipe: Fields) -> Fields:
    """What `recipe` lacks: a model of each channel, and the thresholds."""
    order = np.random.default_rng(0).permutation(len(training)).tolist()
    halo_px = _core.BlockLayout.halo_px(training.pitch)
    by_fold = [nested("thresholds", REGIONS | {"halo_px": halo_px}) for _ in range(FOLDS + 1)]
    for channel in range(training.images.channels):
        for fields, model in zip(by_fold, _Learner(training, channel, order).models(), strict=True):
            fields |= nested(f"channel{channel}", model)
    surveyed = order[:MAX_SURVEY_SECTIONS]

    def held_out(fold: int) -> Candidates:
        chosen = surveyed[fold::FOLDS] if len(order) >= FOLDS else surveyed
        return survey(recipe | by_fold[fold], training, chosen)

    by_column = zip(*map_on_threads(held_out, range(FOLDS)), strict=True)
    candidates = Candidates(*map(np.concatenate, by_column))
    # Of a few images, each was surveyed once for each fold.
    repeats = 1 if len(order) >= FOLDS else FOLDS
    images = len(surveyed) * len(training.image_indices) / len(training)
    unit = min(by_fold[-1][f"channel{k}/unit"] for k in range(training.images.channels))
    thresholds, scores = calibrate(candidates, recipe["false_alarm_rate"], images, repeats, unit)
    marked = scores > 1
    training.add_marks(candidates.sections[marked], candidates.boxes[marked], scores[marked])
    return by_fold[-1] | thresholds
