"""Gets training pixels from the inspector itself, so that training and inspection see the same."""

import numpy as np

from .. import _core
from ..fields import nested
from ..io.images import Image
from ..network.stored import Network
from ..result import Result
from ..surface.inspector import SurfaceInspector
from .samples import STEPS, TILE


class _Recorder:
    batch_size = 64

    def __init__(self) -> None:
        self.tiles: list[np.ndarray] = []

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        self.tiles.extend(np.rint(tiles[:, 0] * STEPS).astype(np.int8))
        return np.ones((len(tiles), 1), np.float32)


class Normaliser:
    def __init__(self, recipe: SurfaceInspector | None = None) -> None:
        fields = (recipe or SurfaceInspector(network=None))._fields
        self.rules = {name: value for name, value in fields.items() if "/" not in name}
        every_tile = Network(b"", ("no_defects",)).fields(0.5, all_tiles=True)
        self._recipe = SurfaceInspector._from_fields(fields | nested("network", every_tile))

    def __call__(self, image: Image) -> tuple[np.ndarray, Result]:
        """The image as the network sees it, at least a tile each way; and what was measured."""
        recorder = _Recorder()
        result = self._recipe.inspect(image, engine=recorder)
        whole = np.zeros((max(result.height, TILE), max(result.width, TILE)), np.int8)
        columns = -(-result.width // TILE)
        for index, tile in enumerate(recorder.tiles):
            x, y, _, _ = _core.tile_box(*divmod(index, columns), result.width, result.height)
            whole[y : y + TILE, x : x + TILE] = tile
        return whole, result
