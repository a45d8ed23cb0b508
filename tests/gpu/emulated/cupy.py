"""The little of CuPy that flawline uses, on the CPU. Kernels are built with AddressSanitizer."""

import ctypes
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np

EMULATED = True
float16, float32 = np.float16, np.float32
_libc = ctypes.CDLL(None)


class ndarray(np.ndarray):
    device = SimpleNamespace(id=0)

    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data)

    def __dlpack_device__(self):
        return 2, 0

    def get(self, out=None):
        out = np.empty(self.shape, self.dtype) if out is None else out
        out[...] = self
        return out

    def set(self, values, stream):
        self[...] = values


def empty(shape, dtype):
    """Poisoned, and of the exact size, so that the sanitizer sees a step past its end."""
    size, address = int(np.prod(shape)) * np.dtype(dtype).itemsize, ctypes.c_void_p()
    assert _libc.posix_memalign(ctypes.byref(address), 256, ctypes.c_size_t(size)) == 0
    ctypes.memset(address, 0xFF, size)
    return ndarray(shape, dtype, (ctypes.c_char * size).from_address(address.value))


def asarray(values):
    array = empty(values.shape, values.dtype)
    array[...] = values
    return array


def concatenate(arrays):
    return asarray(np.concatenate(arrays))


def from_dlpack(array):
    assert isinstance(array, ndarray)
    return array


class Stream(nullcontext):
    def __init__(self, non_blocking=False):
        super().__init__()
        self.ptr = id(self) if non_blocking else 0

    def record(self):
        return self

    def wait_event(self, event):
        assert isinstance(event, Stream)

    def synchronize(self):
        pass


class RawKernel:
    def __init__(self, text, name, options):
        text += f"""extern "C" void run(unsigned x, unsigned y, unsigned n, long long* values) {{
            launch({name}, x, y, n, values); }}"""
        text = f'#include "cuda_fp16.h"\n{text}'  # for the threads' indices
        flags = "-O1 -g -shared -fPIC -fsanitize=address,undefined -fno-sanitize-recover"
        with tempfile.TemporaryDirectory() as folder:
            command = ["g++", *flags.split(), *options, f"-I{Path(__file__).parent}", "-xc++", "-"]
            subprocess.run([*command, "-o", f"{folder}/k.so"], input=text.encode(), check=True)
            self._run = ctypes.CDLL(f"{folder}/k.so").run

    def __call__(self, grid, block, arguments):
        values = [one.data.ptr if isinstance(one, ndarray) else int(one) for one in arguments]
        self._run(*grid, *block, (ctypes.c_longlong * len(values))(*values))


cuda = SimpleNamespace(
    Device=nullcontext,
    Stream=Stream,
    get_current_stream=Stream,
    runtime=SimpleNamespace(
        CUDARuntimeError=OSError,
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda index: {"name": b"Emulated", "major": 9, "minor": 0},
        memcpy=lambda target, source, size, kind: ctypes.memmove(target, source, size),
        streamSynchronize=lambda stream: None,
    ),
)
