"""Exports trained layers at a precision. int8 is calibrated on training samples."""

import numpy as np
import torch

from ..network.architecture import Layers
from ..network.onnx_files import export
from ..network.stored import Network
from ..network.zfnet import ZFNet
from .samples import Dataset

_CALIBRATION_TILES = 128


def _input_peaks(layers: Layers, data: Dataset) -> list[float]:
    order = np.random.default_rng(0).permutation(len(data.samples))[:_CALIBRATION_TILES]
    model, peaks = ZFNet(layers), []
    with torch.no_grad():
        for index in order:
            found = model.activations(torch.from_numpy(data.middles(index, 1)[0]))
            peaks.append([values.abs().max().item() for values in found[:-1]])
    return np.maximum(np.quantile(peaks, 0.98, axis=0), 1e-6).tolist()


def export_at(precision: str, layers: Layers, data: Dataset) -> Network:
    if precision == "int8":
        return export(layers, data.categories, input_peaks=_input_peaks(layers, data))
    return export(layers, data.categories, precision)
