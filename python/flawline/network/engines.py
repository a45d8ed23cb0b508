"""Engines turn normalised tiles into probabilities, and know nothing else."""

import os
import threading
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from .. import _core


class Engine(Protocol):
    batch_size: int

    def __call__(self, tiles: np.ndarray, /) -> np.ndarray:
        """From float32 [tiles, 1, 224, 224] to [tiles, categories]."""


def import_runtime() -> Any:
    # It must be set before the library loads: a fab's software may open no connection.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


@lru_cache(maxsize=4)
def open_session(model: bytes, threads: int) -> Any:
    onnxruntime = import_runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Spinning would take the cores from the core's own threads between batches.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        raise ValueError(f"ONNX Runtime cannot load the network: {error}") from error


class OnnxEngine:
    """ONNX Runtime on the CPU, for any network. It is loaded when the first tile comes."""

    batch_size = 8

    def __init__(self, model: bytes) -> None:
        self._model = model

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        session = self._session()
        (entry,) = session.get_inputs()
        tiles = tiles.astype(np.float16 if "float16" in entry.type else np.float32, copy=False)
        if entry.shape[0] == 1:  # exported without a batch axis that can grow
            return np.vstack([session.run(None, {entry.name: tile[None]})[0] for tile in tiles])
        return session.run(None, {entry.name: tiles})[0]

    def _session(self) -> Any:
        # A forked child has none of the session's threads, and would wait for them for ever.
        return open_session(self._model, _core.get_threads() if os.getpid() == _PROCESS else 1)


class TileEngine(OnnxEngine):
    """For a scan. A tile for each thread is faster than all threads on each small layer."""

    batch_size = 2

    def __init__(self, model: bytes) -> None:
        super().__init__(model)
        self.concurrent_calls = _core.get_threads()
        self._opening = threading.Lock()

    def _session(self) -> Any:
        with self._opening:
            return open_session(self._model, 1)


_PROCESS = os.getpid()
