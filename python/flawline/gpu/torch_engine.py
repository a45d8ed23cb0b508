"""ZF-Net on cuDNN, through PyTorch: channels last, and replayed as CUDA graphs.

An int8 network gives the CPU's answers. Its inputs and weights are small whole numbers, which
TF32 multiplies and sums exactly, and each layer's output is rounded as it is there.
"""

from typing import Any, NamedTuple

import cupy
import numpy as np
import torch
from torch.nn import functional

from .._core import TILE
from ..network.architecture import (
    CONVOLUTIONS,
    FIRST,
    MAX_INPUT,
    POSITIONS,
    RUN,
    RUN_COLUMNS,
    RUN_ROWS,
    Layers,
    Window,
    in_runs,
)
from ..network.onnx_files import Rounding, read_layers, read_rounding
from ..network.stored import Network
from .engine import GpuEngine
from .kernels import kernel

_SMALL_BATCH = 32
_THREADS = 256
_GROUP = 4  # channels that a thread of finish_layer takes
_in_steps = cupy.ElementwiseKernel(
    "T value, float32 step",
    "float32 steps",
    f"steps = fminf(fmaxf(rintf((float)value / step), {-MAX_INPUT - 1}), {MAX_INPUT})",
    "in_steps",
)


class _Layer(NamedTuple):
    weight: Any
    bias: Any
    gain: Any  # from its sums to the next layer's input


def _prepared(layers: Layers, rounding: Rounding | None) -> list[_Layer]:
    if rounding is None:
        return [_Layer(weight, bias, np.ones_like(bias)) for weight, bias in layers]
    inputs, whole = np.array(rounding.inputs, np.float32), []
    for k, ((weight, bias), steps) in enumerate(zip(layers, rounding.weights, strict=False)):
        unit = steps * inputs[k]
        whole.append(
            _Layer(np.rint(weight.T / steps).T, np.rint(bias / unit), unit / inputs[k + 1])
        )
    weight, bias = layers[-1]
    return [*whole, _Layer(weight * inputs[-1], bias, np.ones_like(bias))]


def _output_side(side: int, window: Window) -> int:
    return (side + 2 * window.padding - window.size) // window.stride + 1


class TorchEngine(GpuEngine):
    def __init__(self, network: Network, index: int = 0) -> None:
        super().__init__(index, len(network.categories))
        stored = read_layers(network.model)
        if stored is None:
            raise ValueError("the torch engine runs flawline's ZF-Net alone: use tensorrt")
        self._rounding = read_rounding(network.model)
        first, *middle, hidden, last = _prepared(stored, self._rounding)
        by_position = hidden.weight.reshape(len(hidden.weight), -1, POSITIONS).swapaxes(1, 2)
        hidden = hidden._replace(weight=by_position.reshape(hidden.weight.shape))
        layers = first._replace(weight=in_runs(first.weight)), *middle, hidden, last

        def uploaded(values: np.ndarray) -> torch.Tensor:
            layout = torch.channels_last if values.ndim == 4 else torch.contiguous_format
            return torch.tensor(values).to(f"cuda:{index}", torch.float32, memory_format=layout)

        self._torch_stream = torch.cuda.ExternalStream(self._stream.ptr, index)
        with (
            self._device,
            self._stream,
            torch.cuda.stream(self._torch_stream),
            torch.backends.cudnn.flags(enabled=True, benchmark=True),
        ):
            self._layers = [_Layer(*map(uploaded, layer)) for layer in layers]
            padded = self._layers[0].bias.new_zeros((self.batch_size, RUN_ROWS, RUN_COLUMNS))
            inside = slice(FIRST.padding, FIRST.padding + TILE)
            self._tiles = cupy.from_dlpack(padded)[:, inside, inside]
            self._graphs = [self._captured(padded[:n]) for n in (_SMALL_BATCH, self.batch_size)]

    def _captured(self, padded: torch.Tensor) -> tuple[torch.cuda.CUDAGraph, Any]:
        self._forward(padded)  # cuDNN chooses its algorithms
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._torch_stream, capture_error_mode="thread_local"):
            found = self._forward(padded)
        return graph, cupy.from_dlpack(found)

    def _finished(self, sums: torch.Tensor, layer: _Layer, pool: Window | None) -> torch.Tensor:
        pool, (count, _, side, _) = pool or Window(1, 1), sums.shape
        sums = sums.contiguous(memory_format=torch.channels_last)
        out_side, groups = _output_side(side, pool), len(layer.bias) // _GROUP
        out = sums.new_empty((count, out_side, out_side, len(layer.bias)))
        source, bias, gain, target = (np.uintp(t.data_ptr()) for t in (sums, *layer[1:], out))
        shape = np.array([side, groups], np.int32)
        steps = np.array([MAX_INPUT if self._rounding else 0, *pool], np.int32)
        kernel("finish_layer")(
            (-(-(out_side**2) * groups // _THREADS), count),
            (_THREADS,),
            (source, *shape, bias, gain, *steps, target, np.int32(out_side)),
        )
        return out.permute(0, 3, 1, 2)

    def _forward(self, padded: torch.Tensor) -> torch.Tensor:
        *convolutions, hidden, last = self._layers
        values = padded.unflatten(2, (-1, RUN)).permute(0, 3, 1, 2)
        for (window, pool), layer in zip(CONVOLUTIONS, convolutions, strict=True):
            steps: Any = ((FIRST.stride, 1), 0) if window is FIRST else window[1:]
            values = self._finished(
                functional.conv2d(values, layer.weight, None, *steps), layer, pool
            )
        sums = functional.linear(values.permute(0, 2, 3, 1).flatten(1), hidden.weight)
        values = self._finished(sums[..., None, None], hidden, None).flatten(1)
        return functional.linear(values, last.weight, last.bias).sigmoid_()

    def _run(self, tiles: Any) -> Any:
        graph, found = self._graphs[len(tiles) > _SMALL_BATCH]
        if self._rounding:
            _in_steps(tiles[:, 0], np.float32(self._rounding.inputs[0]), self._tiles[: len(tiles)])
        else:
            self._tiles[: len(tiles)] = tiles[:, 0]
        with torch.cuda.stream(self._torch_stream):
            graph.replay()
        return found[: len(tiles)]
