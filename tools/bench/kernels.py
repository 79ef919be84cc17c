"""Times Graphmill's kernels beside oneDNN's, on one thread, over a spread of layers. docs/backends.md has the use."""

import argparse
import math
import time
from dataclasses import dataclass

import graphmill
import numpy as np
import onnx

from tools.zoo.authoring import Nodes, assemble, port


@dataclass(frozen=True)
class Layer:
    """A convolution with a bias and a ReLU, on channels-last tensors. With a window of 0 it is a matrix product."""

    positions: tuple[int, ...]
    inputs: int
    outputs: int
    window: int = 0
    stride: int = 1
    groups: int = 1
    dilation: int = 1
    transposed: bool = False

    @property
    def name(self) -> str:
        sizes = f"{'x'.join(map(str, self.positions))}, {self.inputs} to {self.outputs}"
        if not self.window:
            return f"matmul {sizes}"
        options = {"stride": self.stride, "groups": self.groups, "dilation": self.dilation}
        details = "".join(f", {name} {value}" for name, value in options.items() if value > 1)
        return f"{'transposed' if self.transposed else 'conv'} {sizes}, window {self.window}{details}"

    @property
    def shape(self) -> tuple[int, ...]:
        return (1, *self.positions, self.inputs)

    def model(self) -> onnx.ModelProto:
        node, rank, bias = Nodes(), len(self.positions), _noise(self.outputs)
        if self.window:
            first, second = (self.inputs, self.outputs) if self.transposed else (self.outputs, self.inputs)
            sums = node(
                "ConvTranspose" if self.transposed else "Conv",
                node("Transpose", "x", perm=[0, rank + 1, *range(1, rank + 1)]),
                _noise(first, second // self.groups, *[self.window] * rank),
                bias,
                strides=[self.stride] * rank,
                dilations=[self.dilation] * rank,
                pads=[(self.window - 1) // 2 * self.dilation] * 2 * rank,
                group=self.groups,
            )
            node("Transpose", node("Relu", sums), result="y", perm=[0, *range(2, rank + 2), 1])
        else:
            node("Relu", node("Add", node("MatMul", "x", _noise(self.inputs, self.outputs)), bias), result="y")
        return assemble(node.nodes, [port("x", np.empty(self.shape, np.float32))], ["y"], node.constants, opset=17)


LAYERS = [
    Layer((1,), 128, 512),
    Layer((1,), 2048, 1000),
    Layer((16,), 384, 1536),
    Layer((128,), 384, 384),
    Layer((128,), 3072, 768),
    Layer((1024,), 1024, 1024),
    Layer((4096,), 64, 64),
    Layer((4096,), 200, 24),
    Layer((4096,), 16, 16, 3, dilation=64),
    Layer((2000,), 128, 128, 7),
    Layer((800,), 512, 512, 3, stride=2),
    Layer((150,), 768, 768, 63, groups=16),
    Layer((224, 224), 3, 64, 7, stride=2),
    Layer((224, 224), 3, 384, 16, stride=16),
    Layer((128, 128), 8, 8, 3),
    Layer((64, 64), 64, 3, 3),
    Layer((56, 56), 96, 24, 3, stride=2),
    Layer((56, 56), 64, 64, 3),
    Layer((28, 28), 256, 256, 3, groups=32),
    Layer((33, 33), 512, 128, 3, dilation=12),
    Layer((56, 56), 64, 256, 1),
    Layer((56, 56), 128, 128, 3, stride=2),
    Layer((56, 56), 128, 128, 3, groups=32),
    Layer((28, 28), 128, 128, 5),
    Layer((32, 32), 256, 256, 3, dilation=4),
    Layer((14, 14), 256, 256, 3),
    Layer((14, 14), 512, 512, 3, groups=32),
    Layer((7, 7), 512, 512, 3),
    Layer((7, 7), 2048, 512, 1),
    Layer((56, 56), 144, 144, 3, groups=144),
    Layer((14, 14), 384, 384, 7, groups=384),
    Layer((500,), 256, 128, 16, stride=8, transposed=True),
    Layer((32, 32), 128, 64, 4, stride=2, transposed=True),
    Layer((16, 64, 64), 3, 32, 5, stride=2),
    Layer((32, 32, 32), 16, 16, 3),
    Layer((8, 28, 28), 64, 64, 3),
    Layer((8, 28, 28), 64, 128, 3, stride=2),
    Layer((4, 7, 7), 256, 256, 3),
    Layer((8, 28, 28), 96, 96, 3, groups=96),
]


def _noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def _time(context: graphmill.Context, inputs: dict[str, np.ndarray]) -> float:
    """Each clock can only overstate: the steps' counts other processes, and the thread's counts Python."""
    start = time.thread_time()
    steps = context.profile(inputs)
    return min(time.thread_time() - start, sum(step.seconds for step in steps))


def race(layer: Layer, seconds: float) -> str:
    """The two take turns, and each keeps its best time, which other work on the machine disturbs least."""
    graph = graphmill.compile(layer.model().SerializeToString())
    inputs = {"x": _noise(*layer.shape)}
    contexts = [graph.context(threads=1, backend=name) for name in ("none", "onednn")]
    best = [math.inf, math.inf]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        for side, context in enumerate(contexts):
            context.run(inputs)
            best[side] = min(best[side], _time(context, inputs))
    automatic = graph.context(threads=1)
    automatic.run(inputs)
    choice = "oneDNN" if any(step.kernel == "onednn" for step in automatic.steps()) else "own"
    return f"| {layer.name} | {best[0] * 1e6:.1f} | {best[1] * 1e6:.1f} | {best[1] / best[0]:.2f} | {choice} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench --kernels", description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the names of the layers to time; the default is all")
    parser.add_argument("--seconds", type=float, default=0.8, help="for each layer")
    options = parser.parse_args()
    print("| Layer | Own, µs | oneDNN, µs | Ratio | Default |\n| --- | ---: | ---: | ---: | --- |")
    for layer in LAYERS:
        if any(name in layer.name for name in options.names or [""]):
            print(race(layer, options.seconds), flush=True)


if __name__ == "__main__":
    main()
