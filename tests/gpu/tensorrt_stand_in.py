"""A strict stand-in for TensorRT's Python API, written from NVIDIA's documentation of 10 and 11.

It has only what both versions have, refuses calls out of order, and computes with ONNX Runtime.
It shows that flawline keeps the documented contract, and nothing about the real library.
"""

import enum
import json
import weakref
from types import SimpleNamespace

import cupy
import numpy as np
import onnx

from flawline.network.engines import open_session

__version__ = "11.0.0"
calls = []  # the names of those that can fail
failing = set()
_INFERRED_DIRECTION = 4  # cudaMemcpyDefault

NetworkDefinitionCreationFlag = enum.IntEnum("Flag", {"STRONGLY_TYPED": 1})
TensorIOMode = enum.Enum("TensorIOMode", "NONE INPUT OUTPUT")
DataType = enum.Enum("DataType", {"FLOAT": 1, "INT8": 3, "INT32": 6, "HALF": 10})


class ILogger:
    Severity = enum.Enum("Severity", "INTERNAL_ERROR ERROR WARNING INFO VERBOSE")

    def __init__(self):
        self.initialised = True


def _works(name, logger):
    assert logger.initialised
    calls.append(name)
    if name in failing:
        logger.log(ILogger.Severity.ERROR, f"planted fault in {name}")
    return name not in failing


def _start(name, logger):
    if name in failing and not _works(name, logger):
        raise TypeError("pybind11::init(): factory function returned nullptr")
    return logger


def _shape(value):
    return tuple(side.dim_value or -1 for side in value.type.tensor_type.shape.dim)


class _Network:
    def get_input(self, index):
        value = self.model.graph.input[index]
        return SimpleNamespace(name=value.name, shape=_shape(value))


class OnnxParser:
    def __init__(self, network, logger):
        self._network, self._logger, self.num_errors = network, logger, 0

    def parse(self, model):
        self._network.model = parsed = onnx.load_from_string(model)
        graph = parsed.graph
        self._network.num_inputs, self._network.num_outputs = len(graph.input), len(graph.output)
        self.num_errors = int(not _works("parse", self._logger))
        return not self.num_errors

    def get_error(self, index):
        assert index < self.num_errors
        return SimpleNamespace(desc=lambda: "planted fault in parse")


class _Profile(dict):
    def set_shape(self, name, least, best, most):
        assert all(0 < a <= b <= c for a, b, c in zip(least, best, most, strict=True))
        self[name] = least[0], most[0]


class _Config:
    def __init__(self, logger):
        self._logger, self.profile = logger, {}

    def add_optimization_profile(self, profile):
        self.profile = dict(profile)
        return 0 if _works("add_optimization_profile", self._logger) else -1


class Builder:
    def __init__(self, logger):
        self._logger = _start("Builder", logger)

    def create_network(self, flags):
        assert flags == 2, "version 10 would choose the precision itself"
        return _Network() if _works("create_network", self._logger) else None

    def create_builder_config(self):
        return _Config(self._logger)

    def create_optimization_profile(self):
        return _Profile()

    def build_serialized_network(self, network, config):
        tiles = network.get_input(0)
        limits = config.profile[tiles.name] if -1 in tiles.shape else tiles.shape[:1] * 2
        if not _works("build_serialized_network", self._logger):
            return None
        head = json.dumps([__version__, limits]).encode()
        return memoryview(head + b"\n" + network.model.SerializeToString() + b"whole")


class Runtime:
    def __init__(self, logger):
        self._logger = _start("Runtime", logger)

    def deserialize_cuda_engine(self, plan):
        assert plan.endswith(b"whole"), "a damaged plan may crash the process"
        head, model = plan[:-5].split(b"\n", 1)
        version, limits = json.loads(head)
        works = _works("deserialize_cuda_engine", self._logger) and version == __version__
        return _Engine(self, model, limits) if works else None


class _Engine:
    num_io_tensors = 2

    def __init__(self, runtime, model, limits):
        self.runtime, self.logger = weakref.ref(runtime), runtime._logger
        self.model, self.limits = model, limits
        graph = onnx.load_from_string(model).graph
        # No order is promised.
        self.tensors = {value.name: value for value in (*graph.output, *graph.input)}
        self.output, self.input = self.tensors

    def get_tensor_name(self, index):
        return list(self.tensors)[index]

    def get_tensor_mode(self, name):
        return {self.input: TensorIOMode.INPUT, self.output: TensorIOMode.OUTPUT}[name]

    def get_tensor_dtype(self, name):
        return DataType(self.tensors[name].type.tensor_type.elem_type)

    def get_tensor_shape(self, name):
        return _shape(self.tensors[name])

    def create_execution_context(self):
        return _Context(self) if _works("create_execution_context", self.logger) else None


class _Context:
    def __init__(self, engine):
        self._engine, self._addresses, self._count = weakref.proxy(engine), {}, -1

    def set_input_shape(self, name, shape):
        engine = self._engine
        assert name == engine.input and shape[1:] == engine.get_tensor_shape(name)[1:]
        assert engine.limits[0] <= shape[0] <= engine.limits[1]
        self._count = shape[0]
        return _works("set_input_shape", engine.logger)

    def get_tensor_shape(self, name):
        return self._count, *self._engine.get_tensor_shape(name)[1:]

    def set_tensor_address(self, name, memory):
        assert name in self._engine.tensors and type(memory) is int and memory % 256 == 0
        self._addresses[name] = memory
        return _works("set_tensor_address", self._engine.logger)

    def execute_async_v3(self, stream_handle):
        engine, runtime = self._engine, cupy.cuda.runtime
        assert engine.runtime(), "the runtime must outlive its engine"
        assert self._count > 0 and len(self._addresses) == 2
        assert stream_handle, "the default stream costs extra synchronisation"
        if not _works("execute_async_v3", engine.logger):
            return False
        half = engine.get_tensor_dtype(engine.input) == DataType.HALF
        tiles = np.empty(self.get_tensor_shape(engine.input), "f2" if half else "f4")
        source, target = self._addresses[engine.input], self._addresses[engine.output]
        runtime.streamSynchronize(stream_handle)
        runtime.memcpy(tiles.ctypes.data, source, tiles.nbytes, _INFERRED_DIRECTION)
        (found,) = open_session(engine.model, 2).run(None, {engine.input: tiles})
        runtime.memcpy(target, found.ctypes.data, found.nbytes, _INFERRED_DIRECTION)
        runtime.streamSynchronize(0)
        return True
