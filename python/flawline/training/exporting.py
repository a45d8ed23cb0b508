"""From trained layers to a calibrated network file."""

from ..evaluation.network import answers_and_labels
from ..network.architecture import Layers
from ..network.onnx_files import export, with_good
from ..network.stored import Network
from .calibrating import output_shifts
from .loop import Trained
from .samples import Dataset


def calibrated_network(
    trained: Trained, precision: str, held_out: Dataset, good: tuple[str, ...]
) -> Network:
    def exported(layers: Layers) -> Network:
        dtype = "float32" if trained.input_steps else precision
        return with_good(export(layers, held_out.categories, dtype, trained.input_steps), good)

    network = exported(trained.layers)
    if not held_out.samples:
        return network
    # The good classes are read at one half, to decide whether a tile needs review.
    unchanged = [held_out.categories.index(name) for name in good]
    *body, (weight, bias) = trained.layers
    shifts = output_shifts(*answers_and_labels(network, held_out), unchanged)
    return exported([*body, (weight, bias + shifts)])
