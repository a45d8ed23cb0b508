"""How training from scratch starts: ZF-Net with scaffolding, which is later taken away.

Batch normalisation, a first dense layer that treats all positions alike, and a map of where the
defects are make it learn from few tiles. The plain ZF-Net that it turns into computes the same
function.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import nn

from ..fields import Fields
from ..network.architecture import CONVOLUTIONS, POSITIONS, WIDTHS, Layers
from ..network.zfnet import pooled
from .samples import TILE, Shape, category_vector

_MAP_SIDE, _MAP_STEP, _MAP_START = 12, 16, 14.5  # the last convolution's grid, in pixels
_SHAPE_CATEGORIES = slice(3, None)
MAP_CHANNELS = 9


def defect_map(rules: Fields, shapes: list[Shape]) -> np.ndarray:
    """Each shape category where its defects lie, and last, marks that sum to their number."""
    found = np.zeros((MAP_CHANNELS, _MAP_SIDE, _MAP_SIDE), np.float32)
    for shape in shapes:
        categories = category_vector(rules, [shape])
        if categories[0]:
            continue
        points = np.array(shape[1])
        if len(points) > 1:
            steps = np.linspace(0, 1, 8)[:, np.newaxis, np.newaxis]
            dense = (points[:-1] + steps * np.diff(points, axis=0)).swapaxes(0, 1).reshape(-1, 2)
            inside = ((dense >= 0) & (dense <= TILE)).all(axis=1)
            points = dense[inside] if inside.any() else dense[:1]
        x, y = np.clip((points - _MAP_START) // _MAP_STEP, 0, _MAP_SIDE - 1).astype(int).T
        found[:-1, y, x] = np.maximum(found[:-1, y, x], categories[_SHAPE_CATEGORIES, np.newaxis])
        for end in (0, -1):
            found[-1, y[end], x[end]] += 0.5
    return found


class Scaffold(nn.Module):
    def __init__(self, categories: int, width: str) -> None:
        super().__init__()
        *widths, hidden = 1, *WIDTHS[width]
        self.convolutions = nn.ModuleList(
            nn.Conv2d(*sizes, *layer.window, bias=False)
            for sizes, layer in zip(pairwise(widths), CONVOLUTIONS, strict=True)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(channels) for channels in widths[1:])
        self.map = nn.Conv2d(widths[-1], MAP_CHANNELS, 1)
        self.hidden = nn.Linear(widths[-1], hidden)
        self.output = nn.Linear(hidden, categories)
        nn.init.constant_(self.map.bias, -4)  # type: ignore[arg-type]

    def forward(self, values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        for convolution, norm, layer in zip(
            self.convolutions, self.norms, CONVOLUTIONS, strict=True
        ):
            # Only a positive scale commutes with the pooling before it.
            norm.get_parameter("weight").data.clamp_(min=1e-3)
            last = layer is CONVOLUTIONS[-1]
            values = norm(pooled(convolution(values), None if last else layer.pool)).relu()
        summed = pooled(values, CONVOLUTIONS[-1].pool).sum(dim=(2, 3)) / 4
        return self.output(self.hidden(summed).relu()), self.map(values)

    def layers(self) -> Layers:
        state = {name: value.numpy(force=True) for name, value in self.state_dict().items()}
        plain = []
        for k in range(len(CONVOLUTIONS)):
            scale = state[f"norms.{k}.weight"] / np.sqrt(state[f"norms.{k}.running_var"] + 1e-5)
            bias = state[f"norms.{k}.bias"] - scale * state[f"norms.{k}.running_mean"]
            plain.append((state[f"convolutions.{k}.weight"] * scale[:, None, None, None], bias))
        plain.append((np.repeat(state["hidden.weight"] / 4, POSITIONS, 1), state["hidden.bias"]))
        return [*plain, (state["output.weight"], state["output.bias"])]
