import cv2
import numpy as np
import pytest
import tifffile

import flawline as fl

RGB = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)


@pytest.mark.parametrize("name", ["a.png", "ä 三.PNG", "a.bmp", "a.tif", "a.npy"])
def test_colour_becomes_the_same_grey_in_every_format(tmp_path, name):
    path = tmp_path / name
    if path.suffix == ".tif":
        tifffile.imwrite(path, RGB)
    elif path.suffix == ".npy":
        np.save(path, RGB)
    else:
        path.write_bytes(cv2.imencode(path.suffix, RGB[..., ::-1])[1].tobytes())
    np.testing.assert_allclose(fl.read_image(path), RGB @ [0.299, 0.587, 0.114], atol=0.51)


def test_sixteen_bits_and_white_is_zero(tmp_path):
    grey = RGB[..., 0].astype(np.uint16) * 251
    cv2.imwrite(str(tmp_path / "a.png"), grey)
    tifffile.imwrite(tmp_path / "a.tif", 65535 - grey, photometric="miniswhite")
    for name in ("a.png", "a.tif"):
        np.testing.assert_array_equal(fl.read_image(tmp_path / name), grey)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.npy"])
@pytest.mark.parametrize("content", [b"", b"not a picture at all"])
def test_what_is_no_image_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        fl.read_image(tmp_path / name)


def test_further_pages_are_not_dropped(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, 9, 9), np.uint8), photometric="minisblack")
    with pytest.raises(ValueError, match="2 pages"):
        fl.read_image(tmp_path / "a.tif")


def test_ordinary_files_match_opencv(data):
    for path in sorted((data / "formats").glob("*/*")):
        expected = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
        if expected is not None:
            assert np.corrcoef(fl.read_image(path).ravel(), expected.ravel())[0, 1] > 0.95, path
