"""ZF-Net in PyTorch, with one sigmoid for each category."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from .architecture import CONVOLUTIONS, MAX_INPUT, MAX_WEIGHT, Layers, Window


def pooled(values: torch.Tensor, pool: Window | None) -> torch.Tensor:
    return values if pool is None else functional.max_pool2d(values, *pool)


def _rounded(values: torch.Tensor, step: float | torch.Tensor, most: int) -> torch.Tensor:
    """As int8 will hold them. Gradients pass as if they were only clipped."""
    steps = (values.float() / step).clamp(-most, most)
    return (steps + (steps.round() - steps).detach()) * step


class ZFNet(nn.Module):
    """With `input_steps`, one for each layer, it rounds as it will in int8."""

    def __init__(self, layers: Layers, input_steps: Sequence[float] = ()) -> None:
        super().__init__()
        self.weights = nn.ParameterList(torch.tensor(weight) for weight, _ in layers)
        self.biases = nn.ParameterList(torch.tensor(bias) for _, bias in layers)
        self.input_steps = list(input_steps)

    def activations(self, tiles: torch.Tensor) -> list[torch.Tensor]:
        """The input, then each layer's output; the last is the logits."""
        found = [tiles]
        for index, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values, last = found[-1], index == len(self.weights) - 1
            if self.input_steps:
                values = _rounded(values, self.input_steps[index], MAX_INPUT)
            if self.input_steps and not last:
                largest = weight.detach().abs().amax(tuple(range(1, weight.ndim)), keepdim=True)
                weight = _rounded(weight, largest.clamp(min=1e-12) / MAX_WEIGHT, MAX_WEIGHT)
            if index < len(CONVOLUTIONS):
                window, pool = CONVOLUTIONS[index]
                # Pooling commutes with the ReLU, and leaves it less to do.
                values = pooled(functional.conv2d(values, weight, bias, *window[1:]), pool)
            else:
                values = functional.linear(values.flatten(1), weight, bias)
            found.append(values if last else values.relu())
        return found

    def forward(self, tiles: torch.Tensor) -> tuple[torch.Tensor, None]:
        return self.activations(tiles)[-1], None

    def layers(self) -> Layers:
        pairs = zip(self.weights, self.biases, strict=True)
        return [
            (weight.numpy(force=True).copy(), bias.numpy(force=True).copy())
            for weight, bias in pairs
        ]
