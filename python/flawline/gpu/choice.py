"""Which engines this machine has, and why it lacks the others."""

import os
import threading
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ..devices import UnavailableError, describe_gpu, gpu_index, import_library, require_gpu

if TYPE_CHECKING:
    from ..network.stored import Network
    from .engine import GpuEngine

CPU_ENGINE, GPU_ENGINES = "onnxruntime", ("tensorrt", "torch")
_GET_TENSORRT = "install flawline[tensorrt], or flawline[tensorrt-cu12] for CUDA 12"
_GET_TORCH = "install flawline[train], with a CUDA build of PyTorch"
_OPENING = threading.Lock()  # an engine is built once, and captures of CUDA graphs cannot overlap


def _library_version(name: str) -> str:
    """Or an UnavailableError that says what to install."""
    remedy = _GET_TENSORRT if name == "tensorrt" else _GET_TORCH
    library = import_library(name, remedy)
    if name == "tensorrt" and library.__version__.split(".")[0] not in ("10", "11"):
        raise UnavailableError(f"tensorrt is {library.__version__}, not 10 or 11: {remedy}")
    if name == "torch" and not library.version.cuda:
        raise UnavailableError(f"torch {library.__version__} is built without CUDA: {remedy}")
    import_library("onnx", remedy)
    return library.__version__


def describe_engine(name: str, index: int = 0) -> str:
    """Its version and device, or an UnavailableError that says why it would not work."""
    if name == CPU_ENGINE:
        from ..network.engines import import_runtime

        return f"{import_runtime().__version__} on the CPU"
    described = f"{_library_version(name)} on {describe_gpu(index)}"
    from .kernels import launch_trial

    try:
        launch_trial(index)
    except Exception as error:  # CuPy's share no base class
        raise UnavailableError(
            f"CuPy cannot run a kernel ({error}): install its ctk extra, as flawline's own do"
        ) from error
    return described


def choose_engine(device: str, engine: str | None) -> str:
    """Checks that device and engine are there. A GPU's default is TensorRT, if installed."""
    index = gpu_index(device)
    known = (CPU_ENGINE,) if index is None else GPU_ENGINES
    if engine not in (None, *known):
        raise ValueError(f"engine is {engine!r}, but on {device} must be {' or '.join(known)}")
    if index is None:
        return CPU_ENGINE
    require_gpu(index)
    engine = engine or next((name for name in known if find_spec(name)), None)
    if engine is None:
        raise UnavailableError(f"there is no GPU engine: {_GET_TENSORRT}; or {_GET_TORCH}")
    _library_version(engine)
    return engine


@lru_cache(maxsize=4)
def _built(network: "Network", index: int, name: str, process: int) -> "GpuEngine":
    describe_gpu(index)  # says so if CUDA cannot start here, as after a fork
    if name == "tensorrt":
        from .tensorrt_engine import TensorRtEngine

        return TensorRtEngine(network, index)
    from .torch_engine import TorchEngine

    return TorchEngine(network, index)


def open_gpu_engine(network: "Network", index: int, name: str) -> "GpuEngine":
    with _OPENING:
        return _built(network, index, name, os.getpid())
