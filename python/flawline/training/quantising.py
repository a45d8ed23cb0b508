"""Chooses the steps in which each layer of an int8 network takes its input."""

import numpy as np
import torch

from ..network.architecture import MAX_INPUT, Layers
from ..network.zfnet import ZFNet
from .samples import STEPS, Dataset

_CALIBRATION_TILES = 128
# The share of tiles in which nothing is clipped. Faint defects need fine steps more than the
# brightest need their peaks, and training then gets used to the clipping.
_UNCLIPPED_SHARE = 0.9


def input_steps(layers: Layers, data: Dataset) -> list[float]:
    order = np.random.default_rng(0).permutation(len(data.samples))[:_CALIBRATION_TILES]
    model, peaks = ZFNet(layers), []
    with torch.no_grad():
        for index in order:
            found = model.activations(torch.from_numpy(data.middles(index, 1)[0]))
            peaks.append([values.max().item() for values in found[1:-1]])
    limits = np.maximum(np.quantile(peaks, _UNCLIPPED_SHARE, axis=0), 1e-6)
    return [1 / STEPS, *(limits / MAX_INPUT).tolist()]  # tiles come as the patches are stored
