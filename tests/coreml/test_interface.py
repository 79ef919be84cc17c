"""What a Core ML model declares of its arguments, in both of its kinds, through Python, C and the command."""

from ctypes import c_int, c_size_t

import coremltools as ct
import graphmill
import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import get_new_symbol

from tests.coreml.building import assert_near, compiled, convert, new_network, run, saved
from tests.support import c_api as api
from tests.support.arrays import assert_outputs_close, normal
from tests.support.c_api import c, result
from tests.support.chunking import streamed
from tests.support.one_node import by_onnx
from tools.common.binding import Tensor, shapes_of

ENUMERATED = ct.EnumeratedShapes([(1, 4), (2, 8), (3, 4)], default=(2, 8))
RANGED = (1, ct.RangeDim(2, 9, default=5))


@pytest.fixture(params=["neuralnetwork", "mlprogram"])
def make(request, tmp_path):
    return lambda function, specs, **options: saved(convert(function, specs, request.param, **options), tmp_path)


def flexible(make, shape):
    specs = [(1 if shape is RANGED else get_new_symbol(), get_new_symbol())]
    return make(lambda x: mb.relu(x=x, name="y"), specs, inputs=[ct.TensorType("x", shape)])


def opened(path):
    return api.new_graph(c.compile_from_file, path, None, None)


def described(function, *arguments):
    tensor = Tensor()
    function(*arguments, tensor)
    return tensor.sizes


def test_a_range_and_its_default(make, command):
    path = flexible(make, RANGED)
    graph = graphmill.compile(path)
    assert graph.declarations() == ({"x": (1, 5)}, {}, {}, [])
    assert_near(*run(graph, normal(1, 9)), normal(1, 9).clip(0))
    with pytest.raises(graphmill.Error, match=r"must have shape \[1, 2\.\.9\]"):
        run(graph, normal(1, 10))
    assert graphmill.compile(path, shapes={"x": (1, (6, 8))}).declarations().default_shapes == {}

    handle = opened(path)
    assert described(c.graph_get_default_shape, handle, None, 1) == (1, 5)
    context, shapes = api.new_context(handle), shapes_of((0, 0), ())
    c.context_set_dynamic_shapes(context, None, 2, shapes, None)
    assert shapes[0].sizes[:2] == [1, 5]
    assert "x: float32 [1, 5]" in command("run", path, "--random").stdout


def test_enumerated_shapes(make, command):
    path = flexible(make, ENUMERATED)
    graph = graphmill.compile(path)
    assert graph.declarations().default_shapes == {"x": (2, 8)}
    assert sorted(graph.declarations().enumerated_shapes["x"]) == [(1, 4), (2, 8), (3, 4)]
    assert_near(*run(graph, normal(3, 4)), normal(3, 4).clip(0))
    with pytest.raises(graphmill.Error, match=r"has shape \[3, 8\], but must have one of the shapes"):
        run(graph, normal(3, 8))
    assert sorted(graphmill.compile(path, shapes={"x": (None, 4)}).declarations().enumerated_shapes["x"]) == [
        (1, 4),
        (3, 4),
    ]
    with pytest.raises(graphmill.Error, match="must have one of the shapes"):
        graphmill.compile(path, shapes={"x": (3, 8)})

    handle = opened(path)
    assert result(c_size_t, c.graph_get_enumerated_shape_count, handle, None, 1) == 3
    assert {described(c.graph_get_enumerated_shape, handle, None, 1, i) for i in range(3)} == {(1, 4), (2, 8), (3, 4)}
    with api.fails(api.INVALID_ARGUMENT, "no enumerated shape 3"):
        described(c.graph_get_enumerated_shape, handle, None, 1, 3)
    # A bound need not be among them.
    c.context_prepare(api.new_context(handle), None, 2, shapes_of((), (3, 8)), 0)
    assert command("inspect", path).stdout.count("enumerated") == 3


@pytest.mark.parametrize(("layout", "name", "number"), [("RGB", "RGB", 2), ("BGR", "BGR", 3), ("G", "gray", 1)])
def test_an_image_takes_plain_pixels(tmp_path, command, layout, name, number):
    shape, bias = (1, len(layout), 4, 6), [-1.0, 2.0, 0.5][: len(layout)]
    pixels = np.random.default_rng(0).integers(0, 256, shape).astype("f")
    for form in ("neuralnetwork", "mlprogram"):
        image = ct.ImageType("x", shape, scale=1 / 128, bias=bias if bias[1:] else bias[0], color_layout=layout)
        path = saved(convert(lambda x: mb.tanh(x=x), [shape], form, inputs=[image]), tmp_path)
        graph = graphmill.compile(path)
        assert graph.declarations().images == {"x": name}
        assert_near(*run(graph, pixels), np.tanh(pixels / 128 + np.reshape(bias, (-1, 1, 1))))
        assert [result(c_int, c.graph_get_color_space, opened(path), None, i) for i in range(2)] == [0, number]
        assert f"Images\n  x  {name}\n" in command("inspect", path).stdout


