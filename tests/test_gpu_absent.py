"""What can be checked of the GPU path without a GPU."""

import ctypes
import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest

import flawline as fl
from flawline import _core
from flawline.cli import main

SOURCES = Path(_core.__file__).with_name("cuda")
KERNELS = ["finish_layer.cu", "gather_tiles.cu"]
GPU_TESTS = Path(__file__).with_name("gpu")


def installed_file(package, name):
    found = [f for one in distributions(name=package) for f in one.files if f.name == name]
    return found[0].locate() if found else pytest.skip(f"{package} is not installed")


@pytest.mark.parametrize("name", KERNELS)
def test_the_wheels_kernels_compile_with_nvrtc(name):
    library = installed_file("nvidia-cuda-nvrtc", "libnvrtc.so.13")
    headers = installed_file("nvidia-cuda-runtime", "cuda_fp16.h").parent
    nvrtc, program = ctypes.CDLL(library), ctypes.c_void_p()
    text = (SOURCES / name).read_bytes()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, b"k.cu", 0, None, None) == 0
    flags = [f.encode() for f in ("-arch=sm_90", "--std=c++17", f"-I{SOURCES}", f"-I{headers}")]
    status = nvrtc.nvrtcCompileProgram(program, 4, (ctypes.c_char_p * 4)(*flags))
    nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(1 << 20))
    assert (status, log.value) == (0, b"")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("name", KERNELS)
def test_the_wheels_kernels_compile_with_nvcc(name, tmp_path):
    flags = ["-arch=sm_90", "-std=c++17", "-cubin", "-Werror=all-warnings", f"-I{SOURCES}"]
    subprocess.run(["nvcc", *flags, SOURCES / name, "-o", tmp_path / "k"], check=True)
    assert Path(name).stem.encode() in (tmp_path / "k").read_bytes()


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("g++"), reason="needs GCC on Linux")
@pytest.mark.parametrize("name", ["test_tiling.py", "test_tensorrt_contract.py"])
def test_emulated_under_address_sanitizer(name):
    libraries = [
        subprocess.check_output(["g++", f"-print-file-name={one}.so"], text=True).strip()
        for one in ("libasan", "libstdc++")
    ]
    settings = {
        "PYTHONPATH": str(GPU_TESTS / "emulated"),
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    command = [sys.executable, "-m", "pytest", "-qx", "--capture=sys", GPU_TESTS / name]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr


def test_a_missing_device_is_an_error_that_names_what_to_install(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(ValueError, match=r"cupy is not installed: install flawline\[cuda13\]"):
        fl.SurfaceInspector(device="cuda")
    fl.SurfaceInspector().save(tmp_path / "r")
    (tmp_path / "scan.png").touch()
    assert main(["inspect", str(tmp_path / "r"), str(tmp_path), "--device=cuda"]) == 2
    assert main(["info"]) == 0
    printed = capsys.readouterr()
    assert "flawline[cuda13]" in printed.err and "engine onnxruntime: works" in printed.out
    assert "tensorrt is not installed: install flawline[tensorrt]" in printed.out


@pytest.mark.parametrize("choice", [{"device": "gpu"}, {"engine": "torch"}, {"device": "cuda:"}])
def test_an_unknown_choice_is_refused(choice):
    with pytest.raises(ValueError, match="must be"):
        fl.SurfaceInspector(**choice)
