"""A contract test: the TensorRT engine against a stand-in, and not against TensorRT."""

import sys
from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import onnx
import pytest
import tensorrt_stand_in as trt

import flawline as fl
from flawline.gpu import choice
from flawline.network.stored import shipped_network
from flawline.simulate import glass_scan

pytestmark = pytest.mark.gpu
pytest.importorskip("platformdirs")
TILES = np.random.default_rng(0).normal(size=(300, 1, 224, 224)).astype(np.float16)
RUN = ["set_input_shape", "set_tensor_address", "set_tensor_address", "execute_async_v3"]
BUILD = ["create_network", "parse", "add_optimization_profile", "build_serialized_network"]
LOAD = ["deserialize_cuda_engine", "create_execution_context"]


def brightest(batch="N", categories=("peak",)):
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        g (float[{batch}, 1, 224, 224] x) => (float[{batch}, 1] y) {{
            y = ReduceMax <axes = [2, 3], keepdims = 0> (x) }}""")
    return fl.Network(model.SerializeToString(), categories)


def opened(network=None):
    choice._built.cache_clear()
    trt.calls.clear()
    return choice.open_gpu_engine(network or brightest(), 0, "tensorrt")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", trt)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    yield tmp_path / "flawline" / "plans"
    trt.failing.clear()
    choice._built.cache_clear()
    for name in ("plans", "tensorrt_engine"):
        sys.modules.pop(f"flawline.gpu.{name}", None)


def test_call_order():
    found = opened()(cupy.asarray(TILES)).get()
    assert trt.calls == BUILD + LOAD + RUN * 2
    np.testing.assert_array_equal(found, TILES.max(axis=(2, 3)))


def test_a_network_for_one_tile_at_a_time():
    found = opened(brightest(1))(cupy.asarray(TILES[:3])).get()
    np.testing.assert_array_equal(found, TILES[:3].max(axis=(2, 3)))


def test_a_plan_is_reused_only_for_the_same_network_version_gpu_and_profile(cache, monkeypatch):
    engine = opened()
    opened()
    assert trt.calls == LOAD and cache.stat().st_mode & 0o77 == 0
    opened(brightest("M"))
    for target, name, value in [
        (trt, "__version__", "10.8.0"),
        (sys.modules[type(engine).__module__], "describe_gpu", lambda index: "Another, sm_86"),
        (type(engine), "batch_size", 64),
    ]:
        monkeypatch.setattr(target, name, value)
        opened()
        assert trt.calls == BUILD + LOAD
    assert len(list(cache.iterdir())) == 5


@pytest.mark.parametrize("kept", [0, 20, -1])
def test_a_cut_off_plan_is_rebuilt(cache, kept):
    opened()
    (path,) = cache.iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:kept])
    opened()
    assert trt.calls == BUILD + LOAD and path.read_bytes() == whole


def test_a_plan_that_tensorrt_refuses_is_rebuilt(cache, monkeypatch):
    opened()
    (old,) = cache.iterdir()
    monkeypatch.setattr(trt, "__version__", "11.1.0")
    opened()
    (new,) = set(cache.iterdir()) - {old}
    old.replace(new)
    opened()
    assert trt.calls == LOAD[:1] + BUILD + LOAD


def test_a_cache_that_cannot_be_written(cache):
    cache.parent.write_text("a file is in the way")
    with pytest.warns(UserWarning, match="built again"):
        assert opened()(cupy.asarray(TILES[:1])).get() == TILES[0].max()


@pytest.mark.parametrize("call", sorted({*BUILD, *LOAD, *RUN}))
def test_each_failure_is_an_error_with_tensorrts_message(call):
    trt.failing.add(call)
    with pytest.raises((RuntimeError, ValueError), match=f"TensorRT.*planted fault in {call}"):
        opened()(cupy.asarray(TILES[:2]))
    assert trt.calls[-1] == call


@pytest.mark.parametrize("part", ["Builder", "Runtime"])
def test_a_library_that_cannot_start_says_why(part):
    trt.failing.add(part)
    with pytest.raises(RuntimeError, match=f"could not start.*planted fault in {part}"):
        opened()


def test_threads_that_come_at_once_build_one_engine():
    choice._built.cache_clear()
    trt.calls.clear()
    with ThreadPoolExecutor(16) as pool:
        engines = set(
            pool.map(choice.open_gpu_engine, [brightest()] * 16, [0] * 16, ["tensorrt"] * 16)
        )
    assert len(engines) == 1 and trt.calls == BUILD + LOAD


def test_nan_in_a_tile_is_not_lost_in_int8():
    tiles = TILES[:2].copy()
    tiles[1, 0, 100, 100] = np.nan
    found = opened(shipped_network())(cupy.asarray(tiles)).get()
    assert np.isfinite(found[0]).all() and np.isnan(found[1]).all()


def test_it_works_only_if_a_kernel_runs(monkeypatch):
    assert choice.describe_engine("tensorrt").startswith("11.0.0 on ")

    def missing(*_):
        raise OSError("libnvrtc.so is missing")

    monkeypatch.setattr(cupy, "RawKernel", missing)
    with pytest.raises(ValueError, match=r"libnvrtc.so is missing.*ctk"):
        choice.describe_engine("tensorrt")


def test_an_output_of_another_size_is_refused_before_it_is_written():
    with pytest.raises(ValueError, match="2 probabilities"):
        opened(brightest(categories=("a", "b")))(cupy.asarray(TILES[:2]))
    assert "execute_async_v3" not in trt.calls


def test_other_versions_are_refused(monkeypatch):
    monkeypatch.setattr(trt, "__version__", "8.6.1")
    with pytest.raises(ValueError, match=r"8.6.1, not 10 or 11: install flawline\[tensorrt\]"):
        fl.SurfaceInspector(device="cuda", engine="tensorrt")


def test_an_inspection_leaves_no_plan_in_the_recipe(cache, tmp_path):
    image = glass_scan(448, 224, scratches=2, noise=2).image()
    recipe = fl.SurfaceInspector(classify="all", device="cuda", engine="tensorrt")
    found, expected = recipe.inspect(image), fl.SurfaceInspector(classify="all").inspect(image)
    assert [t.categories for t in found.tiles] == [t.categories for t in expected.tiles]
    (plan,) = cache.iterdir()
    assert shipped_network().model in plan.read_bytes()  # the very graph that the CPU runs
    recipe.save(tmp_path / "gpu.flawline")
    fl.SurfaceInspector(classify="all").save(tmp_path / "cpu.flawline")
    assert (tmp_path / "gpu.flawline").read_bytes() == (tmp_path / "cpu.flawline").read_bytes()
