"""Takes the core's strips to the GPU, and their tiles to an engine. Tiles never come back."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import cupy
import cupyx
import numpy as np

from .. import _core
from .._core import TILE
from ..devices import as_cupy
from .kernels import kernel

_ROW_GROUPS = 28  # blocks that share a tile
_BLOCK_BYTES = 2**24  # a batch of 8-bit tiles, with their background
_BLOCKS = 3  # one fills while another goes up; the third takes up the slack
_ALIGNMENT = 256


@cache
def _streams(index: int) -> tuple[Any, Any]:
    """Scans share them, because CuPy pools memory by stream."""
    with cupy.cuda.Device(index):
        return cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)


@dataclass
class _Block:
    """Packed strips in pinned memory, and the place on the GPU that they were packed for."""

    host: Any = ()
    device: Any = None
    used: int = 0
    strips: list[tuple[int, int]] = field(default_factory=list)  # each one's start and tile count
    sent: Future[None] | None = None


@dataclass
class _Batch:
    tiles: Any
    free: Any = None  # the event after which it may be written again


class _Feeder:
    """One stream uploads and gathers, while on another the engine runs."""

    def __init__(self, engine: Any, index: int) -> None:
        self._engine, self._device = engine, cupy.cuda.Device(index)
        self._upload, self._compute = _streams(index)
        self._found: list[Any] = []
        self._filled = 0
        shape, dtype = (engine.batch_size, 1, TILE, TILE), getattr(engine, "tile_dtype", "f2")
        self._batches = [_Batch(self.empty(shape, dtype)) for _ in range(2)]

    def empty(self, shape: Any, dtype: Any) -> Any:
        with self._device, self._upload:
            return cupy.empty(shape, dtype)

    def send(self, block: _Block) -> None:
        """Returns once the block may be filled again."""
        with self._device, self._upload:
            block.device[: block.used].set(block.host[: block.used], self._upload)
            arrived = self._upload.record()
            for start, count in block.strips:
                self._gather(block.device[start:], count)
            arrived.synchronize()

    def finish(self) -> np.ndarray:
        with self._device:
            if self._filled:
                self._classify()
            with self._compute:
                return cupy.concatenate(self._found).get() if self._found else np.empty(0)

    def wait(self) -> None:
        self._upload.synchronize()
        self._compute.synchronize()

    def _gather(self, packed: Any, tiles: int) -> None:
        first = 0
        while first < tiles:
            batch = self._batches[0].tiles[self._filled :]
            count = min(tiles - first, len(batch))
            arguments = packed, np.int32(first), batch, np.int32(batch.itemsize)
            kernel("gather_tiles")((count, _ROW_GROUPS), (TILE,), arguments)
            first, self._filled = first + count, self._filled + count
            if count == len(batch):
                self._classify()

    def _classify(self) -> None:
        full, other = self._batches
        self._compute.wait_event(self._upload.record())
        with self._compute:
            found = cupy.from_dlpack(self._engine(full.tiles[: self._filled]))
            if found.ndim != 2 or len(found) != self._filled:
                raise ValueError("the engine must give a row of probabilities for each tile")
            self._found.append(found.astype(cupy.float32))  # a copy: the engine may reuse its own
        full.free = self._compute.record()
        if other.free:
            self._upload.wait_event(other.free)
        self._batches, self._filled = [other, full], 0


class Tiling:
    """For one scan. Measurement only copies the chosen tiles out; a thread of its own sends them.

    `scan` is the whole of it, if that is on a GPU already: then its tiles are gathered in place.
    """

    def __init__(self, engine: Any, index: int, scan: Any = None) -> None:
        self._scan = scan = None if scan is None else as_cupy(scan)
        in_place = (
            scan is not None
            and scan.dtype.kind == "u"  # floats are converted on the host
            and (scan.device.id, *scan.strides[1:]) == (index, scan.itemsize)
        )
        self._resident = (scan.data.ptr, scan.strides[0]) if in_place else (0, 0)
        if engine.batch_size < 1:
            raise ValueError("the engine's batch size must be at least 1")
        self._batch_size, self._device = engine.batch_size, cupy.cuda.Device(index)
        self._blocks = [_Block() for _ in range(_BLOCKS)]
        self._sender = ThreadPoolExecutor(1, "flawline-gpu")
        self._feeder = _Feeder(engine, index)

    def add_strip(self, strip: _core.Strip) -> None:
        size = -(-strip.packed_size(self._resident) // _ALIGNMENT) * _ALIGNMENT
        if self._blocks[0].used + size > len(self._blocks[0].host):
            self._hand_over()
        block = self._blocks[0]
        if size > len(block.host):
            room = max(2 * size, _BLOCK_BYTES)
            with self._device:
                block.host = cupyx.empty_pinned(room, "u1")
            block.device = self._feeder.empty(room, "u1")
        strip.pack(self._resident, block.host[block.used :], block.device.data.ptr + block.used)
        block.strips.append((block.used, strip.count))
        block.used += size
        if sum(count for _, count in block.strips) >= self._batch_size:
            self._hand_over()

    def finish(self) -> np.ndarray:
        last, *earlier = self._blocks
        for block in earlier:
            if block.sent:
                block.sent.result()
        if last.strips:
            self._feeder.send(last)
        return self._feeder.finish()

    def __del__(self) -> None:
        # An abandoned scan's buffers must not return to the pools while they are in use.
        if hasattr(self, "_feeder"):
            self._sender.shutdown(cancel_futures=True)
            self._feeder.wait()

    def _hand_over(self) -> None:
        full = self._blocks[0]
        if not full.strips:
            return
        full.sent = self._sender.submit(self._feeder.send, full)
        self._blocks = [*self._blocks[1:], full]
        block = self._blocks[0]
        if block.sent:
            block.sent.result()  # this is what holds the scan back
        block.used, block.strips, block.sent = 0, [], None
