"""Builds TensorRT plans and caches them. A plan is executable code, so no recipe holds one."""

import hashlib
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import tensorrt as trt
from platformdirs import user_cache_path

from .._core import TILE
from ..io.atomic import write_atomically

_DIGEST_BYTES = 32


class _Log(trt.ILogger):
    """Keeps the errors, since TensorRT's calls only say that they failed."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.errors: list[str] = []

    def log(self, severity: Any, message: str) -> None:
        if severity in (trt.ILogger.Severity.INTERNAL_ERROR, trt.ILogger.Severity.ERROR):
            self.errors = [*self.errors[-2:], message]


# TensorRT keeps the first logger for the life of the process.
_LOG = _Log()


def checked(outcome: Any, action: str) -> Any:
    if outcome is None or outcome is False:
        details, _LOG.errors = "; ".join(_LOG.errors), []
        raise RuntimeError(f"TensorRT could not {action}" + (f": {details}" if details else ""))
    return outcome


def _started(part: Callable[[_Log], Any], name: str) -> Any:
    try:
        return part(_LOG)
    except TypeError:  # all that the bindings say when the library gives them nothing
        return checked(None, f"start its {name}")


def _build(model: bytes, batch_size: int) -> bytes:
    builder = _started(trt.Builder, "builder")
    # Precision comes from the graph. Version 11 knows no other way, and ignores the flag.
    typed = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    network = checked(builder.create_network(typed), "create a network")
    parser = trt.OnnxParser(network, _LOG)
    if not parser.parse(model):
        errors = "; ".join(parser.get_error(k).desc() for k in range(parser.num_errors))
        raise ValueError(f"TensorRT cannot load the network: {errors}")
    if (network.num_inputs, network.num_outputs) != (1, 1):
        raise ValueError("the network must have one input and one output")
    config = checked(builder.create_builder_config(), "configure a build")
    tiles = network.get_input(0)
    if tiles.shape[0] == -1:
        profile = checked(builder.create_optimization_profile(), "create a profile")
        profile.set_shape(tiles.name, *((n, 1, TILE, TILE) for n in (1, batch_size, batch_size)))
        checked(config.add_optimization_profile(profile) >= 0, "add the profile")
    elif tiles.shape[0] != 1:
        raise ValueError("the network's batch size must be free, or 1")
    return bytes(checked(builder.build_serialized_network(network, config), "build a plan"))


def load_engine(model: bytes, batch_size: int, gpu: str) -> tuple[Any, Any]:
    """A runtime and its engine, for the current device. The runtime must outlive the engine."""
    key = hashlib.sha256(model + f"|{trt.__version__}|{gpu}|1-{batch_size}".encode()).hexdigest()
    path = user_cache_path("flawline", appauthor=False) / "plans" / f"{key}.plan"
    runtime = _started(trt.Runtime, "runtime")
    with suppress(OSError):
        stored = path.read_bytes()
        digest, plan = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        # TensorRT trusts a plan, so a damaged one must not reach it.
        if hashlib.sha256(plan).digest() == digest:
            engine = runtime.deserialize_cuda_engine(plan)
            if engine is not None:
                return runtime, engine
    _LOG.errors = []
    plan = _build(model, batch_size)
    engine = checked(runtime.deserialize_cuda_engine(plan), "load the plan that it built")
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(plan).digest() + plan)
    except OSError as error:
        warnings.warn(f"the TensorRT plan will be built again next time: {error}", stacklevel=2)
    return runtime, engine
