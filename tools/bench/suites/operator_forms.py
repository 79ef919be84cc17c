"""The common forms of each core operator, as small ONNX models at two sizes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from tools.zoo.authoring import assemble, port
from tools.zoo.signals import Array, Arrays


@dataclass
class Input:
    """An operand that arrives with each call. Any other is a constant."""

    array: Array


@dataclass
class Form:
    name: str
    nodes: list[onnx.NodeProto]
    outputs: list[str]
    inputs: Arrays = field(default_factory=dict)
    constants: Arrays = field(default_factory=dict)
    expected: Arrays = field(default_factory=dict)
    """Where ONNX Runtime is too far off to be the reference."""

    def model(self) -> onnx.ModelProto:
        return assemble(self.nodes, starmap(port, self.inputs.items()), self.outputs, self.constants, opset=23)


def _form(name: str, *operands: Any, results: int = 1, **attributes: Any) -> Form:
    """The name begins with the ONNX operator's. An operand that is None is left out."""
    form = Form(name, [], [f"y{i}" for i in range(results)])
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    for key, operand in zip(names, operands, strict=True):
        if isinstance(operand, Input):
            form.inputs[key] = operand.array
        elif key:
            form.constants[key] = np.asarray(operand, np.float32 if isinstance(operand, float) else None)
    form.nodes.append(helper.make_node(name.split()[0], names, form.outputs, **attributes))
    return form


