"""help() has something to say about every public name."""

import inspect

import pytest

import flawline as fl
from flawline import simulate
from flawline.scan import Health, Scan
from flawline.tiles import Tile, Tiles

HANDED_OUT = Health, Scan, Tile, Tiles  # users meet these without importing them
PUBLIC = {name: getattr(fl, name) for name in fl.__all__} | {c.__name__: c for c in HANDED_OUT}
SIMULATED = {name: getattr(simulate, name) for name in simulate.__all__ if not name.isupper()}


def is_explained(name, thing):
    """A dataclass or a bound function with no docstring gets its signature for one."""
    lines = (inspect.getdoc(thing) or "").splitlines()
    return any(line and not line.startswith(f"{name}(") for line in lines)


@pytest.mark.parametrize("name", PUBLIC | SIMULATED)
def test_a_class_or_function_has_its_own_docstring(name):
    thing = (PUBLIC | SIMULATED)[name]
    assert thing.__doc__ and is_explained(name, thing)


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isclass(PUBLIC[name])])
def test_its_methods_and_properties_have_one(name):
    members = [
        member
        for member in inspect.classify_class_attrs(PUBLIC[name])
        if member.defining_class.__module__.startswith("flawline") and member.kind != "data"
    ]
    public = [member.name for member in members if not member.name.startswith("_")]
    assert [one for one in public if not is_explained(one, getattr(PUBLIC[name], one))] == []


@pytest.mark.parametrize("name", ["Defect", "Result", "Violation", "Health"])
def test_a_results_docstring_names_every_attribute(name):
    attributes = [one for one in PUBLIC[name].__annotations__ if not one.startswith("_")]
    assert [one for one in attributes if one not in PUBLIC[name].__doc__] == []
