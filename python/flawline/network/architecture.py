"""ZF-Net's layers, declared once for PyTorch and for ONNX."""

from typing import NamedTuple

import numpy as np


class Window(NamedTuple):
    size: int
    stride: int
    padding: int = 0


class Convolution(NamedTuple):
    channels: int
    window: Window
    pool: Window | None = None


# 224 → 110 → 55 → 26 → 12 → 4
CONVOLUTIONS = (
    Convolution(96, Window(7, 2, 1), Window(3, 2, 1)),
    Convolution(256, Window(5, 2), Window(4, 2)),
    Convolution(384, Window(3, 1, 1)),
    Convolution(384, Window(3, 1, 1)),
    Convolution(256, Window(3, 1, 1), Window(3, 3)),
)
POSITIONS = 4 * 4
HIDDEN = 512

# The weights and biases of the five convolutions and the two dense layers.
Layers = list[tuple[np.ndarray, np.ndarray]]
