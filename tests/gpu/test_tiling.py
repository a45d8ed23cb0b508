"""The tiles that the GPU makes, beside the CPU's."""

import pickle

import cupy
import numpy as np
import pytest

import flawline as fl
from flawline import _core
from flawline.devices import to_host
from flawline.gpu.kernels import kernel
from flawline.simulate import Disc, GlassScan, glass_scan

pytestmark = pytest.mark.gpu
on_hardware = pytest.mark.skipif(hasattr(cupy, "EMULATED"), reason="needs a real GPU")


class Recorder:
    """Answers with a mark of each tile, so that a change of order shows in the result."""

    batch_size = 5

    def __init__(self):
        self.tiles = []

    def __call__(self, tiles):
        host = tiles.get() if isinstance(tiles, cupy.ndarray) else tiles
        marks = (len(self.tiles) + np.arange(len(host), dtype=np.float32)) % 64 / 64
        self.tiles.extend(host)
        found = np.repeat(marks[:, np.newaxis], 11, axis=1)
        return found if host is tiles else cupy.asarray(found)


def on_device(recipe):
    moved = pickle.loads(pickle.dumps(recipe))
    moved._device = "cuda"  # with_device wants an engine, and these tests bring their own
    return moved


def assert_same_tiles(recipe, image, ignore=None, inspect=None):
    cpu, gpu = Recorder(), Recorder()
    expected = recipe.inspect(image, ignore, engine=cpu)
    inspect = inspect or (lambda moved, engine: moved.inspect(image, ignore, engine=engine))
    assert inspect(on_device(recipe), gpu) == expected
    assert cpu.tiles and {tile.dtype for tile in gpu.tiles} == {np.dtype(np.float16)}
    np.testing.assert_allclose(gpu.tiles, cpu.tiles, rtol=6e-4, atol=2e-4, equal_nan=False)


def scan(width, height, **options):
    return glass_scan(width, height, scratches=3, bubbles=2, **options).image()


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(
    "size", [(1, 1), (5, 300), (223, 17), (224, 224), (225, 231), (679, 457), (1001, 232)]
)
def test_any_size(size, bits):
    assert_same_tiles(fl.SurfaceInspector(classify="all"), scan(*size, bits=bits))


@pytest.mark.parametrize("classify", ["all", "defects"])
def test_flat_field_flare_and_mask(classify):
    camera = {"column_noise": 0.05, "vignetting": 0.4, "flare": (2, 8)}
    recipe = fl.SurfaceInspector.learn(glass_scan(701, 900, **camera).image(), classify=classify)
    ignore = np.zeros((803, 701), bool)
    ignore[100:180, 301:655] = ignore[448:672] = True
    assert_same_tiles(recipe, scan(701, 803, **camera), ignore)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_black_and_saturated_tiles(dtype):
    most, recipe = np.iinfo(dtype).max, fl.SurfaceInspector(classify="all")
    for ground in (0, most):
        image = np.full((448, 672), ground, dtype)
        assert_same_tiles(recipe, image)
        image[:224, 224:448] = image[300:303, 20:90] = most - ground
        assert_same_tiles(recipe, image)


@pytest.mark.parametrize("where", [np.asarray, cupy.asarray])
def test_a_stream_longer_than_the_ring(where):
    image = scan(301, 4700)

    def pushed(recipe, engine):
        with recipe.stream(301, engine=engine) as opened:
            for top in range(0, len(image), 333):
                opened.push(where(image[top : top + 333]))
        return opened.result

    assert_same_tiles(fl.SurfaceInspector(classify="all"), image, inspect=pushed)


@pytest.mark.parametrize("view", [np.s_[:], np.s_[7:, 3:500], np.s_[::2, ::2]])
def test_a_scan_that_is_on_the_gpu(view):
    image = scan(613, 500, bits=16)
    assert_same_tiles(
        fl.SurfaceInspector(classify="all"),
        image[view],
        inspect=lambda recipe, engine: recipe.inspect(cupy.asarray(image)[view], engine=engine),
    )


@on_hardware
def test_offsets_past_four_gigabytes():
    image, wide = scan(300, 1200), cupy.empty((1200, 4_000_000), np.uint8)
    wide[:, :300] = cupy.asarray(image)
    assert_same_tiles(
        fl.SurfaceInspector(classify="all"),
        image,
        inspect=lambda recipe, engine: recipe.inspect(wide[:, :300], engine=engine),
    )


@on_hardware
def test_a_tensor_that_pytorch_is_still_writing():
    torch, image = pytest.importorskip("torch"), scan(700, 700)

    def inspect(recipe, engine):
        source = torch.from_numpy(image).cuda()
        late = torch.zeros_like(source)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(300_000_000)
            return recipe.inspect(late.copy_(source), engine=engine)

    assert_same_tiles(fl.SurfaceInspector(classify="all"), image, inspect=inspect)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda count: np.full((count, 11), np.nan), "as a probability"),
        (lambda count: np.zeros((count, 3)), "11 probabilities"),
        (lambda count: np.zeros((11, count)), "for each tile"),
    ],
)
def test_a_wrong_answer_is_an_error(answer, message):
    def engine(tiles):
        return cupy.asarray(answer(len(tiles)))

    engine.batch_size = 4
    with pytest.raises((RuntimeError, ValueError), match=message):
        on_device(fl.SurfaceInspector(classify="all")).inspect(scan(500, 500), engine=engine)


@pytest.mark.parametrize("most", [0, 127])
@pytest.mark.parametrize(("window", "stride", "padding"), [(3, 2, 1), (4, 2, 0), (1, 1, 0)])
def test_pooling_bias_relu_and_rounding(window, stride, padding, most):
    rng, side = np.random.default_rng(0), (11 + 2 * padding - window) // stride + 1
    sums, bias = (rng.normal(0, 90, shape).astype(np.float32) for shape in ((3, 11, 11, 12), 12))
    gain, out = rng.random(12, np.float32), cupy.empty((3, side, side, 12), np.float32)
    source, *terms = map(cupy.asarray, (sums, bias, gain))
    steps = np.int32([most, window, stride, padding])
    arguments = source, *np.int32([11, 3]), *terms, *steps, out, np.int32(side)
    kernel("finish_layer")((-(-side * side * 3 // 64), 3), (64,), arguments)
    border = [(0, 0), (padding, padding), (padding, padding), (0, 0)]
    padded = np.pad(sums, border, constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (window, window), (1, 2))
    expected = np.maximum((windows[:, ::stride, ::stride].max(axis=(4, 5)) + bias) * gain, 0)
    np.testing.assert_array_equal(out.get(), expected.round().clip(0, most) if most else expected)


def test_one_chosen_tile_takes_up_only_its_own_pixels():
    sizes = []

    class Sizes:
        def add_strip(self, strip):
            sizes.append((strip.count, strip.packed_size((0, 0))))

        def finish(self):
            return np.zeros((sum(count for count, _ in sizes), 11))

    image = GlassScan(8000, 672, [Disc("bubble", 3000, 330, 20, 40)]).image()
    _core.Scan(fl.SurfaceInspector()._native, 8000, Sizes()).finish(image, None)
    ((count, size),) = sizes
    assert count == 1 and size < 8000 * 224 / 10


def test_a_large_scan_is_not_left_pinned():
    image = cupy.asarray(np.ones((6000, 6000), np.uint8))
    assert to_host(image).flags.owndata
