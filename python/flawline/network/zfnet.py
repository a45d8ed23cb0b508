"""ZF-Net in PyTorch, with one sigmoid for each category."""

import torch
from torch import nn
from torch.nn import functional

from .architecture import CONVOLUTIONS, Layers, Window


def pooled(values: torch.Tensor, pool: Window | None) -> torch.Tensor:
    return values if pool is None else functional.max_pool2d(values, *pool)


class ZFNet(nn.Module):
    def __init__(self, layers: Layers) -> None:
        super().__init__()
        self.weights = nn.ParameterList(torch.tensor(weight) for weight, _ in layers)
        self.biases = nn.ParameterList(torch.tensor(bias) for _, bias in layers)

    def activations(self, tiles: torch.Tensor) -> list[torch.Tensor]:
        """The input, then each layer's output; the last is the logits."""
        found = [tiles]
        for layer, weight, bias in zip(CONVOLUTIONS, self.weights, self.biases, strict=False):
            values = functional.conv2d(found[-1], weight, bias, *layer.window[1:])
            # Pooling commutes with the ReLU, and leaves it less to do.
            found.append(pooled(values, layer.pool).relu())
        found.append(
            functional.linear(found[-1].flatten(1), self.weights[-2], self.biases[-2]).relu()
        )
        return [*found, functional.linear(found[-1], self.weights[-1], self.biases[-1])]

    def forward(self, tiles: torch.Tensor) -> tuple[torch.Tensor, None]:
        return self.activations(tiles)[-1], None

    def layers(self) -> Layers:
        pairs = zip(self.weights, self.biases, strict=True)
        return [
            (weight.numpy(force=True).copy(), bias.numpy(force=True).copy())
            for weight, bias in pairs
        ]
