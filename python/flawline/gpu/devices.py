"""Which devices and engines this machine has, and why it lacks the others."""

import re
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..network.stored import Network
    from .engine import GpuEngine

CPU_ENGINE, GPU_ENGINES = "onnxruntime", ("tensorrt", "torch")
_GET_CUPY = "install flawline[cuda13], or flawline[cuda12] for CUDA 12"
_GET_TENSORRT = "install flawline[tensorrt]"
_GET_TORCH = "install flawline[train], with a CUDA build of PyTorch"


class UnavailableError(ValueError):
    """A device or an engine that this machine lacks."""


def _library(name: str, remedy: str) -> Any:
    try:
        return import_module(name)
    except (ImportError, OSError, RuntimeError) as error:
        state = f"does not load ({error})" if find_spec(name) else "is not installed"
        raise UnavailableError(f"{name} {state}: {remedy}") from error


def gpu_index(device: str) -> int | None:
    """None for the CPU."""
    found = re.fullmatch(r"cpu|cuda(?::(\d+))?", str(device))
    if found is None:
        raise ValueError(f"device is {device!r}, but must be cpu, cuda or cuda:N")
    return None if device == "cpu" else int(found[1] or 0)


def on_gpu(array: Any) -> bool:
    cuda, managed = 2, 13  # DLPack's device types
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in (cuda, managed)


def to_host(array: Any) -> Any:
    """Measurement runs on the CPU. What is not on a GPU is left as it is."""
    if not on_gpu(array):
        return array
    describe_gpu(0)
    from .tiling import download

    return download(array)


def describe_gpu(index: int) -> str:
    runtime = _library("cupy", _GET_CUPY).cuda.runtime
    try:
        count = runtime.getDeviceCount()
    except runtime.CUDARuntimeError as error:
        raise UnavailableError(f"CUDA finds no GPU ({error}): install NVIDIA's driver") from error
    if index >= count:
        raise UnavailableError(f"there is no GPU {index}: CUDA finds {count}")
    found = runtime.getDeviceProperties(index)
    return f"{found['name'].decode()}, sm_{found['major']}{found['minor']}"


def describe_engine(name: str, index: int = 0) -> str:
    """Its version and device, or an UnavailableError that says what to install."""
    if name == CPU_ENGINE:
        from ..network.engines import import_runtime

        return f"{import_runtime().__version__} on the CPU"
    remedy = _GET_TENSORRT if name == "tensorrt" else _GET_TORCH
    library = _library(name, remedy)
    if name == "tensorrt" and library.__version__.split(".")[0] not in ("10", "11"):
        raise UnavailableError(f"tensorrt is {library.__version__}, not 10 or 11: {remedy}")
    if name == "torch" and not library.version.cuda:
        raise UnavailableError(f"torch {library.__version__} is built without CUDA: {remedy}")
    _library("onnx", remedy)
    return f"{library.__version__} on {describe_gpu(index)}"


def choose_engine(device: str, engine: str | None) -> str:
    """Checks that the engine works on the device. A GPU's default is TensorRT, if installed."""
    index = gpu_index(device)
    known = (CPU_ENGINE,) if index is None else GPU_ENGINES
    if engine not in (None, *known):
        raise ValueError(f"engine is {engine!r}, but on {device} must be {' or '.join(known)}")
    if index is None:
        return CPU_ENGINE
    describe_gpu(index)
    engine = engine or next((name for name in known if find_spec(name)), None)
    if engine is None:
        raise UnavailableError(f"there is no GPU engine: {_GET_TENSORRT}, or {_GET_TORCH}")
    describe_engine(engine, index)
    return engine


@lru_cache(maxsize=4)
def open_gpu_engine(network: "Network", index: int, name: str) -> "GpuEngine":
    if name == "tensorrt":
        from .tensorrt_engine import TensorRtEngine

        return TensorRtEngine(network, index)
    from .torch_engine import TorchEngine

    return TorchEngine(network, index)
