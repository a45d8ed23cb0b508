"""This machine's GPUs, and the arrays on them. CuPy is imported only when one is used."""

import os
import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

_GET_CUPY = "install flawline[cuda13], or flawline[cuda12] for CUDA 12"
_SPAWN = 'if this process was forked from one that had used CUDA, start it by "spawn"'
# CuPy keeps pinned memory for good, so only what a stream's pushes need is pinned.
_MOST_PINNED_BYTES = 2**25


class UnavailableError(ValueError):
    """A device or an engine that this machine lacks."""


def import_library(name: str, remedy: str) -> Any:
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


def as_cupy(array: Any) -> Any:
    """In place, once all that its producer has queued is written."""
    cupy = import_library("cupy", _GET_CUPY)
    with cupy.cuda.Device(array.__dlpack_device__()[1]):
        shared = cupy.from_dlpack(array)
        cupy.cuda.get_current_stream().synchronize()
        return shared


def to_host(array: Any) -> Any:
    """Measurement runs on the CPU. What is not on a GPU is left as it is."""
    if not on_gpu(array):
        return array
    shared = as_cupy(array)
    if shared.nbytes > _MOST_PINNED_BYTES:
        return shared.get()
    return shared.get(out=import_module("cupyx").empty_pinned(shared.shape, shared.dtype))


def describe_gpu(index: int) -> str:
    runtime = import_library("cupy", _GET_CUPY).cuda.runtime
    try:
        count = runtime.getDeviceCount()
        found = runtime.getDeviceProperties(index) if index < count else None
    except runtime.CUDARuntimeError as error:
        forked = "cudaErrorInitializationError" in str(error)
        remedy = _SPAWN if forked else "install NVIDIA's driver"
        raise UnavailableError(f"CUDA finds no GPU ({error}): {remedy}") from error
    if found is None:
        raise UnavailableError(f"there is no GPU {index}: CUDA finds {count}")
    return f"{found['name'].decode()}, sm_{found['major']}{found['minor']}"


def _driver_gpu_count() -> int:
    """From the driver's management library, which leaves CUDA alone. Zero if that cannot say."""
    try:
        nvml = import_module("pynvml")
        nvml.nvmlInit()
    except Exception:  # it is missing on some systems, and has an error class of its own
        return 0
    count = nvml.nvmlDeviceGetCount()
    nvml.nvmlShutdown()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return count
    return min(count, sum(name.strip() not in ("", "-1") for name in visible.split(",")))


def require_gpu(index: int) -> None:
    """Starts CUDA only if in doubt, since a process that has started it cannot fork for it."""
    import_library("cupy", _GET_CUPY)
    if index >= _driver_gpu_count():
        describe_gpu(index)
