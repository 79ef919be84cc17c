"""Models as they really come, the options that adapt them, and the messages for those that cannot be compiled."""

import random

import graphmill
import numpy as np
import onnx
import pytest
from graphmill import onnx_backend
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

from tests.onnx.checks import check, parse, run
from tests.support.arrays import normal
from tests.support.one_node import single

WEIGHT = normal(4)
ADDER = "(float[N,4] x) => (y) { y = Add(x, w) }"
ZEROS = {"x": np.zeros((1, 4), np.float32)}


@pytest.fixture
def compile_model(tmp_path):
    def save_and_compile(model, **options):
        (tmp_path / "model.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return graphmill.compile(tmp_path / "model.onnx", **options)

    return save_and_compile


def with_external_weight(location, offset=0):
    model = parse(ADDER)
    weight = model.graph.initializer.add(name="w", dims=[4], data_type=TensorProto.FLOAT, data_location=1)
    weight.external_data.add(key="location", value=str(location))
    weight.external_data.add(key="offset", value=str(offset))
    return model


@pytest.mark.parametrize("offset", [0, 3, 4096])
def test_external_data_may_lie_at_any_offset_in_a_subfolder(tmp_path, compile_model, offset):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w.bin").write_bytes(bytes(offset) + WEIGHT.tobytes())
    assert_array_equal(compile_model(with_external_weight("data/w.bin", offset)).context().run(ZEROS)["y"], [WEIGHT])


def test_the_links_of_the_hugging_face_cache_are_followed(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    (blobs / "a").write_bytes(with_external_weight("model.onnx_data").SerializeToString())
    (blobs / "b").write_bytes(WEIGHT.tobytes())
    (snapshot / "model.onnx").symlink_to("../../blobs/a")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/b")
    assert_array_equal(graphmill.compile(snapshot / "model.onnx").context().run(ZEROS)["y"], [WEIGHT])


@pytest.mark.parametrize("location", ["../w.bin", "a/../../w.bin", "{root}/w.bin", "link.bin", "folder/w.bin", ""])
def test_external_data_outside_the_folder_is_refused(tmp_path, location):
    home = tmp_path / "home"
    home.mkdir()
    (tmp_path / "w.bin").write_bytes(WEIGHT.tobytes())
    (home / "link.bin").symlink_to("../w.bin")
    (home / "folder").symlink_to("..")
    (home / "model.onnx").write_bytes(with_external_weight(location.format(root=tmp_path)).SerializeToString())
    with pytest.raises(graphmill.InvalidFileError, match="inside the model's folder"):
        graphmill.compile(home / "model.onnx")


def test_missing_or_short_external_data_is_named(tmp_path, compile_model):
    with pytest.raises(graphmill.Error, match=r"w\.bin.*No such file"):
        compile_model(with_external_weight("w.bin"))
    (tmp_path / "w.bin").write_bytes(WEIGHT.tobytes())
    with pytest.raises(graphmill.InvalidFileError, match=r"w\.bin' is truncated"):
        compile_model(with_external_weight("w.bin", offset=4))


def test_a_weight_may_lie_beyond_four_gigabytes(tmp_path, compile_model):
    with (tmp_path / "w.bin").open("wb") as sparse:
        sparse.seek(2**32 + 64)
        sparse.write(WEIGHT.tobytes())
    assert_array_equal(compile_model(with_external_weight("w.bin", 2**32 + 64)).context().run(ZEROS)["y"], [WEIGHT])


@pytest.mark.large
@pytest.mark.parametrize("node", ["Gather(w, x)", "MatMul(x, w)"])
def test_a_weight_of_over_two_gigabytes(tmp_path, compile_model, node):
    size, rows = 23_200, np.array([0, 12_345, 23_199])
    values = normal(3, size)
    with (tmp_path / "w.bin").open("wb") as sparse:
        for row, line in zip(rows, values, strict=True):
            sparse.seek(row * line.nbytes)
            sparse.write(line.tobytes())
    x, kind = (rows, "int64[N]") if "Gather" in node else (np.float32(rows[:, None] == np.arange(size)), "float[N,K]")
    model = parse(f"({kind} x) => (y) {{ y = {node} }}")
    weight = model.graph.initializer.add(name="w", dims=[size, size], data_type=TensorProto.FLOAT, data_location=1)
    weight.external_data.add(key="location", value="w.bin")
    compile_model(model, output=(path := tmp_path / "graph.gmill"))
    assert path.stat().st_size > 2**31
    assert_array_equal(graphmill.load(path).context().run({"x": x})["y"], values)
    path.unlink()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"PK\3\4" + bytes(30), "zip"),
        (b"<!doctype html>", "web page"),
        (b"\x89GMILL\r\n", "already compiled"),
        (b"RIFF....WAVE", "another kind"),
    ],
)
def test_other_files_are_told_apart(compile_model, content, cause):
    with pytest.raises(graphmill.InvalidFileError, match=cause):
        compile_model(content)


