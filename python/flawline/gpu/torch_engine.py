"""ZF-Net on cuDNN, through PyTorch: channels last, float16, and replayed as CUDA graphs."""

from typing import Any

import cupy
import numpy as np
import torch
from torch.nn import functional

from .._core import TILE
from ..network.architecture import CONVOLUTIONS, POSITIONS, Window
from ..network.onnx_files import read_layers
from ..network.stored import Network
from .engine import GpuEngine
from .kernels import kernel

_FIRST = CONVOLUTIONS[0].window
_RUN = 8  # pixels of a row that pass for channels
_PHASES = _RUN // _FIRST.stride
_SMALL_BATCH = 32
_THREADS = 256


def _output_side(side: int, window: Window) -> int:
    return (side + 2 * window.padding - window.size) // window.stride + 1


def _in_runs(weight: np.ndarray) -> np.ndarray:
    """The first layer, for runs of pixels: tensor cores want eight channels, and a tile has one.

    Each run gives several neighbouring outputs, so the result lies in memory as it would anyway.
    """
    spread = np.zeros((_PHASES, len(weight), _FIRST.size, 2 * _RUN), np.float32)
    for phase in range(_PHASES):
        spread[phase, ..., phase * _FIRST.stride :][..., : _FIRST.size] = weight[:, 0]
    return spread.reshape(-1, _FIRST.size, 2, _RUN).transpose(0, 3, 1, 2)


def _finish_layer(sums: torch.Tensor, bias: torch.Tensor, pool: Window | None) -> torch.Tensor:
    pool, (count, channels, side, width) = pool or Window(1, 1), sums.shape
    sums = sums.contiguous(memory_format=torch.channels_last)
    out_side, groups = _output_side(side, pool), len(bias) // 8
    out = sums.new_empty((count, out_side, out_side, len(bias)))
    source, shift, target = (np.uintp(tensor.data_ptr()) for tensor in (sums, bias, out))
    shape = np.array([side, width * channels // len(bias), groups], np.int32)
    kernel("finish_layer")(
        (-(-(out_side**2) * groups // _THREADS), count),
        (_THREADS,),
        (source, *shape, shift, *np.array(pool, np.int32), target, np.int32(out_side)),
    )
    return out.permute(0, 3, 1, 2)


class TorchEngine(GpuEngine):
    def __init__(self, network: Network, index: int = 0) -> None:
        super().__init__(index, len(network.categories))
        layers = read_layers(network.model)
        if layers is None:
            raise ValueError("the torch engine runs flawline's ZF-Net alone: use tensorrt")
        weights, biases = map(list, zip(*layers, strict=True))
        weights[0] = _in_runs(weights[0])
        hidden = weights[-2]
        weights[-2] = (
            hidden.reshape(len(hidden), -1, POSITIONS).swapaxes(1, 2).reshape(hidden.shape)
        )

        def uploaded(values: np.ndarray) -> torch.Tensor:
            layout = torch.channels_last if values.ndim == 4 else torch.contiguous_format
            return torch.tensor(values).to(f"cuda:{index}", torch.float16, memory_format=layout)

        self._torch_stream = torch.cuda.ExternalStream(self._stream.ptr, index)
        with (
            self._device,
            self._stream,
            torch.cuda.stream(self._torch_stream),
            torch.backends.cudnn.flags(enabled=True, benchmark=True),
        ):
            self._weights, self._biases = list(map(uploaded, weights)), list(map(uploaded, biases))
            padded = self._biases[0].new_zeros((self.batch_size, TILE + 2, TILE + _RUN))
            self._tiles = cupy.from_dlpack(padded)[:, 1 : TILE + 1, 1 : TILE + 1]
            self._graphs = [self._captured(padded[:n]) for n in (_SMALL_BATCH, self.batch_size)]

    def _captured(self, padded: torch.Tensor) -> tuple[torch.cuda.CUDAGraph, Any]:
        self._forward(padded)  # cuDNN chooses its algorithms
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._torch_stream, capture_error_mode="thread_local"):
            found = self._forward(padded)
        return graph, cupy.from_dlpack(found)

    def _forward(self, padded: torch.Tensor) -> torch.Tensor:
        values = padded.unflatten(2, (-1, _RUN)).permute(0, 3, 1, 2)
        for layer, weight, bias in zip(CONVOLUTIONS, self._weights, self._biases, strict=False):
            steps: Any = ((_FIRST.stride, 1), 0) if layer.window is _FIRST else layer.window[1:]
            values = _finish_layer(
                functional.conv2d(values, weight, None, *steps), bias, layer.pool
            )
        values = values.permute(0, 2, 3, 1).flatten(1)
        values = functional.linear(values, self._weights[-2], self._biases[-2]).relu_()
        return functional.linear(values, self._weights[-1], self._biases[-1]).float().sigmoid_()

    def _run(self, tiles: Any) -> Any:
        graph, found = self._graphs[len(tiles) > _SMALL_BATCH]
        self._tiles[: len(tiles)] = tiles[:, 0]
        with torch.cuda.stream(self._torch_stream):
            graph.replay()
        return found[: len(tiles)]
