"""Writes small ONNX models as arithmetic, and checks their compiled forms against ONNX Runtime."""

import random
from dataclasses import dataclass

import graphmill
import numpy as np
import onnx
from onnx import helper, numpy_helper

from tools.zoo.authoring import assemble
from tools.zoo.reference import OnnxRuntime

OPSET = 18


def operator(name, reflected=False):
    return lambda x, other: x.net(name, *((other, x) if reflected else (x, other)))


@dataclass(eq=False)
class Tensor:
    net: "Net"
    name: str
    type: onnx.TypeProto

    __array_ufunc__ = None
    __add__, __radd__ = operator("Add"), operator("Add", reflected=True)
    __sub__, __rsub__ = operator("Sub"), operator("Sub", reflected=True)
    __mul__, __rmul__ = operator("Mul"), operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = operator("Div"), operator("Div", reflected=True)
    __matmul__, __pow__ = operator("MatMul"), operator("Pow")

    @property
    def shape(self):
        return [size.dim_value for size in self.type.tensor_type.shape.dim]

    @property
    def rank(self):
        return len(self.shape)

    def reshape(self, *shape):
        return self.net("Reshape", self, list(shape))

    def permute(self, *order):
        return self.net("Transpose", self, perm=order)

    def slice(self, axis, start, end, step=1):
        return self.net("Slice", self, [start], [end], [axis], [step])

    def pad(self, axis, before, after, value=0.0, mode="constant"):
        return self.net("Pad", self, [before, after], value, [axis], mode=mode)

    def cast(self, dtype):
        return self.net("Cast", self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reduce(self, kind, axes, keep=True):
        return self.net(f"Reduce{kind}", self, list(axes), keepdims=int(keep))


class Net(random.Random):
    """Calling it adds a node. Numbers, lists and arrays become weights, and None is an absent operand."""

    def __init__(self, seed=0):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.inputs, self.results = [], [], []
        self.weights, self.feeds = {}, {}
        self.kept = []  # Further outputs.
        self.unbounded = []  # Tensors that may hold infinities.

    def normal(self, *shape, scale=1.0):
        return np.asarray(self.numbers.normal(0, scale, shape), np.float32)

    def input(self, *shape, value=None):
        value = self.normal(*shape) if value is None else value
        name = f"input{len(self.inputs)}"
        self.feeds[name] = value
        self.inputs.append(self._tensor(name, value))
        return self.inputs[-1]

    def __call__(self, kind, *operands, results=1, **attributes):
        inputs = [x if x is None or isinstance(x, Tensor) else self._weight(x) for x in operands]
        name = f"{kind}{len(self.nodes)}"
        names = [f"{name}.{i}" for i in range(results)]
        node = helper.make_node(kind, [x.name if x else "" for x in inputs], names, name, **attributes)
        types = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(kind, OPSET),
            node,
            {x.name: x.type for x in inputs if x},
            {x.name: numpy_helper.from_array(self.weights[x.name]) for x in inputs if x and x.name in self.weights},
        )
        outputs = [Tensor(self, name, types[name]) for name in names]
        self.nodes.append(node)
        self.results += outputs
        return outputs[0] if results == 1 else outputs

    def model(self, *outputs, symbol_of=lambda x, axis: None):
        """The file's bytes. `symbol_of` gives the symbol for a size of an input, if it is to have one."""
        inputs = [helper.make_value_info(x.name, x.type) for x in self.inputs]
        for port in inputs:
            for axis, size in enumerate(port.type.tensor_type.shape.dim):
                if symbol := symbol_of(port.name, axis):
                    size.dim_param = symbol
        return assemble(self.nodes, inputs, [y.name for y in outputs], self.weights, OPSET).SerializeToString()

    def save(self, path, outputs, symbolic=0.0):
        """Each size of an input is left open with probability `symbolic`."""
        path.write_bytes(self.model(*outputs, symbol_of=lambda x, axis: self.random() < symbolic and f"{x}_{axis}"))
        return path

    def check(self, path, outputs, symbolic=0.0):
        """Returns the steps of the optimised graph."""
        expected = OnnxRuntime(self.save(path, outputs, symbolic)).run(self.feeds).values()
        for optimize in ("none", "speed"):
            context = graphmill.compile(path, optimize=optimize).context(threads=1)
            actual = context.run(self.feeds)
            for y, wanted in zip(outputs, expected, strict=True):
                largest = np.abs(wanted[np.isfinite(wanted)], dtype=float).max(initial=1)
                tolerance = 1e-4 * largest if wanted.dtype.kind == "f" else 0
                message = f"{y.name} with optimize={optimize}"
                np.testing.assert_allclose(actual[y.name], wanted, 0, tolerance, err_msg=message, strict=True)
        return context.steps()

    def _tensor(self, name, value):
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        return Tensor(self, name, helper.make_tensor_type_proto(element, value.shape))

    def _weight(self, value):
        value = np.asarray(value)
        value = value.astype(np.float32) if value.dtype == np.float64 else value
        name = f"weight{len(self.weights)}"
        self.weights[name] = value
        return self._tensor(name, value)
