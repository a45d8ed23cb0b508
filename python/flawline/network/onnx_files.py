"""ZF-Net's weights to and from ONNX."""

import json
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from .architecture import CONVOLUTIONS, Layers, Window
from .samples import TILE, Dataset
from .stored import Network
from .zfnet import ZFNet

PRECISIONS = ("int8", "float16", "float32")
# Seven bits: without VNNI, x86 adds pairs of byte products in 16 bits, and eight would saturate.
_MAX_WEIGHT = 63
_CALIBRATION_TILES = 128


class _Graph:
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

    def rounded(self, value: str, step: float | None) -> str:
        """A symmetric Q/DQ pair, the only kind that TensorRT takes."""
        if step is None:
            return value
        grid = self.constant(np.array(step, np.float32)), self.constant(np.array(0, np.int8))
        return self.add("DequantizeLinear", self.add("QuantizeLinear", value, *grid), *grid)

    def quantised(
        self, index: int, weight: np.ndarray, bias: np.ndarray, input_step: float
    ) -> tuple[str, str]:
        largest = np.abs(weight).reshape(len(weight), -1).max(axis=1)
        steps = np.maximum(largest / _MAX_WEIGHT, np.abs(bias) / (input_step * 2**30) + 1e-12)
        whole = np.rint(weight.T / steps).T.astype(np.int8)
        bias_steps = steps * input_step
        stored = {
            f"weight{index}": (whole, steps),
            f"bias{index}": (np.rint(bias / bias_steps).astype(np.int32), bias_steps),
        }
        weight_value, bias_value = (
            self.add(
                "DequantizeLinear",
                self.constant(values, name),
                self.constant(scale.astype(np.float32), f"{name}_step"),
                self.constant(np.zeros(len(scale), values.dtype)),
                axis=0,
            )
            for name, (values, scale) in stored.items()
        )
        return weight_value, bias_value


def _window(window: Window) -> dict[str, list[int]]:
    return {
        "kernel_shape": [window.size] * 2,
        "strides": [window.stride] * 2,
        "pads": [window.padding] * 4,
    }


def _activation_steps(layers: Layers, data: Dataset) -> list[float]:
    """For the input of each layer, from the largest values on some of the samples."""
    order = np.random.default_rng(0).permutation(len(data.samples))[:_CALIBRATION_TILES]
    model, peaks = ZFNet(layers), []
    with torch.no_grad():
        for index in order:
            found = model.activations(torch.from_numpy(data.middles(index, 1)[0]))
            peaks.append([values.abs().max().item() for values in found[:-1]])
    return (np.maximum(np.quantile(peaks, 0.98, axis=0), 1e-6) / 127).tolist()


def export(layers: Layers, data: Dataset, precision: str = "int8") -> Network:
    """`data` names the categories, and calibrates int8."""
    if precision not in PRECISIONS:
        raise ValueError(f"precision is {precision!r}, but must be one of {', '.join(PRECISIONS)}")
    real = np.dtype(np.float16 if precision == "float16" else np.float32)
    steps: list[float | None] = [None] * (len(layers) + 1)
    if precision == "int8":
        steps[:-1] = _activation_steps(layers, data)
    graph = _Graph()
    value = graph.rounded("tiles", steps[0])
    for index, (weight, bias) in enumerate(layers):
        step, next_step = steps[index : index + 2]
        if step is None or next_step is None:  # the last layer is tiny, and stays exact
            stored = (
                graph.constant(weight.astype(real), f"weight{index}"),
                graph.constant(bias.astype(real), f"bias{index}"),
            )
        else:
            stored = graph.quantised(index, weight, bias, step)
        if index == len(CONVOLUTIONS):
            value = graph.rounded(graph.add("Flatten", value), step)
        if index < len(CONVOLUTIONS):
            _, window, pool = CONVOLUTIONS[index]
            value = graph.rounded(graph.add("Conv", value, *stored, **_window(window)), next_step)
            if pool is not None:
                value = graph.rounded(graph.add("MaxPool", value, **_window(pool)), next_step)
        else:
            value = graph.rounded(graph.add("Gemm", value, *stored, transB=1), next_step)
        value = graph.rounded(
            graph.add("Relu" if index < len(layers) - 1 else "Sigmoid", value), next_step
        )
    graph.nodes[-1].output[0] = "probabilities"

    element = helper.np_dtype_to_tensor_dtype(real)
    tiles = helper.make_tensor_value_info("tiles", element, ["batch", 1, TILE, TILE])
    found = helper.make_tensor_value_info("probabilities", element, ["batch", len(data.categories)])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "zfnet", [tiles], [found], graph.constants),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
        producer_name="flawline",
    )
    helper.set_model_props(model, {"categories": json.dumps(data.categories)})
    onnx.checker.check_model(model)
    return Network(model.SerializeToString(), data.categories)


def read_layers(model: bytes) -> Layers:
    """The float weights of an exported ZF-Net, dequantised if need be."""
    stored = {
        c.name: numpy_helper.to_array(c) for c in onnx.load_from_string(model).graph.initializer
    }

    def read(name: str) -> np.ndarray:
        if name not in stored:
            raise ValueError("the network is not a ZF-Net that flawline exported")
        return np.ascontiguousarray((stored[name].T * stored.get(f"{name}_step", 1)).T, np.float32)

    return [(read(f"weight{k}"), read(f"bias{k}")) for k in range(len(CONVOLUTIONS) + 2)]
