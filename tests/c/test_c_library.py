"""The installed C library gives Python's answers, to the last bit."""

import ctypes
import os
import re
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import cv2
import onnx
import pytest
from cases import HEALTH_ROWS, SENSITIVITY, as_text, healths, printed, write_cases

import flawline as fl
from flawline.network.onnx_files import export, read_layers
from flawline.network.stored import shipped_network
from taught_parts import part, taught_glass

EXAMPLES = Path(__file__).parents[2] / "examples" / "embedding"
RUNTIME = Path(find_spec("onnxruntime").origin).parent.glob("capi/libonnxruntime.so.*")
RUNTIME = str(next(RUNTIME, ""))
EXIT_CODES = {"pass": 0, "fail": 1, "not_inspected": 2}
ARRAYS = "array", "good", "black", "paper", "colour", "long"
SURFACES = "surface", "deep", "network", "lightings", "graded", "dimmed", "part"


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


def assert_prints(program, recipe, image, alarm="", sensitivity=None):
    loaded, command = fl.load(recipe), [*program, recipe, image, RUNTIME]
    if sensitivity:
        loaded, command = loaded.with_sensitivity(sensitivity), [*command, str(sensitivity)]
    result, done = loaded.inspect(image), subprocess.run(command, capture_output=True, text=True)
    name = Path(program[-1]).name
    expected = printed(result, name != "line_scan", name in ("line_scan", "Inspect.exe"))
    assert (words(done.stdout), done.stderr) == (words(expected), alarm)
    assert done.returncode == EXIT_CODES[result.verdict]


@pytest.fixture(params=["inspect", "csharp", "line_scan"])
def example(request, c_programs):
    name = request.param
    return name, request.getfixturevalue(name) if name == "csharp" else [c_programs / name]


@pytest.mark.parametrize("name", [*ARRAYS, *SURFACES])
def test_the_examples(request, cases, example, name):
    if name == "network":
        request.getfixturevalue("with_onnx")
    program, command = example
    recipe, image = cases / f"{name}.flawline", next(cases.glob(f"{name}.p?m"))
    alarm = ""
    if name in ("dimmed", "long") and program != "inspect":
        states = healths(fl.load(recipe), fl.read_image(image), HEALTH_ROWS)
        alarm = next(f"alarm: {state.problem}\n" for state in states if state.problem)
    assert_prints(command, recipe, image, alarm)


@pytest.mark.parametrize("example", ["csharp", "line_scan"], indirect=True)
def test_the_examples_take_a_sensitivity(cases, example):
    files = cases / "surface.flawline", cases / "surface.pgm"
    assert_prints(example[1], *files, sensitivity=SENSITIVITY)


def test_the_api(c_programs, cases):
    done = subprocess.run([c_programs / "api_test", cases, "0"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"passed on {fl.simd_level()}\n", "")


@pytest.mark.parametrize("network", ["shipped", None])
def test_a_taught_recipe(c_programs, with_onnx, backbone, example, network, tmp_path):
    recipe, (image, _) = taught_glass(backbone).with_network(network), part(60)
    recipe.save(tmp_path / "taught.flawline")
    cv2.imwrite(str(tmp_path / "taught.pgm"), image)
    assert_prints(example[1], tmp_path / "taught.flawline", tmp_path / "taught.pgm")
    result = recipe.inspect(image)
    (tmp_path / "taught.txt").write_text(printed(result, with_tiles=False))
    command = [c_programs / "taught_program", tmp_path, RUNTIME]
    done = subprocess.run(command, capture_output=True, text=True)
    labels = as_text([d.label, d.confidence, int(d.rejected)] for d in result.defects)
    assert (words(done.stdout), done.stderr) == (words(labels), "")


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
