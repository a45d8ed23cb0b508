"""This machine's GPUs, and the arrays on them. CuPy is imported only when one is used."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

_GET_CUPY = "install flawline[cuda13], or flawline[cuda12] for CUDA 12"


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
    return shared.get(out=import_module("cupyx").empty_pinned(shared.shape, shared.dtype))


def describe_gpu(index: int) -> str:
    runtime = import_library("cupy", _GET_CUPY).cuda.runtime
    try:
        count = runtime.getDeviceCount()
    except runtime.CUDARuntimeError as error:
        raise UnavailableError(f"CUDA finds no GPU ({error}): install NVIDIA's driver") from error
    if index >= count:
        raise UnavailableError(f"there is no GPU {index}: CUDA finds {count}")
    found = runtime.getDeviceProperties(index)
    return f"{found['name'].decode()}, sm_{found['major']}{found['minor']}"
