"""The installed C library gives Python's answers, to the last bit."""

import ctypes
import os
import re
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import onnx
import pytest
from cases import printed, write_cases

import flawline as fl
from flawline.network.onnx_files import export, read_layers
from flawline.network.stored import shipped_network

EXAMPLES = Path(__file__).parents[2] / "examples" / "embedding"
RUNTIME = Path(find_spec("onnxruntime").origin).parent.glob("capi/libonnxruntime.so.*")
RUNTIME = str(next(RUNTIME, ""))
EXIT_CODES = {"pass": 0, "fail": 1, "not_inspected": 2}


@pytest.fixture(scope="module")
def cases(c_prefix, tmp_path_factory):
    write_cases(folder := tmp_path_factory.mktemp("cases"))
    return folder


@pytest.fixture(scope="module")
def library(c_prefix):
    return next(c_prefix.glob("**/libflawline.so"))


@pytest.fixture
def with_onnx(c_prefix):
    if not (c_prefix / "include/flawline/onnx.h").exists():
        pytest.skip("the library was built without FLAWLINE_ONNX")


@pytest.fixture(scope="module")
def csharp(c_programs, library):
    if not shutil.which("mcs"):
        pytest.skip("needs mono")
    program = c_programs / "Inspect.exe"
    subprocess.run(["mcs", "-warnaserror", f"-out:{program}", EXAMPLES / "Inspect.cs"], check=True)
    return ["env", f"LD_LIBRARY_PATH={library.parent}", "mono", program]


def words(text):
    """C and C# write the same double with different last digits."""
    return [float(w) if re.fullmatch(r"\d[-\d.eE]*", w) else w for w in text.split()]


def assert_prints(program, recipe, image, with_tiles=True):
    result = fl.load(recipe).inspect(image)
    done = subprocess.run([*program, recipe, image, RUNTIME], capture_output=True, text=True)
    assert (words(done.stdout), done.stderr) == (words(printed(result, with_tiles)), "")
    assert done.returncode == EXIT_CODES[result.verdict]


@pytest.mark.parametrize("program", ["inspect", "csharp", "line_scan"])
@pytest.mark.parametrize("name", ["array", "good", "black", "paper", "surface", "deep", "network"])
def test_the_examples(request, c_programs, cases, program, name):
    if name == "network":
        request.getfixturevalue("with_onnx")
    command = request.getfixturevalue(program) if program == "csharp" else [c_programs / program]
    files = cases / f"{name}.flawline", cases / f"{name}.pgm"
    if program != "line_scan" or isinstance(fl.load(files[0]), fl.SurfaceInspector):
        assert_prints(command, *files, with_tiles=program != "line_scan")
    else:
        done = subprocess.run([*command, *files], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (2, "the recipe is not for a surface\n")


def test_the_api(c_programs, cases):
    done = subprocess.run([c_programs / "api_test", cases, "0"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"passed on {fl.simd_level()}\n", "")


def test_a_float16_network_for_one_tile_at_a_time(c_programs, cases, with_onnx, tmp_path):
    shipped = shipped_network()
    model = onnx.load_from_string(
        export(read_layers(shipped.model), shipped.categories, "float16").model
    )
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = 1
    fl.SurfaceInspector(network=fl.Network(model.SerializeToString(), shipped.categories)).save(
        tmp_path / "r"
    )
    assert_prints([c_programs / "inspect"], tmp_path / "r", cases / "network.pgm")


@pytest.mark.parametrize(
    ("network", "runtime", "message"),
    [
        (shipped_network(), "absent.so", "cannot load ONNX Runtime"),
        (shipped_network(), "libm.so.6", "is not ONNX Runtime"),
        (fl.Network(b"junk", ("a",)), RUNTIME, "ONNX Runtime: "),
        (fl.Network(shipped_network().model, ("a", "b")), RUNTIME, "ONNX Runtime: "),
    ],
    ids=["absent", "another library", "no model", "other categories"],
)
def test_the_adapters_failures(c_programs, cases, with_onnx, tmp_path, network, runtime, message):
    fl.SurfaceInspector(network=network).save(tmp_path / "r")
    command = [c_programs / "inspect", tmp_path / "r", cases / "network.pgm", runtime]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr.splitlines()[0]


@pytest.mark.parametrize("provider", [1, 2])
def test_a_missing_provider_is_an_error(library, cases, with_onnx, provider, monkeypatch):
    class Options(ctypes.Structure):
        _fields_ = (
            ("head", ctypes.c_int32 * 2),
            ("library", ctypes.c_char_p),
            ("", ctypes.c_int64),
        )

    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    c, recipe, classifier = ctypes.CDLL(library), ctypes.c_void_p(), ctypes.c_void_p()
    assert c.flawline_recipe_load(bytes(cases / "network.flawline"), ctypes.byref(recipe)) == 0
    options = Options((ctypes.sizeof(Options), provider), RUNTIME.encode())
    assert c.flawline_onnx_open(recipe, ctypes.byref(options), ctypes.byref(classifier)) == 6
    assert subprocess.check_output(["printenv", "ORT_DISABLE_TELEMETRY"]) == b"1\n"


def test_only_the_c_api_is_exported(c_prefix, library):
    headers = "".join(path.read_text() for path in (c_prefix / "include/flawline").iterdir())
    listed = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True)
    assert set(listed.split()) == set(re.findall(r"FLAWLINE_API [^(\n]*?(flawline_\w+)\(", headers))


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="needs pkg-config")
@pytest.mark.parametrize("static", [[], ["--static"]])
def test_pkg_config(library, cases, tmp_path, static):
    settings = os.environ | {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    flags = subprocess.check_output(
        ["pkg-config", "--cflags", "--libs", *static, "flawline"], env=settings, text=True
    )
    command = [
        "cc",
        "-std=c99",
        "-pedantic-errors",
        EXAMPLES / "inspect.c",
        *flags.split(),
        *static,
    ]
    subprocess.run([*command, f"-Wl,-rpath,{library.parent}", "-o", tmp_path / "a"], check=True)
    assert_prints([tmp_path / "a"], cases / "array.flawline", cases / "array.pgm")
