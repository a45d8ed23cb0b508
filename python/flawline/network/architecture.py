"""ZF-Net's layers, declared once for PyTorch and for ONNX."""

from typing import NamedTuple

import numpy as np


class Window(NamedTuple):
    size: int
    stride: int
    padding: int = 0


class Convolution(NamedTuple):
    window: Window
    pool: Window | None = None


# 224 → 110 → 55 → 26 → 12 → 4
CONVOLUTIONS = (
    Convolution(Window(7, 2, 1), Window(3, 2, 1)),
    Convolution(Window(5, 2), Window(4, 2)),
    Convolution(Window(3, 1, 1)),
    Convolution(Window(3, 1, 1)),
    Convolution(Window(3, 1, 1), Window(3, 3)),
)
POSITIONS = 4 * 4
# The channels of each convolution, then the units of the hidden layer. "narrow" takes a fifth of
# the arithmetic, and its channels are multiples of the 32 that int8 kernels work on.
WIDTHS = {"narrow": (32, 128, 160, 160, 128, 256), "paper": (96, 256, 384, 384, 256, 512)}
# int8 takes a layer's input in steps up to this. Its weights get seven bits: without VNNI, x86
# adds pairs of byte products in 16 bits, and eight would saturate.
MAX_INPUT, MAX_WEIGHT = 127, 63

# The weights and biases of the five convolutions and the two dense layers.
Layers = list[tuple[np.ndarray, np.ndarray]]

# A tile has one channel, and fast convolutions want four or more. So the first layer can take runs
# of four pixels for channels. Each run gives two neighbouring outputs, which then lie in memory as
# they would anyway. The tile is padded to RUN_ROWS × RUN_COLUMNS, with one pixel before it.
FIRST = CONVOLUTIONS[0].window
RUN, RUN_ROWS, RUN_COLUMNS = 4, 226, 228
FIRST_SIDE = 110
OUTPUTS_PER_RUN = RUN // FIRST.stride
_RUNS_READ = 3


def in_runs(weight: np.ndarray) -> np.ndarray:
    """The first layer's weights, for runs of pixels."""
    spread = np.zeros((OUTPUTS_PER_RUN, len(weight), FIRST.size, _RUNS_READ * RUN), weight.dtype)
    for output in range(OUTPUTS_PER_RUN):
        spread[output, ..., output * FIRST.stride :][..., : FIRST.size] = weight[:, 0]
    return spread.reshape(-1, FIRST.size, _RUNS_READ, RUN).transpose(0, 3, 1, 2)


def from_runs(weight: np.ndarray) -> np.ndarray:
    first_output = weight[: len(weight) // OUTPUTS_PER_RUN].transpose(0, 2, 3, 1)
    return first_output.reshape(len(first_output), 1, FIRST.size, -1)[..., : FIRST.size]
