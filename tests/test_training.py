"""Needs the train extra."""

import json

import cv2
import numpy as np
import pytest

import flawline as fl
from flawline.cli import main
from flawline.network.engines import OnnxEngine
from flawline.network.stored import shipped_network
from flawline.simulate import Disc, GlassScan, Scratch
from flawline.training import sources
from flawline.training.calibrating import output_shifts

torch = pytest.importorskip("torch")
from flawline.network.onnx_files import export, read_layers, read_rounding  # noqa: E402
from flawline.network.zfnet import ZFNet  # noqa: E402
from flawline.training import loop  # noqa: E402
from flawline.training.quantising import input_steps  # noqa: E402
from flawline.training.scaffold import Scaffold  # noqa: E402


@pytest.fixture(scope="module")
def samples():
    return sources.simulated(24, 3)


@pytest.mark.parametrize("width", ["narrow", "paper"])
def test_removing_the_scaffolding_keeps_the_function(samples, width):
    narrow, tiles = Scaffold(11, width), torch.from_numpy(samples.middles(0, 4)[0])
    narrow(tiles)  # moves the normalisation off its start
    expected = narrow.eval()(tiles)[0]
    torch.testing.assert_close(ZFNet(narrow.layers())(tiles)[0], expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("precision", "error"), [("float32", 1e-5), ("float16", 2e-3), ("int8", 0.02)]
)
def test_exports_agree_with_pytorch(samples, precision, error):
    layers, tiles = read_layers(shipped_network().model), samples.middles(0, 8)[0]
    expected = ZFNet(layers)(torch.from_numpy(tiles))[0].sigmoid().detach().numpy()
    steps = input_steps(layers, samples) if precision == "int8" else []
    network = export(layers, samples.categories, "float32" if steps else precision, steps)
    assert np.abs(OnnxEngine(network.model)(tiles) - expected).mean() < error


def test_int8_is_read_back_as_it_was_written_and_trained(samples):
    model, tiles = shipped_network().model, samples.middles(0, 8)[0]
    layers, steps = read_layers(model), read_rounding(model).inputs
    expected = OnnxEngine(model)(tiles)
    again = export(layers, samples.categories, input_steps=steps)
    np.testing.assert_allclose(OnnxEngine(again.model)(tiles), expected, atol=1e-3)
    found = ZFNet(layers, steps)(torch.from_numpy(tiles))[0].sigmoid().detach().numpy()
    assert np.abs(found - expected).mean() < 2e-3


def test_calibration_moves_the_threshold_only_as_far_as_the_samples_show():
    rng = np.random.default_rng(0)
    truth = rng.random((4000, 3)) < 0.5
    # True logits of two normal classes; the last output is never wrong.
    logits = rng.normal(np.where(truth, 4.5, -4.5), 3)
    logits[:, 2] = np.where(truth[:, 2], 12, -12)
    shifts = output_shifts(1 / (1 + np.exp(-logits)), truth, unchanged=[1])
    assert shifts == pytest.approx([np.log(0.1 / 0.9), 0, 0], abs=0.2)
    few = output_shifts(1 / (1 + np.exp(-logits[:6])), truth[:6], unchanged=[])
    assert np.abs(few).max() < 1


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_a_resumed_run_ends_as_an_unbroken_one(samples, tmp_path, monkeypatch, optimizer):
    schedule = loop.Schedule(5, 2, optimizer)
    expected, batch = loop.train(samples, schedule, None), loop._batch

    def interrupted(data, schedule, step, with_maps):
        if step == 3:
            raise KeyboardInterrupt
        return batch(data, schedule, step, with_maps)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "_batch", interrupted)
        loop.train(samples, schedule, None, tmp_path)
    with pytest.raises(ValueError, match="other settings"):
        loop.train(samples, loop.Schedule(6, 2), None, tmp_path)
    resumed = loop.train(samples, schedule, None, tmp_path)
    np.testing.assert_array_equal(resumed.layers[0][0], expected.layers[0][0])


def test_a_users_classes_from_the_command_line(tmp_path):
    def part(name, seed):
        flaws = {
            "good": [],
            "hair": [Scratch(112, 112, 120, 17 * seed, 3, 30)],
            "pit": [Disc("bubble", 100, 120, 25, 40)],
        }
        return GlassScan(224, 224, flaws[name], seed).image()

    for name in ("good", "hair", "pit"):
        (tmp_path / "classes" / name).mkdir(parents=True)
        for seed in range(6):
            cv2.imwrite(str(tmp_path / "classes" / name / f"{seed}.png"), part(name, seed))
    network, source = str(tmp_path / "own.onnx"), ["--classes", str(tmp_path / "classes")]
    assert main(["train", *source, "-o", network, "--steps=50", "--batch-size=6"]) == 0
    assert main(["evaluate", network, *source, "--threshold=0.5", "--out", str(tmp_path)]) == 0
    figures = json.loads((tmp_path / "evaluation.json").read_text())["categories"]
    assert figures["hair"]["accuracy"] == figures["pit"]["accuracy"] == 1
    assert "pit" in fl.SurfaceInspector(network=network).inspect(part("pit", 9)).reason
