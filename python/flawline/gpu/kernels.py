"""Compiles the CUDA sources that the wheel carries."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import cupy

from .. import _core

SOURCES = Path(_core.__file__).with_name("cuda")


@cache
def kernel(name: str) -> Any:
    # CuPy keys its cache on the text alone, and would keep a kernel whose headers have changed.
    headers = hashlib.sha256(b"".join(h.read_bytes() for h in sorted(SOURCES.rglob("*.h"))))
    text = f"{(SOURCES / f'{name}.cu').read_text()}// {headers.hexdigest()}\n"
    return cupy.RawKernel(text, name, ("--std=c++17", f"-I{SOURCES}"))


def launch_trial(index: int) -> None:
    """Raises unless kernels compile, with the headers that flawline's need, and run."""
    text = """#include <cuda_fp16.h>
    extern "C" __global__ void trial(__half* out) { *out = __float2half(7); }"""
    with cupy.cuda.Device(index):
        out = cupy.empty(1, cupy.float16)
        cupy.RawKernel(text, "trial", ("--std=c++17",))((1, 1), (1,), (out,))
        if out.get()[0] != 7:
            raise RuntimeError("a trial kernel gave a wrong answer")