def test_a_model_that_is_cut_short_is_refused(compile_model):
    model = parse(ADDER, w=WEIGHT)
    del model.opset_import[1:]
    content = model.SerializeToString()
    for length in range(1, len(content)):
        with pytest.raises(graphmill.InvalidFileError, match="truncated"):
            compile_model(content[:length])


def test_damage_to_a_model_never_crashes_the_compiler(compile_model):
    model = parse(
        """(float[1,2,6,6] x) => (y) {
            c = Conv<pads=[1,1,1,1], strides=[1,1], group=1>(x, w) p = MaxPool<kernel_shape=[2,2]>(c)
            t = Transpose<perm=[0,2,3,1]>(p) r = Reshape(t, s) a, b = Split<axis=1, num_outputs=2>(r)
            y = Gemm<transB=1>(a, b) }""",
        w=normal(2, 2, 1, 1),
        s=[-1, 2],
    )
    rng, refused = random.Random(0), 0
    for _ in range(400):
        content = bytearray(model.SerializeToString())
        content[rng.randrange(len(content))] = rng.choice([0, 1, 2, 3, 127, 255])
        try:
            compile_model(bytes(content))
        except graphmill.Error as error:
            assert not isinstance(error, graphmill.InternalError)
            refused += 1
    assert refused > 200


def test_one_message_lists_every_unsupported_operator(compile_model):
    model = parse(
        """(float[2] x, bool c) => (y) {
            [first] a = Mystery(x) [second] b = local.Wrapper(a) [unused] u = Ignored(x)
            y = If(c) <then_branch = t () => (r) { [third] r = com.example.Custom(b) },
                       else_branch = e () => (r) { [fourth] r = Mystery(b) }> }""",
        functions='<domain: "local", opset_import: ["": 21]> Wrapper (p) => (q) { [inner] q = StringSplit(p) }',
    )
    with pytest.raises(graphmill.UnsupportedError) as error:
        compile_model(model)
    assert str(error.value).splitlines()[1:] == [
        "  Mystery at nodes 'first', 'fourth'",
        "  StringSplit at node 'inner'",
        "  com.example.Custom at node 'third'",
    ]


@pytest.mark.parametrize(
    ("graph", "opset", "message"),
    [
        ("(string[2] x) => (y) { y = Identity(x) }", 21, "input 'x'.*string"),
        ("(seq(float[2]) x) => (y) { y = SequenceLength(x) }", 21, "input 'x' is not a tensor"),
        ("(float[2] x) => (y) { y = SequenceConstruct(x) }", 21, "output 'y' is not a tensor"),
        ("(float[2] x) => (y) { y = Relu(x) }", 99, "opset 99"),
        ("(float[2] x) => (y) { y = Relu(z) }", 21, "nothing makes the tensor 'z'"),
        ("(float[2] x) => (y) { y = Relu(z) z = Relu(y) }", 21, "cycle"),
        ("(float[2] x, float[3] z) => (y) { [plus] y = Add(x, z) }", 21, r"node 'plus' \(Add\)"),
        ("(float[2,2] x, int64[1] a) => (y) { y = ReduceSum(x, a) }", 21, "its axes .* pin the input 'a'"),
        ("(float[] x) => (y) { y = Relu(x) }", 21, "rank of its input 'x'"),
    ],
)
def test_a_refusal_names_its_cause(compile_model, graph, opset, message):
    with pytest.raises(graphmill.Error, match=message):
        compile_model(parse(graph, opset))


