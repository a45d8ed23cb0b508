"""flawline train"""

import shutil
from argparse import Namespace
from importlib.util import find_spec

from .. import _core
from ..io.atomic import write_atomically
from ..loading import load
from ..network.stored import Network, good_among, shipped_network
from ..surface.inspector import SurfaceInspector
from . import EXIT_PASS
from .samples import load_samples


def run(arguments: Namespace) -> int:
    if not (find_spec("torch") and find_spec("onnx")):
        raise ImportError('training needs the train extra: pip install ".[train]"')
    import torch

    from ..training.loop import Schedule, train

    torch.set_num_threads(_core.get_threads())
    if not 0 <= arguments.hold_out < 1:
        raise ValueError(f"--hold-out is {arguments.hold_out}, but must be from 0 to under 1")
    recipe = arguments.recipe and load(arguments.recipe)
    if recipe and not isinstance(recipe, SurfaceInspector):
        raise ValueError(f"{arguments.recipe} is not a surface recipe")
    checkpoints = arguments.output.with_name(f"{arguments.output.name}.checkpoints")
    if any(checkpoints.glob("*.pt")) and not arguments.resume:
        raise ValueError(f"{checkpoints} holds an unfinished run: give --resume, or delete it")
    if arguments.width and not arguments.from_scratch:
        raise ValueError("--width needs --from-scratch: a network that is fine-tuned keeps its own")
    start = None
    if not arguments.from_scratch:
        from ..network.onnx_files import read_layers

        network = Network.read(arguments.start) if arguments.start else shipped_network()
        if (known := read_layers(network.model)) is None:
            raise ValueError(f"{arguments.start} is not a ZF-Net that flawline exported")
        start = known, network.categories
    samples = load_samples(arguments, recipe, arguments.seed, arguments.good)
    good = good_among(samples.categories, arguments.good)
    if arguments.classes and arguments.good is None and not good:
        raise ValueError(
            f"which of {', '.join(samples.categories)} mean that nothing is wrong? "
            "Name them with --good, or every part would fail"
        )
    training, held_out = samples.split(arguments.hold_out, arguments.seed)
    checkpoints.mkdir(exist_ok=True)
    settings = arguments.steps, arguments.batch_size, arguments.optimizer, arguments.seed
    schedule = Schedule(*settings, arguments.precision, arguments.width or "narrow")
    learned = train(training, schedule, start, checkpoints)

    from ..evaluation.network import evaluate_network
    from ..training.exporting import calibrated_network

    trained = calibrated_network(learned, arguments.precision, held_out, good)
    write_atomically(arguments.output, trained.model)
    shutil.rmtree(checkpoints)
    print(f"{arguments.output}: trained on {len(training.samples)} samples")
    if held_out.samples:
        print(f"On {len(held_out.samples)} held-out samples, which also calibrated it:")
        print(evaluate_network(trained, held_out).table())
    return EXIT_PASS