class Forms:
    def __init__(self, large: bool) -> None:
        self._large = large
        self._random = np.random.default_rng(0)
        self.image = self.pick((1, 16, 12, 12), (1, 64, 112, 112))
        self.tokens = self.pick((1, 8, 64), (1, 512, 768))

    def pick(self, small: Any, large: Any) -> Any:
        return large if self._large else small

    def weights(self, *shape: int) -> Array:
        return self._random.standard_normal(shape, np.float32) * np.float32(0.1)

    def floats(self, *shape: int) -> Input:
        return Input(self._random.standard_normal(shape, np.float32))

    def uniform(self, low: float, high: float, *shape: int) -> Input:
        return Input(self._random.uniform(low, high, shape).astype(np.float32))

    def integers(self, low: int, high: int, *shape: int, dtype: Any = np.int64) -> Input:
        return Input(self._random.integers(low, high, shape).astype(dtype))

    def elementwise(self) -> Iterator[Form]:
        x, channels = partial(self.floats, *self.image), self.image[1]
        for name in ["Relu", "Sigmoid", "Tanh", "Gelu", "Erf", "Exp", "Sin", "HardSwish", "Softplus", "Elu", "Round"]:
            yield _form(name, x())
        for name in ["Log", "Sqrt", "Reciprocal"]:
            yield _form(name, self.uniform(0.1, 9, *self.image))
        for name in ["Add", "Div", "Max", "Less"]:
            yield _form(name, x(), x())
        yield _form("Clip", x(), 0.0, 6.0)
        yield _form("Mul by channel", x(), self.floats(channels, 1, 1))
        yield _form("Mul by row", self.floats(*self.tokens), self.floats(*self.tokens[:2], 1))
        yield _form("Mul by pair", self.floats(*self.tokens, 2), self.floats(2))
        yield _form("Add bias", self.floats(*self.tokens), self.weights(self.tokens[2]))
        yield _form("Add int64", self.integers(0, 99, *self.tokens), self.integers(0, 99, *self.tokens))
        yield _form("PRelu", x(), self.weights(channels, 1, 1))
        yield _form("Pow 2", x(), 2.0)
        yield _form("Pow 0.3", self.uniform(0, 9, *self.image), 0.3)
        yield _form("Pow", self.uniform(0, 9, *self.image), x())
        mask = partial(self.integers, 0, 2, *self.image, dtype=bool)
        yield _form("Where", mask(), x(), x())
        yield _form("And", mask(), mask())
        yield _form("BatchNormalization", x(), *(np.abs(self.weights(channels)) for _ in range(4)))
        yield _form("Cast to float16", x(), to=TensorProto.FLOAT16)
        yield _form("Cast from float16", Input(x().array.astype(np.float16)), to=TensorProto.FLOAT)
        yield _form("Cast to int64", x(), to=TensorProto.INT64)
        codes = self.integers(0, 256, *self.image, dtype=np.uint8)
        yield _form("Cast from uint8", codes, to=TensorProto.FLOAT)
        yield _form("QuantizeLinear", x(), 0.03, np.uint8(120))
        yield _form("DequantizeLinear", codes, 0.03, np.uint8(120))
        yield _form("DynamicQuantizeLinear", self.floats(*self.tokens), results=3)

    def addressing(self) -> Iterator[Form]:
        x, (_, channels, height, width), (_, length, depth) = partial(self.floats, *self.image), self.image, self.tokens
        yield _form("Transpose matrix", self.floats(length, depth))
        yield _form("Transpose heads", self.floats(1, length, depth // 32, 32), perm=[0, 2, 1, 3])
        yield _form("Transpose to channels-last", x(), perm=[0, 2, 3, 1])
        yield _form("Transpose RGB", self.floats(1, 4 * height, 4 * width, 3), perm=[0, 3, 1, 2])
        yield _form("Transpose to RGB", self.floats(1, 3, 4 * height, 4 * width), perm=[0, 2, 3, 1])
        yield _form("Transpose pairs", self.floats(length, depth, 2), perm=[1, 0, 2])
        yield _form("Transpose bytes", self.integers(0, 256, *self.image, dtype=np.uint8), perm=[0, 2, 3, 1])
        yield _form("Slice", x(), [1, 1], [-1, -1], [2, 3])
        yield _form("Slice every other", x(), [0, 0], [height, width], [2, 3], [2, 2])
        yield _form("Slice pairs", self.floats(length * depth // 4, 4), [2], [4], [1])
        yield _form("Slice reversed", x(), [-1], [-width - 1], [3], [-1])
        yield _form("Reshape", x(), [channels, -1])
        yield _form("Expand", self.floats(1, channels, 1, 1), self.image)
        yield _form("Tile", self.floats(length // 2, depth // 2), [2, 2])
        yield _form("Concat channels", x(), x(), axis=1)
        yield _form("Concat pairs", self.floats(length, depth, 1), self.floats(length, depth, 1), axis=2)
        yield _form("Split", self.floats(*self.tokens), results=2, axis=2, num_outputs=2)
        for mode in ["constant", "reflect"]:
            yield _form(f"Pad {mode}", x(), [0, 0, 1, 1, 0, 0, 1, 1], mode=mode)
        yield _form("DepthToSpace", x(), blocksize=2, mode="CRD")
        yield _form("Trilu", self.floats(depth, depth))

    def indexing(self) -> Iterator[Form]:
        x, (_, length, depth) = partial(self.floats, *self.image), self.tokens
        matrix = partial(self.floats, length, depth)
        yield _form("Gather rows", self.weights(4 * length, depth), self.integers(0, 4 * length, length))
        yield _form("Gather columns", matrix(), self.integers(0, depth, depth // 2), axis=1)
        yield _form("GatherElements", matrix(), self.integers(0, depth, length, depth), axis=1)
        yield _form("GatherND", matrix(), self.integers(0, length, length * 16, 2))
        rows = Input(self._random.permutation(length)[: length // 2, None])
        yield _form("ScatterND", matrix(), rows, self.floats(length // 2, depth))
        places = self.integers(0, depth, length, depth // 4)
        yield _form("ScatterElements", matrix(), places, self.floats(length, depth // 4), axis=1, reduction="add")
        yield _form("OneHot", self.integers(0, depth, length), depth, np.array([0, 1], np.float32))
        for mode in ["nearest", "linear", "cubic"]:
            smaller = self.floats(*self.image[:2], self.image[2] // 2, self.image[3] // 2)
            yield _form(f"Resize {mode}", smaller, None, np.array([1, 1, 2, 2], np.float32), mode=mode)
        yield _form("GridSample", x(), self.uniform(-1, 1, 1, self.image[2] // 2, self.image[3] // 2, 2))

    def products(self) -> Iterator[Form]:
        (_, length, depth), (channels, side) = self.pick(self.tokens, (1, 128, 768)), self.pick((16, 12), (64, 56))
        rows, matrix = partial(self.floats, length, depth), self.weights(depth, depth)
        yield _form("MatMul", rows(), matrix)
        yield _form("MatMul of a vector", self.floats(1, depth), matrix)
        yield _form("MatMul of inputs", self.floats(8, length, 64), self.floats(8, 64, length))
        yield _form("Gemm", rows(), matrix, self.weights(depth), transB=1)
        # Seven bits, which ONNX Runtime multiplies without saturating.
        codes = self.integers(-64, 64, depth, depth, dtype=np.int8).array
        yield _form("MatMulInteger", self.integers(0, 256, length, depth, dtype=np.uint8), codes, np.uint8(120))
        nibbles = self.integers(0, 256, depth, depth // 32, 16, dtype=np.uint8).array
        blocks = {"K": depth, "N": depth, "bits": 4, "block_size": 32, "domain": "com.microsoft"}
        yield _form("MatMulNBits", rows(), nibbles, self.weights(depth, depth // 32), **blocks)
        yield _form(
            "MatMulNBits of a vector", self.floats(1, depth), nibbles, self.weights(depth, depth // 32), **blocks
        )

        x, bias = partial(self.floats, 1, channels, side, side), self.weights(channels)
        dense, single, pads = partial(self.weights, channels, channels), partial(self.weights, channels, 1), [1] * 4
        yield _form("Conv 1x1", x(), dense(1, 1), bias)
        yield _form("Conv 3x3", x(), dense(3, 3), bias, pads=pads)
        yield _form("Conv strided", x(), dense(3, 3), bias, pads=pads, strides=[2, 2])
        yield _form("Conv grouped", x(), self.weights(channels, channels // 4, 3, 3), bias, pads=pads, group=4)
        yield _form("Conv depthwise", x(), single(3, 3), bias, pads=pads, group=channels)
        picture = self.floats(1, 3, 4 * side, 4 * side)
        yield _form("Conv of RGB", picture, self.weights(channels, 3, 7, 7), bias, pads=[3] * 4, strides=[2, 2])
        yield _form("Conv 1-D", self.floats(1, channels, side * side), dense(3), bias, dilations=[4])
        yield _form("Conv 3-D", self.floats(1, channels, *[side // 3] * 3), dense(3, 3, 3), bias, pads=[1] * 6)
        yield _form("ConvTranspose", x(), dense(4, 4), bias, pads=pads, strides=[2, 2])
        yield _form("ConvTranspose 1-D", self.floats(1, channels, side * 8), dense(16), bias, strides=[8])
        yield _form("ConvTranspose depthwise", x(), single(4, 4), bias, pads=pads, strides=[2, 2], group=channels)
        image = self.integers(0, 256, 1, channels, side, side, dtype=np.uint8)
        filters = self.integers(-64, 64, channels, channels, 3, 3, dtype=np.int8).array
        yield _form("QLinearConv", image, 0.02, np.uint8(120), filters, 0.01, np.int8(0), 0.5, np.uint8(128), pads=pads)

    def lines(self) -> Iterator[Form]:
        x, rows = partial(self.floats, *self.image), partial(self.floats, *self.tokens)
        (_, length, depth), channels = self.tokens, self.image[1]
        pairs = partial(self.floats, length * depth // 2, 2)
        for name in ["ReduceSum", "ReduceMax"]:
            yield _form(f"{name} of rows", rows(), [2])
            yield _form(f"{name} of channels", x(), [1])
            yield _form(f"{name} of pairs", pairs(), [1])
            yield _form(f"{name} of all", self.uniform(0, 1, *self.tokens))
        yield _form("ReduceMean of columns", rows(), [1])
        yield _form("ReduceL2", rows(), [2])
        yield _form("GlobalAveragePool", x())
        for name in ["Softmax", "ArgMax"]:
            yield _form(f"{name} of rows", rows(), axis=2)
            yield _form(f"{name} of channels", x(), axis=1)
            yield _form(f"{name} of pairs", pairs(), axis=1)
            yield _form(f"{name} of tens", self.floats(length * depth // 10, 10), axis=1)
        yield _form("LogSoftmax", rows())
        yield _form("LayerNormalization", rows(), self.weights(depth), self.weights(depth))
        yield _form("RMSNormalization", rows(), self.weights(depth))
        yield _form("InstanceNormalization", x(), self.weights(channels), self.weights(channels))
        yield _form("GroupNormalization", x(), self.weights(channels), self.weights(channels), num_groups=8)
        yield _form("CumSum of rows", rows(), 2)
        yield _form("CumSum of columns", rows(), 1)
        yield _form("TopK 5", rows(), [5], results=2)
        yield _form("TopK of all", self.floats(length // 8, depth), [depth], results=2)
        yield _form("DFT", self.floats(length // 8, self.pick(64, 1024), 2))
        yield _form("DFT of one line", self.floats(1, self.pick(256, 16384), 2))
        prime = _form("DFT of a prime length", self.floats(length // 8, self.pick(61, 1009), 2))
        spectrum = np.fft.fft(prime.inputs["x0"].astype(np.float64) @ [1, 1j])
        prime.expected["y0"] = np.stack([spectrum.real, spectrum.imag], 2).astype(np.float32)
        yield prime
        yield _form("STFT", self.floats(1, self.pick(1024, 16000), 1), 128, np.hanning(512).astype(np.float32))

    def pools(self) -> Iterator[Form]:
        few = partial(self.floats, 1, 3, 4 * self.image[2], 4 * self.image[3])
        for name in ["MaxPool", "AveragePool"]:
            yield _form(f"{name} 2x2", self.floats(*self.image), kernel_shape=[2, 2], strides=[2, 2])
            yield _form(f"{name} 3x3", self.floats(*self.image), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
            yield _form(f"{name} of RGB", few(), kernel_shape=[2, 2], strides=[2, 2])
            yield _form(f"{name} of RGB, padded", few(), kernel_shape=[3, 3], pads=[1] * 4)
            yield _form(f"{name} 1-D", self.floats(*self.tokens), kernel_shape=[4], strides=[4])

    def layers(self) -> Iterator[Form]:
        heads = partial(self.floats, 1, *self.pick((2, 8, 32), (8, 256, 64)))
        yield _form("Attention", heads(), heads(), heads())
        yield _form("Attention causal", heads(), heads(), heads(), is_causal=1)
        steps, size = self.pick((8, 32), (64, 256))
        for name, gates in [("LSTM", 4), ("GRU", 3), ("RNN", 1)]:
            weights = [self.weights(1, gates * size, size) / 2 for _ in range(2)]
            yield _form(name, self.floats(steps, 1, size), *weights, hidden_size=size)

    def sizes_and_control(self) -> Iterator[Form]:
        _, length, depth = self.tokens
        yield _form("NonZero", self.integers(0, 2, length, depth, dtype=bool))
        yield _form("Range", Input(np.array(0)), Input(np.array(length * depth)), 1)
        count = self.pick(64, 4096)
        corners = self.uniform(0, 100, 1, count, 2).array
        boxes = Input(np.concatenate([corners, corners + self.uniform(5, 30, 1, count, 2).array], 2))
        yield _form("NonMaxSuppression", boxes, self.uniform(0, 1, 1, 4, count), [100], 0.5, 0.3)

        def branch(operator: str) -> onnx.GraphProto:
            result = helper.make_tensor_value_info(operator, TensorProto.FLOAT, self.tokens)
            return helper.make_graph([helper.make_node(operator, ["x"], [operator])], operator, [], [result])

        choice = _form("If", Input(np.array(True)), then_branch=branch("Relu"), else_branch=branch("Neg"))
        choice.inputs["x"] = self.floats(*self.tokens).array
        yield choice
        nodes = [helper.make_node("Add", ["sum", "row"], ["next"]), helper.make_node("Tanh", ["next"], ["out"])]
        values = [port(name, np.empty(depth, np.float32)) for name in ("sum", "row", "next", "out")]
        body = helper.make_graph(nodes, "body", values[:2], values[2:])
        yield _form("Scan", self.floats(depth), self.floats(length, depth), results=2, body=body, num_scan_inputs=1)

    def __iter__(self) -> Iterator[Form]:
        for kind in (self.elementwise, self.addressing, self.indexing, self.products, self.lines, self.pools):
            yield from kind()
        yield from self.layers()
        yield from self.sizes_and_control()
