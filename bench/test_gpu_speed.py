"""The GPU path on the paper's scan, beside plain PyTorch in float16."""

import numpy as np
import pytest

import flawline as fl
from flawline import _core
from flawline.gpu import choice
from flawline.network.stored import shipped_network
from flawline.simulate import glass_scan

pytestmark = pytest.mark.gpu
cupy, torch = pytest.importorskip("cupy"), pytest.importorskip("torch")
from flawline.gpu.tiling import Tiling  # noqa: E402
from flawline.network.onnx_files import read_layers  # noqa: E402
from flawline.network.zfnet import ZFNet  # noqa: E402

GROUP, TILES = "805 megapixels uploaded, normalised and classified", 16_115


class StripRecorder(list):
    def add_strip(self, strip):
        self.append(strip.copy())

    def finish(self):
        return np.zeros((sum(strip.count for strip in self), 11))


@pytest.fixture(scope="module")
def strips(full_scan):
    """What measurement hands over: pixels in ordinary memory, and their background."""
    recipe, recorder = fl.SurfaceInspector(classify="all"), StripRecorder()
    _core.Scan(recipe._native, 12_288, recorder).finish(full_scan[1], None)
    return recorder


@pytest.mark.parametrize("name", choice.GPU_ENGINES)
def test_all_tiles(race, strips, name):
    pytest.importorskip(name)
    engine = choice.open_gpu_engine(shipped_network(), 0, name)

    def work():
        tiling = Tiling(engine, 0)
        for strip in strips:
            tiling.add_strip(strip)
        return tiling.finish()

    work()
    who = "flawline" if name == choice.choose_engine("cuda", None) else name
    assert race(GROUP, who, work, rounds=7).shape == (TILES, 11)


@pytest.mark.parametrize("layout", ["contiguous_format", "channels_last"])
def test_plain_pytorch(race, full_scan, layout):
    """With less to do: one level and one noise for all, and no tiles for the last few pixels."""
    memory_format = getattr(torch, layout)
    model = ZFNet(read_layers(shipped_network().model))
    model.to("cuda", torch.float16, memory_format=memory_format)

    @torch.inference_mode()
    def work():
        found = []
        for rows in torch.from_numpy(full_scan[1]).split(5 * 224):
            tiles = rows.cuda().unfold(0, 224, 224).unfold(1, 224, 224).reshape(-1, 1, 224, 224)
            z = tiles.half() - 35
            tiles = z.sign() * ((z.abs().clamp(max=120) + 1).sqrt() - 1) / 4
            found.append(model(tiles.to(memory_format=memory_format))[0].sigmoid())
        return torch.cat(found).cpu()

    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        work()
        assert len(race(GROUP, f"PyTorch, {layout}", work, 2, rounds=5)) == 292 * 54


def test_the_engine_alone(benchmark, figure):
    engine = choice.open_gpu_engine(shipped_network(), 0, choice.choose_engine("cuda", None))
    tiles = cupy.random.normal(0, 0.15, (TILES, 1, 224, 224), cupy.float32)
    assert len(benchmark.pedantic(lambda: engine(tiles).get(), rounds=5, warmup_rounds=1)) == TILES
    figure(f"the GPU engine alone: {benchmark.stats.stats.median * 1e3:.1f} ms for {TILES} tiles")


def test_agreement_with_the_cpu(figure):
    """Crowded with defects, so that many tiles lie near a threshold."""
    image = glass_scan(12_288, 20_384, scratches=4000, bubbles=3000).image()
    cpu, gpu = (
        fl.SurfaceInspector(classify="all", device=device).inspect(image).tiles
        for device in ("cpu", "cuda")
    )
    changed = sum(one.categories != other.categories for one, other in zip(cpu, gpu, strict=True))
    gaps = np.ptp([[list(t.probabilities.values()) for t in tiles] for tiles in (cpu, gpu)], axis=0)
    figure(
        f"{changed} of {len(cpu)} tiles change category on the GPU; "
        f"{(gaps.max(axis=1) > 1e-3).sum()} differ by over 0.001, the most by {gaps.max():.3f}"
    )
    assert changed <= 0.01 * len(cpu)


@pytest.mark.parametrize("who", ["flawline", "measurement alone"])
def test_with_measurement(race, full_scan, who):
    settings = {"classify": "all", "device": "cuda"} if who == "flawline" else {"network": None}
    recipe = fl.SurfaceInspector(**settings)
    result = race(
        "a whole inspection, all tiles on the GPU",
        who,
        lambda: recipe.inspect(full_scan[1]),
        rounds=5,
    )
    assert len(result.tiles) == TILES