def test_a_rank_5_image_with_a_mean_and_a_range():
    network, mean = new_network({"x": (3, 4, 6)}, exact=False), normal(3, 4, 6)
    network.add_activation("layer", "RELU", "x", "y")
    network.set_pre_processing_parameters(["x"])
    ranged = type(network.spec).FromString(network.spec.SerializeToString())
    network.spec.neuralNetwork.preprocessing[0].meanImage.meanImage.extend(mean.ravel())
    assert_near(*run(compiled(network.spec), normal(1, 3, 4, 6)), (normal(1, 3, 4, 6)[0] - mean).clip(0))

    sizes = ranged.description.input[0].type.imageType.imageSizeRange
    sizes.heightRange.lowerBound, sizes.heightRange.upperBound, sizes.widthRange.upperBound = 2, 4, -1
    ranged.description.output[0].type.imageType.colorSpace = 30
    graph = compiled(ranged)
    assert graph.declarations() == ({"x": (1, 3, 4, 6)}, {}, {"x": "RGB", "y": "BGR"}, [])
    assert_near(*run(graph, normal(1, 3, 2, 50)), normal(1, 3, 2, 50).clip(0))


@pytest.mark.parametrize(("labels", "best"), [(["cat", "Hündin", "sea lion"], 1), ([70, -3, 5], -3)])
def test_class_labels(make, command, tmp_path, labels, best):
    path = make(lambda x: mb.softmax(x=x), [(1, 3)], classifier_config=ct.ClassifierConfig(labels))
    graphmill.compile(path, tmp_path / "graph.gmill")
    graph, x = graphmill.load(tmp_path / "graph.gmill"), np.array([[0, 2, 1]], "f")
    assert graph.class_labels == list(map(str, labels))
    outputs = graph.context().run({"x": x})
    assert outputs.pop("classLabel").tolist() == [best]
    assert_near(*outputs.values(), np.exp(x) / np.exp(x).sum())

    handle = opened(path)
    assert result(c_size_t, c.graph_get_class_label_count, handle, None) == 3
    assert api.names(c.graph_get_class_labels, handle, None) == graph.class_labels
    assert f"  2  {labels[2]}\n" in command("inspect", path).stdout
    np.save(tmp_path / "x.npy", x)
    assert f"0.665241  {labels[1]}\n" in command("run", path, "--input", "x=x.npy").stdout


@pytest.mark.parametrize("length", [50, ct.RangeDim(20, 60), None])
def test_automatic_streaming(make, length):
    first, second = normal(6, 2, 3), normal(4, 6, 5)

    def function(x):
        x = mb.conv(x=mb.pad(x=x, pad=[4, 0]), weight=first, dilations=[2])
        return mb.conv(x=mb.tanh(x=x), weight=second, strides=[2], pad_type="custom", pad=[2, 2], name="y")

    shape = (1, 2, length) if length else ct.EnumeratedShapes([(1, 2, 20), (1, 2, 40)])
    path = make(function, [(1, 2, 50 if length == 50 else get_new_symbol())], inputs=[ct.TensorType("x", shape)])
    x = normal(1, 2, 333)
    hidden = np.tanh(by_onnx("Conv", x, first, dilations=[2], pads=[4, 0]))
    expected = {"y": by_onnx("Conv", hidden, second, strides=[2], pads=[2, 2])}
    graph = graphmill.compile(path, stream_axes={"x": 2})
    assert_outputs_close(streamed(graph.stream(), {"x": x}, {"x": 2}, 7), expected)
    assert_outputs_close(graph.context().run({"x": x}), expected)


def test_the_default_function_comes_first(tmp_path):
    functions = ct.utils.MultiFunctionDescriptor()
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        model = convert(lambda x: mb.relu(x=x), [(2,)], "mlprogram", minimum_deployment_target=ct.target.iOS18)
        functions.add_function(str(saved(model, tmp_path / name)), "main", name)
    functions.default_function_name = "b"
    ct.utils.save_multifunction(functions, str(tmp_path / "both.mlpackage"))
    assert graphmill.compile(tmp_path / "both.mlpackage").functions == ["b", "a"]
