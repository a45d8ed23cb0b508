"""ZF-Net's weights to and from ONNX."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .._core import TILE
from .architecture import (
    CONVOLUTIONS,
    FIRST,
    FIRST_SIDE,
    MAX_WEIGHT,
    OUTPUTS_PER_RUN,
    RUN,
    RUN_COLUMNS,
    RUN_ROWS,
    Layers,
    Window,
    from_runs,
    in_runs,
)
from .stored import Network

_SYMMETRIC = np.int8(0)  # the only kind of rounding that TensorRT takes
_CHANNELS_FIRST, _CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


class Rounding(NamedTuple):
    """The steps of an int8 network."""

    inputs: list[float]  # of each layer
    weights: list[np.ndarray]  # of each unit of each layer but the last


def _weight_steps(weight: np.ndarray, bias: np.ndarray, input_step: float) -> np.ndarray:
    largest = np.abs(weight).reshape(len(weight), -1).max(axis=1)
    # The runtime will hold the bias in 32 bits, in steps of the weight's times the input's.
    return np.maximum(largest / MAX_WEIGHT, np.abs(bias) / (input_step * 2**30) + 1e-12)


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: np.ndarray, name: str = "") -> str:
        self.constants.append(numpy_helper.from_array(value, name or f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, operation: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(
            helper.make_node(operation, inputs, [f"v{len(self.nodes)}"], **attributes)
        )
        return self.nodes[-1].output[0]

    def rounded(self, value: str, step: float | None, zero: np.integer = _SYMMETRIC) -> str:
        """A Q/DQ pair, whose type is that of `zero`."""
        if step is None:
            return value
        grid = self.constant(np.array(step, np.float32)), self.constant(np.array(zero))
        return self.add("DequantizeLinear", self.add("QuantizeLinear", value, *grid), *grid)

    def quantised(self, name: str, weight: np.ndarray, bias: np.ndarray, input_step: float) -> str:
        steps = _weight_steps(weight, bias, input_step)
        return self.add(
            "DequantizeLinear",
            self.constant(np.rint(weight.T / steps).T.astype(np.int8), name),
            self.constant(steps.astype(np.float32), f"{name}_step"),
            self.constant(np.zeros(len(steps), np.int8)),
            axis=0,
        )


def _window(window: Window) -> dict[str, list[int]]:
    return {
        "kernel_shape": [window.size] * 2,
        "strides": [window.stride] * 2,
        "pads": [window.padding] * 4,
    }


def _rearranged(graph: Graph, value: str, step: float, *changes: Sequence[int]) -> str:
    """Each change is an order of the axes, or a new shape. The runtime moves no data for them."""
    for change in changes:
        if change in (_CHANNELS_FIRST, _CHANNELS_LAST):
            value = graph.add("Transpose", value, perm=change)
        else:
            value = graph.add("Reshape", value, graph.constant(np.array(change, np.int64)))
        value = graph.rounded(value, step)
    return value


def _quantised(
    graph: Graph, index: int, weight: np.ndarray, bias: np.ndarray, step: float
) -> tuple[str, str]:
    # TensorRT refuses a quantised bias. One that is whole in steps is the same on every runtime.
    bias_steps = _weight_steps(weight, bias, step) * step
    whole = (np.rint(bias / bias_steps) * bias_steps).astype(np.float32)
    name = f"weight{index}"
    return graph.quantised(name, weight, bias, step), graph.constant(whole, f"bias{index}")


def _first_in_runs(graph: Graph, weight: np.ndarray, bias: np.ndarray, steps: list[float]) -> str:
    """ONNX Runtime takes under half the time for it that it takes for one channel."""
    before = FIRST.padding
    pads = [0, 0, before, before, 0, 0, RUN_ROWS - TILE - before, RUN_COLUMNS - TILE - before]
    value = graph.rounded(graph.add("Pad", "tiles", graph.constant(np.array(pads))), steps[0])
    runs = (0, RUN_ROWS, RUN_COLUMNS // RUN, RUN)
    value = _rearranged(graph, value, steps[0], runs, _CHANNELS_FIRST)
    stored = _quantised(graph, 0, in_runs(weight), np.tile(bias, OUTPUTS_PER_RUN), steps[0])
    value = graph.rounded(graph.add("Conv", value, *stored, strides=[FIRST.stride, 1]), steps[1])
    pixels = (0, FIRST_SIDE, FIRST_SIDE, len(weight))
    return _rearranged(graph, value, steps[1], _CHANNELS_LAST, pixels, _CHANNELS_FIRST)


def export(
    layers: Layers,
    categories: tuple[str, ...],
    dtype: str = "float32",
    input_steps: Sequence[float] = (),
) -> Network:
    """With `input_steps`, in which each layer is to take its input, it computes in int8."""
    real, graph, value = np.dtype(dtype), Graph(), "tiles"
    steps: list[Any] = [*input_steps, *[None] * (len(layers) + 1 - len(input_steps))]
    for index, (weight, bias) in enumerate(layers):
        step, next_step = steps[index : index + 2]
        if index == 0 and input_steps:
            value = _first_in_runs(graph, weight, bias, steps)
        else:
            if next_step is None:  # the last layer is tiny, and stays exact
                stored = (
                    graph.constant(weight.astype(real), f"weight{index}"),
                    graph.constant(bias.astype(real), f"bias{index}"),
                )
            else:
                stored = _quantised(graph, index, weight, bias, step)
            if index == len(CONVOLUTIONS):
                value = graph.rounded(graph.add("Flatten", value), step)
            if index < len(CONVOLUTIONS):
                value = graph.add("Conv", value, *stored, **_window(CONVOLUTIONS[index].window))
            else:
                value = graph.add("Gemm", value, *stored, transB=1)
            value = graph.rounded(value, next_step)
        if index < len(CONVOLUTIONS) and (pool := CONVOLUTIONS[index].pool):
            value = graph.rounded(graph.add("MaxPool", value, **_window(pool)), next_step)
        value = graph.rounded(
            graph.add("Relu" if index < len(layers) - 1 else "Sigmoid", value), next_step
        )
    graph.nodes[-1].output[0] = "probabilities"

    element = helper.np_dtype_to_tensor_dtype(real)
    tiles = helper.make_tensor_value_info("tiles", element, ["batch", 1, TILE, TILE])
    found = helper.make_tensor_value_info("probabilities", element, ["batch", len(categories)])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "zfnet", [tiles], [found], graph.constants),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
        producer_name="flawline",
    )
    helper.set_model_props(model, {"categories": json.dumps(categories)})
    onnx.checker.check_model(model)
    return Network(model.SerializeToString(), categories)


def with_good(network: Network, good: tuple[str, ...]) -> Network:
    """Its file then states which of its categories mean that nothing is wrong."""
    model = onnx.load_from_string(network.model)
    model.metadata_props.add(key="good", value=json.dumps(good))
    return Network(model.SerializeToString(), network.categories, good)


def _parsed(model: bytes) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
    try:
        found = onnx.load_from_string(model)
    except Exception as error:  # protobuf's, which shares no base class with the usual ones
        raise ValueError(f"the network is not an ONNX file: {error}") from error
    return found, {one.name: numpy_helper.to_array(one) for one in found.graph.initializer}


def read_layers(model: bytes) -> Layers | None:
    """The float weights of a ZF-Net that `export` wrote, dequantised if need be; else None."""
    found, stored = _parsed(model)
    if found.producer_name != "flawline":
        return None

    def read(name: str) -> np.ndarray:
        return np.ascontiguousarray((stored[name].T * stored.get(f"{name}_step", 1)).T, np.float32)

    layers = [(read(f"weight{k}"), read(f"bias{k}")) for k in range(len(CONVOLUTIONS) + 2)]
    if layers[0][0].shape[1] == RUN:
        weight = np.ascontiguousarray(from_runs(layers[0][0]))
        layers[0] = weight, layers[0][1][: len(weight)]
    return layers


def read_rounding(model: bytes) -> Rounding | None:
    """Of a ZF-Net that `export` wrote; None unless that is in int8."""
    found, stored = _parsed(model)
    if "weight0_step" not in stored:
        return None
    makers = {node.output[0]: node for node in found.graph.node}
    layers = [node for node in found.graph.node if node.op_type in ("Conv", "Gemm")]
    weights = [stored[f"weight{k}_step"] for k in range(len(layers) - 1)]
    if stored["weight0"].shape[1] == RUN:
        weights[0] = weights[0][: len(weights[0]) // OUTPUTS_PER_RUN]
    return Rounding([float(stored[makers[node.input[0]].input[1]]) for node in layers], weights)
