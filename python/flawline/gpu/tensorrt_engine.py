"""Any network on TensorRT 10 or 11."""

from typing import Any

import cupy
import tensorrt as trt

from .._core import TILE
from ..devices import describe_gpu
from ..network.onnx_files import export, read_layers, read_rounding
from ..network.stored import Network
from .engine import GpuEngine
from .plans import checked, load_engine

_ALIGNMENT = 256


class TensorRtEngine(GpuEngine):
    def __init__(self, network: Network, index: int = 0) -> None:
        super().__init__(index, len(network.categories))
        # A ZF-Net in floats runs in float16. One in int8, and all others, run as their graphs say.
        if (layers := read_layers(network.model)) and not read_rounding(network.model):
            network = export(layers, network.categories, "float16")
        with self._device, self._stream:
            runtime, engine = load_engine(network.model, self.batch_size, describe_gpu(index))
            # A tuple lets go of its last item first, which is the order that TensorRT needs.
            self._owners = runtime, engine, checked(engine.create_execution_context(), "start")
            names = [engine.get_tensor_name(k) for k in range(engine.num_io_tensors)]
            self._input, self._output = sorted(
                names, key=lambda name: engine.get_tensor_mode(name) != trt.TensorIOMode.INPUT
            )
            if engine.get_tensor_shape(self._input)[0] == 1:
                self.batch_size = 1
            self._tiles = self._buffer(engine, self._input, (1, TILE, TILE))
            self._found = self._buffer(engine, self._output, (self._categories,))

    def _buffer(self, engine: Any, name: str, shape: tuple[int, ...]) -> Any:
        types = {trt.DataType.HALF: cupy.float16, trt.DataType.FLOAT: cupy.float32}
        if engine.get_tensor_dtype(name) not in types:
            raise ValueError(f"the network's tensor {name!r} must be float16 or float32")
        buffer = cupy.empty((self.batch_size, *shape), types[engine.get_tensor_dtype(name)])
        checked(buffer.data.ptr % _ALIGNMENT == 0, "use memory from this allocator")
        return buffer

    def _run(self, tiles: Any) -> Any:
        context, count = self._owners[-1], len(tiles)
        self._tiles[:count] = tiles
        checked(context.set_input_shape(self._input, tuple(tiles.shape)), "set the batch size")
        if tuple(context.get_tensor_shape(self._output)) != (count, self._categories):
            raise ValueError(f"the engine must give {self._categories} probabilities for each tile")
        for name, buffer in ((self._input, self._tiles), (self._output, self._found)):
            checked(context.set_tensor_address(name, buffer.data.ptr), f"bind {name}")
        checked(context.execute_async_v3(self._stream.ptr), "run the network")
        return self._found[:count]
