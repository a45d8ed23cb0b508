import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

import flawline as fl
from flawline.io.paths import find_images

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


PAGES = np.stack([RGB[..., 0], RGB[..., 1]])


def frames(kind):
    first, second = map(Image.fromarray, PAGES)
    return lambda path: first.save(path, kind, save_all=True, append_images=[second])


@pytest.mark.parametrize(
    "write",
    [
        *map(frames, ["tiff", "png", "webp", "gif"]),
        lambda path: tifffile.imwrite(path, PAGES, imagej=True, truncate=True),
        lambda path: tifffile.imwrite(path, PAGES, truncate=True),
        lambda path: path.write_bytes(2 * cv2.imencode(".pgm", PAGES[0])[1].tobytes()),
    ],
)
def test_further_pages_are_not_dropped(tmp_path, write):
    write(tmp_path / "a.png")
    for read in (fl.read_image, fl.SurfaceInspector(network=None).inspect):
        with pytest.raises(ValueError, match=r"a\.png: it has (several|2) pages"):
            read(tmp_path / "a.png")


def test_a_tiff_that_is_cut_after_its_first_page(tmp_path):
    frames("tiff")(path := tmp_path / "a.tif")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match="cut off"):
        fl.read_image(path)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(tmp_path, name, orientation):
    picture = Image.fromarray(PAGES[0])
    picture.getexif()[ExifTags.Base.Orientation] = orientation
    picture.save(tmp_path / name, exif=picture.getexif())
    np.testing.assert_array_equal(fl.read_image(tmp_path / name), ImageOps.exif_transpose(picture))


@pytest.mark.parametrize("kind", ["array", "surface"])
def test_any_layout_gives_the_same_result(demo, kind, tmp_path):
    recipe, grey = fl.load(demo / f"{kind}.flawline"), fl.read_image(demo / f"{kind}-defective.png")
    tifffile.imwrite(tmp_path / "tiled.TIF", grey, tile=(64, 80), compression="lzw", bigtiff=True)
    np.save(tmp_path / "fortran.npy", np.asfortranarray(grey))
    layouts = [
        np.dstack([grey] * 3),
        np.dstack([grey] * 4),
        np.asfortranarray(grey),
        np.repeat(grey, 2, axis=1)[:, ::2],
        np.pad(grey, 3)[3:-3, 3:-3],
        grey[::-1].copy()[::-1],
        Image.fromarray(grey),
        *tmp_path.iterdir(),
    ]
    assert list(map(recipe.inspect, layouts)) == [recipe.inspect(grey)] * len(layouts)
    with pytest.raises(ValueError, match=r"16-bit.*8-bit"):
        recipe.inspect(grey.astype(np.uint16))


def test_a_folder_leaves_no_picture_out(tmp_path):
    for name in ("in/a.PNG", "in/b.heic", "in/notes.txt", "in/.cache/c.png", "other/d.jp2"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "in" / "link").symlink_to(tmp_path / "other")
    (tmp_path / "in" / "loop").symlink_to(tmp_path / "in")
    for name in ("in", "i*"):
        assert [path.stem for path in find_images([f"{tmp_path}/{name}"])] == ["a", "b", "d"]


def second_opinion(path):
    """Pillow's, where it keeps the depth."""
    if path.suffix == ".png" and path.stem.endswith("16"):
        pixels = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        return pixels[..., :3] @ [0.299, 0.587, 0.114] if pixels.shape[2] > 2 else pixels[..., 0]
    if path.stem[-3:] in ("-10", "-12", "-14"):  # OpenCV shifts these to 16 bits
        return cv2.imread(str(path), cv2.IMREAD_ANYDEPTH) >> 16 - int(path.stem[-2:])
    # Neither Pillow nor OpenCV opens the tiled copy.
    # Pillow 11 does not open the big-endian copy either.
    twin = str(path).replace("cramps-tile", "cramps").replace("BigTIFFMotorola.", "BigTIFF.")
    picture = ImageOps.exif_transpose(Image.open(twin))
    return np.asarray(picture if picture.mode.startswith("I") else picture.convert("L"))


def test_ordinary_files_match_a_second_decoder(data):
    paths = sorted((data / "formats").glob("*/*"))
    assert len(paths) > 50
    for path in paths:
        found = fl.read_image(path).astype(float)
        slack = 2 if path.stem.endswith("16") and path.suffix == ".png" else 1  # colour's rounding
        np.testing.assert_allclose(
            found, second_opinion(path), atol=slack, rtol=0, err_msg=path.name
        )
