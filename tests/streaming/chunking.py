"""Pushes signals in chunks, and compares what comes out with ONNX Runtime's offline result."""

import itertools

import graphmill
import numpy as np
import onnx
import onnxruntime
from onnx import helper

from tests.compiler.nets import Net
from tools.zoo.reference import relative_error

TOLERANCE = 1e-4


def offline(model):
    """Maps inputs to outputs, by name."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def random_sizes(random, longest):
    """Endless lengths of chunks, many of them empty or tiny."""
    return (random.choice([0, 1, random.randint(0, 4), random.randint(0, longest)]) for _ in itertools.count())


def chunks(inputs, axes, sizes):
    """`sizes` is one length, or an iterable of them."""
    length = next(inputs[name].shape[axis] for name, axis in axes.items())
    start = 0
    for size in itertools.repeat(sizes) if isinstance(sizes, int) else sizes:
        if start >= length:
            return
        span = range(start, min(start + size, length))
        yield {name: np.take(x, span, axes[name]) if name in axes else x for name, x in inputs.items()}
        start += size


def joined(stream, pieces):
    return {
        name: np.concatenate([piece[name] for piece in pieces], axis) for name, (axis, *_) in stream.timings.items()
    }


def streamed(stream, inputs, axes, sizes):
    stream.reset()
    return joined(stream, [*map(stream.push, chunks(inputs, axes, sizes)), stream.flush()])


def assert_close(actual, expected, context=""):
    assert {name: array.shape for name, array in actual.items()} == {n: a.shape for n, a in expected.items()}, context
    for name, array in expected.items():
        assert relative_error(actual[name], array) <= TOLERANCE, f"{name} {context}"


class Signals(Net):
    """A net whose inputs are [batch, channels, time], or knobs."""

    def __init__(self, seed=0, batch=1):
        super().__init__(seed)
        self.batch, self.axes = batch, {}

    def signal(self, channels):
        x = self.input(self.batch, channels, 1)
        x.type.tensor_type.shape.dim[2].dim_param = "time"
        self.axes[x.name] = 2
        return x

    def model(self, *outputs, open_batch=False):
        inputs = [helper.make_value_info(x.name, x.type) for x in self.inputs]
        for info in inputs:
            if open_batch and info.name in self.axes:
                info.type.tensor_type.shape.dim[0].dim_param = "batch"
        results = [helper.make_tensor_value_info(y.name, onnx.TensorProto.FLOAT, None) for y in outputs]
        graph = helper.make_graph(self.nodes, "net", inputs, results, self.weights.values())
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9).SerializeToString()

    def compile(self, *outputs, open_batch=False, **options):
        return graphmill.compile(self.model(*outputs, open_batch=open_batch), stream_axes=self.axes, **options)

    def feed(self, length):
        return {name: self.normal(*x.shape[:2], length) if name in self.axes else x for name, x in self.feeds.items()}
