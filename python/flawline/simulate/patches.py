"""Small dark-field patches of wide variety, for training the network.

They follow real dark-field images: a ground near 37 with correlated noise under one grey level,
beaded and tapering scratches, dust, dark dots on the sensor, defocused discs, blots, sharpening,
a tap seam, and a dark last line with a flare before it.
"""

from dataclasses import replace

import numpy as np

from .flaws import Disc, Flaw, Scratch
from .glass import GlassScan, log_uniform

PATCH = 256
_EDGE_SIDE = 224  # a tile's, so that every crop shows the frame's edge
_DEFECT_COUNTS = (0.25, 0.27, 0.13, 0.10, 0.10, 0.09, 0.06)


def _scratch(rng: np.random.Generator, noise: float) -> Scratch:
    length = log_uniform(rng, 12, 70) if rng.random() < 0.55 else log_uniform(rng, 60, 600)
    width = min(log_uniform(rng, 1, 6), length / 4)
    # The faintest that the measurement finds.
    faintest = max(1.5, 3.2 / width) * max(1, (60 / length) ** 0.7)
    contrast = noise * log_uniform(rng, faintest, rng.choice([4 * faintest, 80]))
    bend = rng.normal(0, 8) * min(length / 200, 1.5)
    x, y = rng.uniform(10, PATCH - 10, 2)
    beading = rng.uniform(0, 0.8) * (rng.random() < 0.6) * min(length / 80, 1)
    taper = rng.uniform(0, 0.9) * (1 - faintest * noise / contrast) * (rng.random() < 0.5)
    return Scratch(
        x,
        y,
        length,
        rng.uniform(0, 180),
        width,
        contrast,
        bend,
        beading,
        rng.uniform(0.3, 0.9),
        taper,
    )


def _disc(rng: np.random.Generator, noise: float) -> Disc:
    x, y = rng.uniform(10, PATCH - 10, 2)
    if rng.random() < 0.04:
        return Disc("stain", x, y, rng.uniform(70, 130), noise * log_uniform(rng, 3, 15), 0, 4)
    diameter = rng.uniform(9, 15) if rng.random() < 0.48 else log_uniform(rng, 15, 50)
    contrast = noise * log_uniform(rng, max(2.0, 40 / diameter), 100)
    hollow = rng.uniform(0, 1) * (rng.random() < 0.5 and contrast > 5 * noise)
    if 17 < diameter < 36 and rng.random() < 0.2:  # a soft blot, too stout for a scratch
        turn, reach = rng.uniform(0, np.pi), diameter * rng.uniform(0.2, 0.75)
        smear = reach * np.cos(turn), reach * np.sin(turn)
        return Disc("bubble", x, y, diameter, contrast, 0, rng.uniform(0.8, 3), smear)
    return Disc("bubble", x, y, diameter, contrast, hollow, rng.uniform(0.3, 1.2))


def _specks(rng: np.random.Generator, noise: float) -> list[Flaw]:
    def some(
        most: int, sizes: tuple[float, float], contrasts: tuple[float, float], sign: int
    ) -> list[Flaw]:
        return [
            Disc(
                "speck",
                x,
                y,
                log_uniform(rng, *sizes),
                sign * noise * log_uniform(rng, *contrasts),
                0,
                rng.uniform(0.3, 0.8),
            )
            for x, y in rng.uniform(0, PATCH, (int(log_uniform(rng, 1, most + 2)) - 1, 2)).tolist()
        ]

    bright = some(12, (1.5, 6), (4, 80), 1) + some(70, (1, 3), (3, 25), 1)
    dark = some(60, (1, 2.5), (3, 14), -1) + some(3, (2.5, 5), (5, 30), -1)
    if rng.random() < 0.4:  # an oblong one, too short for a scratch
        x, y, length, angle, width = rng.uniform([0, 0, 4, 0, 3], [PATCH, PATCH, 7.5, 180, 5])
        dark.append(Scratch(x, y, length, angle, width, -noise * log_uniform(rng, 10, 60)))
    return bright + dark


def training_patch(seed: int, index: int) -> tuple[np.ndarray, list[Flaw]]:
    """A patch of 256 × 256, or one that is a tile high or wide, and its defects, specks aside."""
    rng = np.random.default_rng([seed, index, 2])
    noise = log_uniform(rng, 0.5, 0.8) if rng.random() < 0.5 else log_uniform(rng, 0.8, 3)
    count = rng.choice(len(_DEFECT_COUNTS), p=_DEFECT_COUNTS)
    defects: list[Flaw] = [
        (_scratch if rng.random() < 0.62 else _disc)(rng, noise) for _ in range(count)
    ]
    flaws, level = defects + _specks(rng, noise), rng.uniform(25, 60)
    if rng.random() < 0.12:  # dark defects on a bright ground
        flaws, level = [replace(f, contrast=-f.contrast) for f in flaws], rng.uniform(140, 210)
    at_edge = rng.random() < 0.35
    scan = GlassScan(
        _EDGE_SIDE if at_edge and rng.random() < 0.7 else PATCH,
        _EDGE_SIDE if at_edge else PATCH,
        flaws,
        seed=int(rng.integers(1 << 62)),
        level=level,
        noise=noise,
        noise_blur_px=rng.choice([0, rng.uniform(0.3, 0.7)]),
        vignetting=rng.uniform(0, 3) / level,
        column_noise=rng.uniform(0, 0.2) * noise / level,
        seam=rng.uniform(-3, 3) * noise / level * (rng.random() < 0.3),
        last_line=-log_uniform(rng, 2, 40) * noise * at_edge * (rng.random() < 0.8),
        flare=(rng.uniform(0, 5) * noise * at_edge, log_uniform(rng, 2, 16)),
        sharpening=rng.uniform(0.3, 1.5) * (rng.random() < 0.5),
        camera=index,
    )
    return scan.image(), defects