def test_names_may_hold_anything_and_nodes_may_come_in_any_order():
    names = ["a/b:0", " two words ", "名前 🎵"]
    nodes = [helper.make_node("Neg", [names[1]], [names[2]]), helper.make_node("Abs", [names[0]], [names[1]])]
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [-1]) for name in (names[0], "unused")]
    model = helper.make_model(helper.make_graph(nodes, "g", inputs, [onnx.ValueInfoProto(name=names[2])]))
    assert_array_equal(onnx_backend.run_model(model, [WEIGHT, WEIGHT])[names[2]], -np.abs(WEIGHT))


def test_an_input_with_an_initialiser_is_a_constant_unless_it_is_given_a_shape_or_a_pin(compile_model):
    model = parse("(float[N,4] x, float[4] w) => (y) { y = Add(x, w) }", w=WEIGHT)
    assert_array_equal(compile_model(model).context().run(ZEROS)["y"], [WEIGHT])
    assert_array_equal(compile_model(model, pins={"w": [1, 2, 3, 4]}).context().run(ZEROS)["y"], [[1, 2, 3, 4]])
    assert_array_equal(compile_model(model, shapes={"w": [4]}).context().run(ZEROS | {"w": -WEIGHT})["y"], [-WEIGHT])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": {"z": [1]}}, r"no input 'z'.*\[x, n\]"),
        ({"shapes": {"x": [1]}}, "has 2 axes, not 1"),
        ({"shapes": {"x": [1, 5]}}, "axis 1 .* size 4, not 5"),
        ({"pins": {"n": 0.5}}, "int64, which cannot hold"),
        ({"pins": {"n": [1, 2]}}, "has 0 axes"),
        ({"outputs": ["z"]}, "no tensor 'z'"),
    ],
)
def test_options_that_do_not_suit_the_model_are_refused(compile_model, options, message):
    with pytest.raises(graphmill.Error, match=message):
        compile_model(parse("(float[N,4] x, int64 n) => (y) { y = Pow(x, n) }"), **options)


def test_choosing_an_output_cuts_off_what_is_unsupported(compile_model):
    graph = compile_model(parse("(float[N,4] x) => (y) { s = Add(x, w) y = Mystery(s) }", w=WEIGHT), outputs=["s"])
    assert_array_equal(graph.context().run(ZEROS)["s"], [WEIGHT])


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"])
def test_constants_may_be_stored_as_lists_of_numbers(dtype):
    values = np.array([0, 1, -2, 100]).astype(dtype)
    model = parse("() => (w) {}")
    model.graph.initializer.append(helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(values.dtype), [4], values))
    assert_array_equal(run(model).w, values, strict=True)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initialiser_is_filled_out(indices):
    model = parse("() => (w) {}")
    parts = numpy_helper.from_array(np.float32([7, 8]), "w"), numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    assert_array_equal(run(model).w, [[0, 7, 0], [0, 0, 8]])


def test_functions_take_attributes_and_defaults():
    model = parse(
        "(float[2,3,4] x) => (y, z) { y = local.Outer<slope=0.5>(x) z = local.Inner(x) }",
        functions="""
            <domain: "local", opset_import: ["": 21, "local": 1]>
            Outer <slope> (p) => (q) { q = local.Inner<a: float = @slope>(p) }
            <domain: "local", opset_import: ["": 21]>
            Inner <a: float = 0.25> (p) => (q) { q = LeakyRelu<alpha: float = @a>(p) }""",
    )
    x = normal(2, 3, 4)
    y, z = run(model, x=x)
    assert_array_equal([y, z], [np.maximum(x, x / 2), np.maximum(x, x / 4)])


def test_a_function_that_calls_itself_is_refused(compile_model):
    functions = '<domain: "local", opset_import: ["local": 1]> F (p) => (q) { q = local.F(p) }'
    with pytest.raises(graphmill.InvalidFileError, match="call themselves"):
        compile_model(parse("(float[2] x) => (y) { y = local.F(x) }", functions=functions))


def test_the_backend_pins_axes_and_follows_their_changes():
    model, feeds = single("ReduceSum", [normal(2, 3), [0]], dynamic=(0, 1))
    check(model, feeds, feeds | {"x1": np.array([1])})


def test_the_backend_runs_a_node():
    assert_array_equal(onnx_backend.run_node(helper.make_node("Neg", ["x"], ["y"]), [WEIGHT]).y, -WEIGHT)
