"""ONNX's standard backend interface, which needs the `onnx` package.

>>> outputs = graphmill.onnx_backend.prepare(model).run(inputs)
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx.backend.base import Backend, BackendRep, namedtupledict

import graphmill
from graphmill._recompiling import RecompilingModel

_Inputs = Mapping[str, ArrayLike] | Sequence[ArrayLike] | NDArray[Any]


class PreparedModel(BackendRep):
    """A model that is compiled when it first runs.

    Inputs that give axes or a rank are pinned to the values of that run, and it is compiled again when they change.
    """

    def __init__(self, model: onnx.ModelProto, options: Mapping[str, Any]) -> None:
        self._model = RecompilingModel(model.SerializeToString(), {**options, "warn": False})
        constants = {tensor.name for tensor in model.graph.initializer}
        self._inputs = [value.name for value in model.graph.input if value.name not in constants]
        self._outputs = [value.name for value in model.graph.output]
        self._tuple = namedtupledict("Outputs", self._outputs)
        ranked = {value.name for value in model.graph.input if value.type.tensor_type.HasField("shape")}
        self._model.declared = ranked - constants

    def run(self, inputs: _Inputs, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs by name or in the model's order, and gives outputs that can be read either way."""
        results = self._model.run(self._by_name(inputs))
        return self._tuple(*(results[name] for name in self._outputs))

    def _by_name(self, inputs: _Inputs) -> dict[str, Any]:
        if isinstance(inputs, Mapping):
            return dict(inputs)
        values = [inputs] if isinstance(inputs, np.ndarray) else list(inputs)
        if len(values) != len(self._inputs):
            raise graphmill.InvalidArgumentError(f"the model takes the inputs {self._inputs}, but got {len(values)}")
        return dict(zip(self._inputs, values, strict=True))


class GraphmillBackend(Backend):
    """Keyword arguments go to `graphmill.compile`, which takes `optimize` and `single_thread`."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        if not cls.supports_device(device):
            raise graphmill.UnsupportedError(f"the device must be CPU, not {device}")
        return PreparedModel(model, {name: kwargs[name] for name in ("optimize", "single_thread") if name in kwargs})

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Runs one node, in the newest opset or in `opset_version`."""
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        declared = [
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        version = kwargs.get("opset_version", onnx.defs.onnx_opset_version())
        graph = onnx.helper.make_graph([node], node.op_type, declared, outputs)
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **kwargs).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"


is_compatible = GraphmillBackend.is_compatible
prepare = GraphmillBackend.prepare
run_model = GraphmillBackend.run_model
run_node = GraphmillBackend.run_node
supports_device = GraphmillBackend.supports_device
