"""What Windows does to files, acted out on any system."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import flawline as fl
from commands import record, run
from flawline.batch import parts
from flawline.io import atomic
from flawline.simulate import glass_scan

MAX_PATH = 259


@pytest.fixture
def inspect(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fl.SurfaceInspector(2, network=None).save("r")

    def shoot_and_inspect(names, seed, out):
        for name in names:
            np.save(name, glass_scan(384, 384, seed, scratches=1).image())
        return run("inspect", "r", *names, "--out", out, "--klarf")

    return shoot_and_inspect


def hold_files(monkeypatch, refusals, code=32):
    """Each rename and removal is refused this many times first. Gives the list of pauses."""
    tries, pauses = Counter(), []

    def held(change):
        def attempt(path, *arguments, **options):
            tries[path] += 1
            if tries[path] % (refusals + 1):
                error = PermissionError(13, "in use")
                error.winerror = code
                raise error
            return change(path, *arguments, **options)

        return attempt

    for name in ("replace", "unlink"):
        monkeypatch.setattr(Path, name, held(getattr(Path, name)))
    monkeypatch.setattr(atomic.time, "sleep", pauses.append)
    return pauses


@pytest.mark.parametrize("code", [5, 32])
def test_a_scanner_that_holds_each_file_for_a_moment(inspect, monkeypatch, code):
    hold_files(monkeypatch, 3, code)
    assert [inspect(["cam.npy"], seed, "out") for seed in (1, 2)] == [1, 1]
    assert {file.stem for file in Path("out").glob("*.json")} == {"cam", "cam.earlier-1"}
    assert not list(Path("out").rglob(".flawline-*")) + list(Path("out").rglob("*-part"))


@pytest.mark.parametrize(("code", "waits"), [(32, True), (None, False)])
def test_a_file_that_stays_held_is_named_and_kept(tmp_path, monkeypatch, code, waits):
    (path := tmp_path / "results.csv").write_bytes(b"old")
    pauses = hold_files(monkeypatch, 1000, code)
    with pytest.raises(OSError, match=r"cannot write .*results\.csv"):
        atomic.write_atomically(path, b"new")
    assert path.read_bytes() == b"old"
    assert 2 < sum(pauses) < 10 if waits else not pauses


@pytest.mark.parametrize("letter", ["x", "面", "𠀀"])
def test_result_names_stay_within_max_path(inspect, monkeypatch, tmp_path, letter):
    monkeypatch.setattr(parts, "_LONGEST_PATH", MAX_PATH)
    out = Path("d" * (190 - len(str(tmp_path))))
    names = [f"{45 * letter}{end}.npy" for end in "ab"] + ["short.npy"]
    assert [inspect(names, seed, out) for seed in (1, 2)] == [1, 1]
    lengths = [len(str(file.resolve()).encode("utf-16-le")) // 2 for file in out.rglob("*")]
    assert max(lengths) <= MAX_PATH and (out / "short.json").exists()
    images = Counter(Path(record(file)["path"]).name for file in out.glob("*.json"))
    assert images == dict.fromkeys(names, 2)


def test_a_recipe_with_the_longest_name(tmp_path):
    fl.SurfaceInspector(network=None).save(path := tmp_path / ("r" * 255))
    assert isinstance(fl.load(path), fl.SurfaceInspector) and list(tmp_path.iterdir()) == [path]
