"""The stand-in for TensorRT, beside NVIDIA's own bindings of versions 10 and 11.

`.ci/run` installs those. They load over empty libraries, which is enough to read their signatures.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
COMPARISON = """
import enum, inspect, re, sys
import tensorrt_bindings.tensorrt as real
import tensorrt_stand_in as ours

NAMES = {"_Network": "INetworkDefinition", "_Profile": "IOptimizationProfile",
         "_Config": "IBuilderConfig", "_Engine": "ICudaEngine", "_Context": "IExecutionContext",
         "Flag": "NetworkDefinitionCreationFlag"}
for kind in (ours.ILogger.Severity, *vars(ours).values()):
    if not isinstance(kind, type) or kind.__module__ != ours.__name__:
        continue
    owner = real.ILogger if kind.__name__ == "Severity" else real
    theirs = getattr(owner, NAMES.get(kind.__name__, kind.__name__))
    if issubclass(kind, enum.Enum):
        assert set(kind.__members__) <= set(theirs.__members__), kind
        continue
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        forms = re.findall(rf"{name}\\((self.*)\\) ->", getattr(theirs, name).__doc__)
        counts = [len(re.findall(r"(?:^|, )\\w+: ", form)) for form in forms]
        takes = len(inspect.signature(method).parameters)
        if name != "__init__" or kind.__name__[0] != "_":
            ranges = [(n - form.count(" = "), n) for n, form in zip(counts, forms)]
            assert any(least <= takes <= most for least, most in ranges), (kind, name, forms)
            print(name)
assert int(real.NetworkDefinitionCreationFlag.STRONGLY_TYPED) in (0, 1)  # the number of a bit
assert {"num_inputs", "num_outputs"} <= set(dir(real.INetworkDefinition))
assert {"name", "shape"} <= set(dir(real.ITensor))
real.OnnxParser.num_errors, real.ParserError.desc, real.ICudaEngine.num_io_tensors

sys.modules["tensorrt"] = real
from flawline.gpu import plans
plans._LOG.log(real.ILogger.Severity.ERROR, "the driver is too old")
try:
    plans._build(b"", 1)
except RuntimeError as error:
    print(error)
"""


@pytest.mark.parametrize("version", [10, 11])
def test_names_signatures_and_a_failed_start(version, tmp_path):
    folder = ROOT / "build" / f"tensorrt-{version}"
    if not folder.is_dir():
        pytest.skip(f"the bindings of TensorRT {version} are not in {folder}")
    pytest.importorskip("platformdirs")
    module = folder / "tensorrt_bindings" / "tensorrt.so"
    undefined = subprocess.check_output(["nm", "-Du", module], text=True)
    names = re.findall(r"U (\w+_INTERNAL|get[A-Z]\w+|initLib\w+)$", undefined, re.MULTILINE)
    source = "".join(f"void* {name}(void) {{ return 0; }}\n" for name in names)
    for library in ("nvinfer", "nvinfer_plugin", "nvonnxparser"):
        command = ["cc", "-shared", "-xc", "-", "-o", tmp_path / f"lib{library}.so.{version}"]
        subprocess.run(command, input=source, text=True, check=True)
    paths = os.pathsep.join(map(str, [folder, ROOT / "tests/gpu", ROOT / "tests/gpu/emulated"]))
    settings = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "PYTHONPATH": paths}
    done = subprocess.run(
        [sys.executable, "-c", COMPARISON], env=settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert {"set_shape", "execute_async_v3", "parse"} <= set(done.stdout.split())
    assert "could not start its builder: the driver is too old" in done.stdout
