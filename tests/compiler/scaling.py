"""Models of any number of nodes, in the shapes that make a compiler quadratic. As a script, it times their compiles."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from tests.support.costs import compile_cost
from tools.zoo.authoring import Nodes, assemble


class Layers(Nodes):
    def __init__(self):
        super().__init__()
        self.numbers = np.random.default_rng(0)

    def normal(self, *shape):
        return self.numbers.standard_normal(shape, np.float32) / 4


# Each adds about `count` nodes to a model of x, which is [batch, 8, 8], and gives the outputs.
def elementwise(n, x, count):
    while len(n.nodes) < count:
        x = n("Tanh", n("Add", n("Mul", x, n.normal(8)), n.normal(8)))
    return [x]


def residual(n, x, count):
    while len(n.nodes) < count:
        y = n("Conv", x, n.normal(8, 8, 3), pads=[1, 1])
        x = n("Relu", n("Add", x, n("BatchNormalization", y, *abs(n.normal(4, 8)))))
    return [x]


def transformer(n, x, count):
    while len(n.nodes) < count:
        heads = n("Concat", n("Unsqueeze", n("Gather", n("Shape", x), 0), [0]), [8, 2, 4], axis=0)
        q, k, v = (
            n("Transpose", n("Reshape", n("MatMul", x, n.normal(8, 8)), heads), perm=order)
            for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        mixed = n("Transpose", n("MatMul", n("Softmax", n("MatMul", q, k)), v), perm=[0, 2, 1, 3])
        x = n("LayerNormalization", n("Add", x, n("Reshape", mixed, n("Shape", x))), n.normal(8))
    return [x]


def unrolled_loop(n, x, count):
    """Every step reads the input and the same weights, and one node joins all the results."""
    states, weights = [x], n("Neg", n.normal(8, 8))
    for step in range(count // 4):
        now = n("Slice", x, [step % 8], [step % 8 + 1], [1])
        states.append(n("Tanh", n("Add", n("MatMul", states[-1], weights), now)))
    return [n("Concat", *states, axis=1)]


def many_outputs(n, x, count):
    return [n("Relu", n("MatMul", x, n.normal(8, 8))) for _ in range(count // 2)]


def long_skips(n, x, count):
    """As in a U-Net, every result of the first half is alive in the middle."""
    skips = [x := n("Sigmoid", n("MatMul", x, n.normal(8, 8))) for _ in range(count // 4)]
    for skip in reversed(skips):
        x = n("Add", n("MatMul", x, np.linalg.qr(n.normal(8, 8)).Q), skip)
    return [x]


KINDS = [elementwise, residual, transformer, unrolled_loop, many_outputs, long_skips]


def save_model(kind, count, path):
    n = Layers()
    outputs = kind(n, "x", count)
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["batch", 8, 8])
    onnx.save(assemble(n.nodes, [x], outputs, n.constants, opset=21), path)
    return path


def cost_of(kind, count, folder):
    return compile_cost(save_model(kind, count, folder / "model.onnx"), folder / "graph.gmill")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for kind in KINDS:
            costs = (cost_of(kind, count, Path(name)) for count in (5000, 50000))
            cells = (f"{seconds:.2f} s, {size / 1e6:.0f} MB" for seconds, size in costs)
            print("|", kind.__name__.replace("_", " "), "|", " | ".join(cells), "|", flush=True)
