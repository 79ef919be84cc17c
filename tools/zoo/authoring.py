"""Writes small ONNX models: from text, or from nodes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper

from tools.zoo.signals import Array

# The newest that ONNX Runtime must read, where onnx would write its own newest.
_IR_VERSION = 11


def _opsets(opset: int, *domains: str) -> list[onnx.OperatorSetIdProto]:
    return [helper.make_opsetid("", opset), *(helper.make_opsetid(name, 1) for name in ("com.microsoft", *domains))]


def _initializers(constants: Mapping[str, ArrayLike]) -> list[onnx.TensorProto]:
    return [onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]


def parse(text: str, opset: int = 17, /, **constants: ArrayLike) -> onnx.ModelProto:
    """`text` is a graph in ONNX's text form, and any functions. Those are of the domain `local` or `other`."""
    model = onnx.parser.parse_model(f"<ir_version: {_IR_VERSION}> {text}")
    model.opset_import.extend(_opsets(opset, "local", "other"))
    model.graph.initializer.extend(_initializers(constants))
    return model


def port(name: str, like: Array, shape: Sequence[int | str | None] | None = None) -> onnx.ValueInfoProto:
    """An input of an array's type and, unless another is given, of its shape."""
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(like.dtype), shape or like.shape)


def assemble(
    nodes: Sequence[onnx.NodeProto],
    inputs: Iterable[onnx.ValueInfoProto],
    outputs: Iterable[str],
    constants: Mapping[str, ArrayLike],
    opset: int,
) -> onnx.ModelProto:
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = helper.make_graph(nodes, "main", list(inputs), results, _initializers(constants))
    return helper.make_model(graph, opset_imports=_opsets(opset), ir_version=_IR_VERSION)


class Nodes:
    """Calling it adds a node, and gives the name of its result. An operand that is not a name becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, ArrayLike] = {}

    def __call__(self, kind: str, *operands: str | ArrayLike, result: str = "", **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        result = result or f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def _constant(self, value: ArrayLike) -> str:
        self.constants[name := f"w{len(self.constants)}"] = value
        return name
