"""What the C adapter tells ONNX Runtime's TensorRT provider. That provider itself does not run."""

import ctypes
import subprocess
from pathlib import Path

import pytest
from test_c_library import RUNTIME

import flawline as fl
from flawline.network.onnx_files import export, read_layers
from flawline.network.stored import shipped_network

TENSORRT = 2


class Options(ctypes.Structure):
    _fields_ = (
        ("size_and_provider", ctypes.c_int32 * 2),
        ("library", ctypes.c_char_p),
        ("gpu_and_threads", ctypes.c_int32 * 2),
        ("cache_folder", ctypes.c_char_p),
    )


@pytest.fixture
def told(c_prefix, tmp_path, monkeypatch, capfd):
    header = next(c_prefix.parent.glob("onnxruntime/include/**/onnxruntime_c_api.h"), None)
    if header is None:
        pytest.skip("ONNX Runtime's headers are not beside FLAWLINE_PREFIX")
    source, runtime = Path(__file__).with_name("recording_runtime.cpp"), tmp_path / "runtime.so"
    flags = ["-std=c++17", "-shared", "-fPIC", f"-I{header.parent}"]
    subprocess.run(["c++", *flags, source, "-o", runtime], check=True)
    monkeypatch.setenv("REAL_RUNTIME", RUNTIME)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    c = ctypes.CDLL(next(c_prefix.glob("**/libflawline.so")))

    def open_on_tensorrt(network, folder=None):
        fl.SurfaceInspector(network=network).save(tmp_path / "r")
        recipe, classifier = ctypes.c_void_p(), ctypes.c_void_p()
        assert c.flawline_recipe_load(bytes(tmp_path / "r"), ctypes.byref(recipe)) == 0
        options = Options((ctypes.sizeof(Options), TENSORRT), bytes(runtime), (1, 1), folder)
        assert c.flawline_onnx_open(recipe, ctypes.byref(options), ctypes.byref(classifier)) == 0
        return dict(line.split("=", 1) for line in capfd.readouterr().out.splitlines())

    return open_on_tensorrt


def test_precision_profile_and_a_cache_for_each_network(told, tmp_path):
    shipped = shipped_network()
    first = told(shipped)
    folder = Path(first.pop("trt_engine_cache_path"))
    assert first == {
        "device_id": "1",
        "trt_int8_enable": "1",
        "trt_fp16_enable": "1",
        "trt_engine_cache_enable": "1",
        "trt_profile_min_shapes": "tiles:1x1x224x224",
        "trt_profile_opt_shapes": "tiles:64x1x224x224",
        "trt_profile_max_shapes": "tiles:64x1x224x224",
    }
    assert folder.parent == tmp_path / "flawline" / "plans" and folder.stat().st_mode & 0o77 == 0

    (folder / "stale.engine").touch()
    assert told(shipped)["trt_engine_cache_path"] == str(folder) and not any(folder.iterdir())

    floats = told(export(read_layers(shipped.model), shipped.categories), bytes(tmp_path / "own"))
    other = Path(floats["trt_engine_cache_path"])
    assert other.parent == tmp_path / "own" and other.name != folder.name
    assert floats["trt_int8_enable"] == "0"
