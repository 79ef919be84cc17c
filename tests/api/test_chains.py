"""Random chains of layers that are large enough to run depth first, against ONNX Runtime."""

import graphmill
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support import c_api as api
from tests.support.arrays import normal
from tests.support.small_models import model_of
from tools.common.binding import pointers
from tools.zoo.reference import OnnxRuntime, relative_error


def random_chain(dice, shape, open_sizes):
    channels, nodes, weights = shape[1], [], {}

    def along(value, neutral=1):
        return [neutral if size == 1 else int(value) for size in shape[2:]]

    def conv(source, target, outputs, size=1, groups=1, attributes=""):
        filters = normal(outputs, channels // groups, *along(size), seed=len(nodes))
        weights[f"w{target}"] = filters / np.sqrt(filters[0].size, dtype=np.float32)
        nodes.append(f"{target} = Conv<group = {groups} {attributes}>({source}, w{target})")

    conv("x", "t0", 40)
    channels, count = 40, int(dice.integers(2, 6))
    for index in range(count):
        source, target = f"t{index}", f"t{index + 1}"
        size, stride = int(dice.choice([2, 3, 5])), int(dice.choice([1, 1, 1, 2, 3]))
        window = f", strides = {along(stride)}, pads = {along(dice.integers(size), 0) + along(size - 1, 0)}"
        match dice.integers(5):
            case 0:
                conv(source, target, outputs := int(dice.choice([24, 50, 96])))
                channels = outputs
            case 1:
                conv(source, target, channels, size, channels, f"{window}, dilations = {along(1 + index % 2)}")
            case 2:
                conv(source, target, 32, 2, 1, f", strides = {along(stride)}, pads = {along(4, 0) * 2}")
                channels = 32
            case 3:
                nodes.append(f"{target} = MaxPool<kernel_shape = {along(size)} {window}>({source})")
            case 4:
                nodes.append(f"{target} = Tanh({source})")
    conv(f"t{count}", "y", 20)
    sizes = ", ".join("n" if open_sizes and axis != 1 else str(size) for axis, size in enumerate(shape))
    return model_of(f"f (float[{sizes}] x) => (float[] y) {{ {' '.join(nodes)} }}", **weights)


@pytest.mark.parametrize("seed", range(40))
def test_chains_give_the_right_bits_on_any_threads(seed):
    dice = np.random.default_rng(seed)
    extent = [[9001], [131, 67], [211, 40], [1, 7000], [60, 11, 13]][seed % 5]
    shape = [int(dice.integers(1, 3)), 8, *extent]
    open_sizes = seed % 2 == 1
    data = random_chain(dice, shape, open_sizes)
    graph, reference = graphmill.compile(data), OnnxRuntime(data)
    alone, shared = graph.context(threads=1), graph.context(threads=3)
    for each in [shape, [3, 8, *(max(size * 2 // 3, min(size, 11)) for size in extent)]][: 1 + open_sizes]:
        x = normal(*each)
        y = alone.run({"x": x})["y"]
        assert relative_error(y, reference.run({"x": x})["y"]) < 1e-5
        assert_array_equal(shared.run({"x": x})["y"], y)


def test_the_wide_tensors_of_a_bottleneck_are_never_stored():
    data = model_of(
        """f (float[1, 16, 100, 100] x) => (float[] y) {
            wide = Conv(x, u)  deep = Conv<group = 96, pads = [1, 1, 1, 1]>(wide, v)  y = Conv(deep, w)
        }""",
        u=normal(96, 16, 1, 1),
        v=normal(96, 1, 3, 3),
        w=normal(24, 96, 1, 1),
    )
    context, x, y = api.new_context(api.compiled(data)), normal(1, 16, 100, 100), np.empty((1, 24, 100, 100), "f")
    workspace = api.room(api.workspace_size(context))
    workspace[:] = 0xAB
    api.execute(context, pointers(y, x), workspace)
    assert relative_error(y, OnnxRuntime(data).run({"x": x})["y"]) < 1e-5
    assert np.count_nonzero(workspace != 0xAB) < 96 * 100 * 100 * 4 / 2
