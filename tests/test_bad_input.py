"""Bad input ends in one line that names the cause, under a cap on memory and time."""

import os
import resource
import signal
import struct
import subprocess
import zlib
from collections import Counter

import cv2
import numpy as np
import pytest
import tifffile

import flawline as fl
from commands import command, record, run

GLASS = np.random.default_rng(0).normal(40, 1, (300, 400)).round().astype(np.uint8)


def encoded(suffix):
    return cv2.imencode(suffix, GLASS)[1].tobytes()


def capped(*words, file_bytes=resource.RLIM_INFINITY):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    settings = os.environ | {"FLAWLINE_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(
        command(*words), capture_output=True, text=True, timeout=60, preexec_fn=limit, env=settings
    )


def write_bad_files(folder):
    """Returns what the reason must say of each."""
    for suffix in (".png", ".jpg", ".bmp", ".pgm", ".webp", ".tif"):
        (folder / f"cut{suffix}").write_bytes(encoded(suffix)[: len(encoded(suffix)) * 9 // 10])
    png, jpeg = encoded(".png"), encoded(".jpg")
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + png[24:29]
    (folder / "huge.png").write_bytes(
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    )
    size = jpeg.index(b"\xff\xc0") + 5
    (folder / "huge.jpg").write_bytes(
        jpeg[:size] + struct.pack(">HH", 20_000, 20_000) + jpeg[size + 4 :]
    )
    for name, compression in (("huge.tif", None), ("huge-zip.tif", "zlib")):
        tifffile.imwrite(folder / name, GLASS, compression=compression, metadata=None)
        with tifffile.TiffFile(folder / name, mode="r+") as file:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                file.pages[0].tags[tag].overwrite(500_000, dtype=4)
    (folder / "empty.png").touch()
    np.save(folder / "nan.npy", np.full((50, 50), np.nan))
    np.save(folder / "one.npy", GLASS[:1, :1])
    np.save(folder / "noise.npy", np.random.default_rng(0).integers(0, 256, (500, 500), np.uint8))
    return dict.fromkeys([path.name for path in folder.glob("cut.*")], "cut off") | {
        "huge.png": "declares over 2^30",
        "huge.jpg": "declares 20000 x 20000",
        "huge.tif": "declares 500000 x 500000",
        "huge-zip.tif": "not enough memory",
        "empty.png": "is empty",
        "nan.npy": "NaN",
        "one.npy": "1 x 1",
        "noise.npy": "",
    }


@pytest.mark.parametrize("kind", ["array", "surface"])
def test_each_bad_file_gets_one_line(demo, tmp_path, kind):
    causes, recipe = write_bad_files(tmp_path), demo / "array.flawline"
    if kind == "surface":
        fl.SurfaceInspector().save(recipe := tmp_path / "r")
    done = capped("inspect", recipe, tmp_path, "--out", tmp_path / "out")
    lines = [line for line in (done.stdout + done.stderr).splitlines() if "JPEG data" not in line]
    assert done.returncode == 2 and len(lines) == len(causes) + 1, lines
    for name, cause in causes.items():
        assert any(f"{name}: not_inspected" in line and cause in line for line in lines), lines


def test_a_field_of_over_65535_dots(tmp_path):
    field = np.tile(GLASS, (11, 8))
    field[::12, ::12] = field[1::12, ::12] = 200
    np.save(tmp_path / "dots.npy", field)
    fl.SurfaceInspector().save(tmp_path / "r")
    assert capped("inspect", tmp_path / "r", tmp_path, "--out", tmp_path).returncode == 1
    kinds = Counter(defect["kind"] for defect in record(tmp_path / "dots.json")["defects"])
    # So many together are a haze of pits as well.
    assert kinds == {"speck": field[::12, ::12].size, "stain": 1} and kinds["speck"] > 65_535


def test_a_mask_of_the_wrong_shape(demo, tmp_path, capsys):
    cv2.imwrite(str(tmp_path / "mask.png"), GLASS)
    for kind in ("array", "surface"):
        files = demo / f"{kind}.flawline", demo / f"{kind}-good.png"
        assert run("inspect", *files, "--ignore", tmp_path / "mask.png") == 2
        assert "mask has shape (300, 400)" in capsys.readouterr().err


def test_a_full_disk_leaves_nothing_half_written(demo, tmp_path):
    (kept := tmp_path / "kept.flawline").write_text("an earlier recipe")
    image = demo / "surface-good.png"
    for words in (
        ["learn", "surface", image, "-o", kept],
        ["inspect", demo / "surface.flawline", image, "--out", tmp_path],
    ):
        done = capped(*words, file_bytes=5000)
        assert done.returncode == 2 and done.stderr.startswith("flawline: cannot write")
        assert done.stderr.count("\n") == 1 and "pass" not in done.stdout
    left = {path.name for path in tmp_path.rglob("*") if path.is_file()}
    assert left - {"lock"} == {kept.name} and kept.read_text() == "an earlier recipe"


def test_a_folder_that_cannot_be_made(demo, capsys):
    out = demo / "array-good.png" / "results"
    assert run("inspect", demo / "array.flawline", demo / "array-good.png", "--out", out) == 2
    assert capsys.readouterr().err.endswith("Not a directory\n")


@pytest.mark.parametrize("kind", ["array", "surface"])
@pytest.mark.parametrize("image", [GLASS[:1, :1], GLASS * 0, GLASS * 0 + 255])
def test_learning_from_nothing_is_refused_in_plain_words(tmp_path, capsys, kind, image):
    np.save(tmp_path / "a.npy", image)
    assert run("learn", kind, tmp_path / "a.npy", "-o", tmp_path / "r") == 2
    assert "error" not in capsys.readouterr().err.lower() and not (tmp_path / "r").exists()
