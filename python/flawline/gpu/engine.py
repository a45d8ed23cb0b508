"""What the GPU engines share: a stream of their own, and the hand-over of arrays to it."""

import threading
from typing import Any

import cupy

from .._core import TILE


def _nan_where_spoilt(tiles: Any) -> Any:
    """Zero for a tile of numbers. Rounding, pooling and ReLUs may all turn NaN into a number."""
    return 0 * tiles.reshape(len(tiles), -1).sum(axis=1, dtype=cupy.float32, keepdims=True)


class GpuEngine:
    """Calls are asynchronous, in the order of CuPy's current stream. Threads may share it."""

    batch_size = 256
    tile_dtype = "f4"  # float16 would put some pixels on another of int8's steps than the CPU does

    def __init__(self, index: int, categories: int) -> None:
        self._device, self._categories = cupy.cuda.Device(index), categories
        self._lock = threading.Lock()
        with self._device:
            self._stream = cupy.cuda.Stream(non_blocking=True)

    def __call__(self, tiles: Any) -> Any:
        """From any DLPack array of [tiles, 1, 224, 224] to CuPy's float32 [tiles, categories]."""
        with self._lock, self._device:
            caller = cupy.cuda.get_current_stream()
            own = isinstance(tiles, cupy.ndarray)
            # The producer makes the current stream wait for what it still has to write.
            tiles = tiles if own else cupy.from_dlpack(tiles)
            if tiles.shape[1:] != (1, TILE, TILE) or tiles.dtype.kind != "f":
                raise ValueError(
                    f"the tiles are {tiles.dtype} {tiles.shape}, not floats of (N, 1, 224, 224)"
                )
            found = cupy.empty((len(tiles), self._categories), cupy.float32)
            self._stream.wait_event(caller.record())
            with self._stream:
                for first in range(0, len(tiles), self.batch_size):
                    part = slice(first, first + self.batch_size)
                    found[part] = self._run(tiles[part]) + _nan_where_spoilt(tiles[part])
            caller.wait_event(self._stream.record())
            if not own:  # another library's allocator knows nothing of this stream
                self._stream.synchronize()
            return found

    def _run(self, tiles: Any) -> Any:
        """At most a batch, on the engine's stream. The answer lasts until the next call."""
        raise NotImplementedError
