import os
from pathlib import Path

import pytest

import flawline as fl
from flawline import _core


@pytest.fixture(params=_core.simd_levels())
def simd(request):
    """Runs a test at each SIMD level that this CPU has."""
    before = fl.simd_level()
    _core.set_simd_level(request.param)
    yield request.param
    _core.set_simd_level(before)


@pytest.fixture
def threads():
    yield fl.set_threads
    fl.set_threads(0)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("FLAWLINE_DATA", Path(__file__).parents[1] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real data: set FLAWLINE_DATA")
    return folder
