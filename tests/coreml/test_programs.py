"""What takes several operations: branches, loops, lists, states, float16 and compressed weights."""

import coremltools as ct
import graphmill
import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import types

from tests.coreml import definitions
from tests.coreml.cases import codes
from tests.coreml.programs import (
    IOS16,
    IOS18,
    assert_same,
    compile_program,
    integers,
    placeholder,
    program,
    save_package,
)
from tests.support.arrays import normal

X = normal(2, 4)


def number(value):
    return np.array(value, np.int32)


def operations(context):
    return [step.operation for step in context.steps()]


@pytest.mark.parametrize("threshold", [-3.0, -1.0])
def test_the_converters_hardswish_is_one_operation(tmp_path, threshold):
    def define(x):
        kept = mb.thresholded_relu(x=x, alpha=threshold)
        return mb.mul(x=kept, y=mb.sigmoid_hard(x=kept, alpha=1 / 6, beta=0.5))

    x = np.linspace(-5, 5, 41, dtype=np.float32)
    context = compile_program(tmp_path, define, {"x": x}).context()
    assert_same(context.run({"x": x}), np.where(x < threshold, 0, x * np.clip(x / 6 + 0.5, 0, 1)))
    assert (operations(context) == ["Map(HardSwish)"]) == (threshold == -3)


def test_a_branch_follows_the_data_or_a_pin(tmp_path):
    def define(x, flag):
        return mb.cond(pred=flag, _true_fn=lambda: mb.exp(x=x), _false_fn=lambda: mb.mul(x=x, y=3.0))

    inputs = {"x": X, "flag": np.array(True)}
    context = compile_program(tmp_path, define, inputs).context()
    for flag in (True, False):
        expected = np.exp(X) if flag else X * 3
        assert_same(context.run({"x": X, "flag": np.array(flag)}), expected)
        pinned = compile_program(tmp_path, define, inputs, pins={"flag": flag}).context()
        assert_same(pinned.run({"x": X}), expected)
        assert "If" not in operations(pinned)


@pytest.mark.parametrize("most", [3, 50, None])
def test_a_loop_stops_on_its_data(most, tmp_path):
    def goes_on(count, x):
        small = mb.less(x=mb.reduce_max(x=x), y=100.0)
        return mb.logical_and(x=mb.less(x=count, y=most), y=small) if most else small

    def define(x):
        body = lambda count, x: (mb.add(x=count, y=1), mb.mul(x=x, y=2.0))  # noqa: E731
        return mb.while_loop(_cond=goes_on, _body=body, loop_vars=(0, x))

    context = compile_program(tmp_path, define, {"x": X}).context()
    for largest, doublings in ((1, 7), (30, 2), (100, 0)):
        x, count = X / X.max() * largest, min(doublings, most or doublings)
        assert_same(context.run({"x": x}), [count, x * 2**count])


def test_a_loop_that_stops_on_a_size_which_it_changes(tmp_path):
    def goes_on(count, x):
        return mb.less(x=count, y=mb.gather(x=mb.shape(x=x), indices=0))

    def body(count, x):
        return mb.add(x=count, y=1), mb.slice_by_index(x=x, begin=[1], end=[0], end_mask=[True])

    def define(x):
        return mb.while_loop(_cond=goes_on, _body=body, loop_vars=(0, x))

    x = normal(6)
    for shapes in ({}, {"x": [6]}):
        graph = compile_program(tmp_path, define, {"x": placeholder(x, [0])}, shapes=shapes)
        assert_same(graph.context().run({"x": x}), [3, x[3:]])


@pytest.mark.parametrize("length", [3, 20, None])
@pytest.mark.parametrize("reads_back", [False, True])
def test_a_recurrent_layer_spelled_with_lists(length, reads_back, tmp_path):
    """This is how TensorFlow's layers convert."""
    weights, h = normal(4, 4) / 2, normal(2, 4)

    def define(x, h):
        steps = mb.gather(x=mb.shape(x=x), indices=0)
        every = mb.range_1d(start=0, end=steps, step=1)
        frames = mb.list_scatter(ls=mb.make_list(init_length=1, elem_shape=(2, 4)), indices=every, value=x)
        results = mb.make_list(init_length=steps, dynamic_length=False, elem_shape=("batch", 4))

        def body(t, h, results):
            h = mb.tanh(x=mb.add(x=mb.list_read(ls=frames, index=t), y=mb.matmul(x=h, y=weights)))
            results = mb.list_write(ls=results, index=t, value=h)
            return mb.add(x=t, y=1), mb.list_read(ls=results, index=t) if reads_back else h, results

        _, h, results = mb.while_loop(_cond=lambda t, *_: mb.less(x=t, y=steps), _body=body, loop_vars=(0, h, results))
        return mb.list_gather(ls=results, indices=every), h

    inputs = {"x": placeholder(normal(length or 1, 2, 4), [] if length else [0]), "h": h}
    context = compile_program(tmp_path, define, inputs).context()
    for steps in [length] if length else [1, 30, 7]:
        x = normal(steps, 2, 4)
        assert_same(context.run({"x": x, "h": h}), definitions.rnn(x, h, np.eye(4), weights.T, 0))
    assert ("Loop" in operations(context)) == (length != 3)
    assert "BindDims" not in operations(context)


def test_a_list_grows_to_what_is_written(tmp_path):
    def define(x, at):
        items = mb.list_scatter(ls=mb.make_list(init_length=1, elem_shape=(4,)), indices=[2, 0], value=x)
        items = mb.list_write(ls=items, index=at, value=mb.reduce_sum(x=x, axes=[0]))
        picked = mb.list_gather(ls=items, indices=[2, 0, 1])
        return mb.list_length(ls=items), mb.list_read(ls=items, index=at), picked

    context = compile_program(tmp_path, define, {"x": X, "at": number(0)}).context()
    assert_same(context.run({"x": X, "at": number(1)}), [3, X.sum(0), [*X, X.sum(0)]])
    assert_same(context.run({"x": X, "at": number(5)}), [6, X.sum(0), [*X, np.zeros(4)]])


def cache_program(folder):
    """Writes x into a float16 state from row `at` on, and gives the sum of each column."""

    def define(x, at, cache):
        begin = mb.concat(values=[[0], at, [0]], axis=0)
        end = mb.add(x=begin, y=mb.shape(x=x))
        content = mb.slice_update(x=mb.read_state(input=cache), update=x, begin=begin, end=end)
        return mb.reduce_sum(x=mb.coreml_update_state(state=cache, value=content), axes=[1])

    inputs = {"x": placeholder(normal(3, 1, 4, dtype=np.float16), [1]), "at": number([0])}
    return compile_program(
        folder, define, inputs | {"cache": mb.state_tensor_placeholder((3, 8, 4), types.fp16)}, IOS18
    )


def test_a_state_is_an_in_out_argument_or_is_held_by_a_stream(tmp_path):
    graph, x = cache_program(tmp_path), normal(3, 8, 4, dtype=np.float16)
    context, stream, cache = graph.context(), graph.stream(), np.zeros_like(x)
    for start, end in ((0, 3), (3, 4), (4, 8)):
        feeds, expected = {"x": x[:, start:end], "at": number([start])}, x[:, :end].sum(1, float).astype(np.float16)
        assert_same({"y0": context.run(feeds | {"cache": cache})["y0"]}, expected)
        assert_same(stream.push(feeds), expected)
        for held in (cache, stream.states["cache"]):
            np.testing.assert_array_equal(held, x * (np.arange(8) < end)[:, None])
    with pytest.raises(graphmill.InvalidDataError):
        stream.push({"x": x[:, :2], "at": number([7])})


@pytest.mark.parametrize("late_reader", [None, 0, 1])
def test_a_cache_that_each_layer_updates_is_not_copied_unless_an_old_value_is_read(late_reader, tmp_path):
    def define(x, at, cache):
        versions = [mb.read_state(input=cache)]
        for layer in range(3):
            begin = mb.concat(values=[[layer], at, [0]], axis=0)
            content = mb.slice_update(
                x=versions[-1], update=x, begin=begin, end=mb.add(x=begin, y=1 + number([0, 0, 63]))
            )
            versions.append(mb.coreml_update_state(state=cache, value=content))
            own = mb.slice_by_size(x=versions[-1], begin=[layer, 0, 0], size=[1, 4, 64])
            x = mb.reduce_sum(x=own, axes=[1], keep_dims=True)
        if late_reader is None:
            return x
        return mb.add(
            x=x, y=mb.reduce_sum(x=mb.slice_by_size(x=versions[late_reader], begin=[0, 0, 0], size=[3, 4, 64]))
        )

    x, cache = integers(-3, 4, 1, 1, 64, dtype=np.float16), np.zeros((3, 4096, 64), np.float16)
    inputs = {"x": x, "at": number([0]), "cache": mb.state_tensor_placeholder(cache.shape, types.fp16)}
    graph, expected = compile_program(tmp_path, define, inputs, IOS18), cache.astype(float)
    context, stream = graph.context(), graph.stream()
    for at in range(3):
        y, totals = x[0, 0], []
        for layer in expected:
            totals.append(expected.sum())
            layer[at] = y
            y = layer.sum(0)
        y = y[None, None] + (0 if late_reader is None else totals[late_reader])
        assert_same(stream.push({"x": x, "at": number([at])}), y)
        assert_same({"y0": context.run({"x": x, "at": number([at]), "cache": cache})["y0"]}, y)
        np.testing.assert_array_equal(cache, expected)
    assert (context.workspace_size < cache.nbytes) == (late_reader is None)


@pytest.mark.parametrize("precision", [ct.precision.FLOAT32, ct.precision.FLOAT16])
@pytest.mark.parametrize("start", [0, 1])
def test_the_loop_for_a_pytorch_gru_becomes_a_layer(start, precision, tmp_path):
    """The loop adds each state to its row, so it is a GRU only if those start as zeros."""
    weight_ih, weight_hh, (input_bias, bias) = (integers(-8, 8, *s, dtype="f") / 8 for s in ((12, 3), (12, 4), (2, 12)))

    def define(x, h):
        steps = mb.slice_by_index(x=mb.shape(x=x), begin=[0], end=[1])
        rows = mb.concat(values=[h, mb.fill(shape=mb.concat(values=[steps, [2, 4]], axis=0), value=start / 2)], axis=0)

        def body(i, rows):
            frame, h = (mb.squeeze(x=mb.gather(x=each, indices=i, axis=0), axes=[0]) for each in (x, rows))
            xr, xn, xz, hr, hn, hz = (
                mb.linear(x=each, weight=w, bias=b)
                for each, weights, biases in ((frame, weight_ih, input_bias), (h, weight_hh, bias))
                for w, b in zip(np.split(weights, 3), np.split(biases, 3), strict=True)
            )
            r, z = mb.sigmoid(x=mb.add(x=xr, y=hr)), mb.sigmoid(x=mb.add(x=xz, y=hz))
            n = mb.tanh(x=mb.add(x=xn, y=mb.mul(x=r, y=hn)))
            h, i = mb.add(x=mb.mul(x=mb.sub(x=1.0, y=z), y=n), y=mb.mul(x=z, y=h)), mb.add(x=i, y=1)
            return i, mb.scatter(data=rows, indices=i, updates=mb.expand_dims(x=h, axes=[0]))

        return mb.while_loop(_cond=lambda i, _: mb.less(x=i, y=steps), _body=body, loop_vars=([0], rows))[1]

    x, rows = normal(20, 2, 3), [normal(2, 4)]
    whole = program(define, {"x": placeholder(x, [0]), "h": rows[0][None]})
    inputs = [ct.TensorType("x", (ct.RangeDim(1, 99), 2, 3), np.float32), ct.TensorType("h", (1, 2, 4), np.float32)]
    package = save_package(whole, tmp_path / "gru.mlpackage", compute_precision=precision, inputs=inputs)
    for frame in x:
        rows.append(definitions.gru([frame], rows[-1], weight_ih, weight_hh, bias, input_bias)[1] + start / 2)
    context = graphmill.compile(package).context()
    assert_same(context.run({"x": x, "h": rows[0][None]}), np.stack(rows))
    assert ("Recurrent" in operations(context)) == (start == 0)


def test_float16_programs_compute_in_float32(tmp_path):
    def define(x):
        # In float16 the square would overflow, and the 1 would be lost.
        return mb.sub(x=mb.sqrt(x=mb.add(x=mb.square(x=x), y=np.float16(1))), y=x)

    x = np.array([30, 300], np.float16)
    results = compile_program(tmp_path, define, {"x": x}).context().run({"x": x})
    assert results["y0"].dtype == np.float16
    np.testing.assert_allclose(results["y0"], np.hypot(x.astype(float), 1) - x, rtol=1e-2)


def test_sizes_stay_known_through_16_bits(tmp_path):
    def define(x):
        size = mb.gather(x=mb.cast(x=mb.shape(x=x), dtype="int16"), indices=np.array([0], np.uint16))
        return mb.fill(shape=mb.cast(x=size, dtype="int32"), value=1.0)

    context = compile_program(tmp_path, define, {"x": placeholder(X, [0])}).context()
    assert_same(context.run({"x": normal(40000, 4)}), np.ones(40000))
    assert "BindDims" not in operations(context)


def compressed_weights(kind, shape):
    """The operation, and the bits that it has for each weight."""
    ones = [1] * (len(shape) - 2)
    if kind == "affine":
        scale = abs(normal(shape[0], dtype=np.float16))
        return mb.constexpr_affine_dequantize(
            quantized_data=codes("int8", *shape), scale=scale, zero_point=np.int8(0), axis=0
        ), 8
    if kind == "blockwise":
        scale = normal(shape[0], shape[1] // 32, *ones, dtype=np.float16)
        return mb.constexpr_blockwise_shift_scale(data=codes("int4", *shape), scale=scale), 5
    if kind == "palettized":
        lut = normal(4, 1, *ones, 8, 1, dtype=np.float16)
        return mb.constexpr_lut_to_dense(indices=codes("uint3", *shape), lut=lut), 3
    if kind == "palettized to 4 bits":
        lut = normal(shape[0] // 16, 1, *ones, 16, 1, dtype=np.float16)
        return mb.constexpr_lut_to_dense(indices=codes("uint4", *shape), lut=lut), 4
    mask = codes("uint1", *shape)
    if kind == "sparse":
        return mb.constexpr_sparse_to_dense(nonzero_data=normal(int(mask.sum()), dtype=np.float16), mask=mask), 9
    lut, indices = normal(1, 1, *ones, 16, 1, dtype=np.float16), codes("uint4", int(mask.sum()))
    mask, elements = mb.constexpr_lut_to_sparse(indices_mask=mask, indices_nonzero_data=indices, lut=lut)
    return mb.constexpr_sparse_to_dense(nonzero_data=elements, mask=mask), 3


@pytest.mark.parametrize("precision", ["f32", "half"])
@pytest.mark.parametrize("layer", ["linear", "conv", "gather"])
@pytest.mark.parametrize(
    "kind", ["affine", "blockwise", "palettized", "palettized to 4 bits", "sparse", "sparse and palettized"]
)
def test_compressed_weights_stay_so_in_the_file(kind, layer, precision, tmp_path):
    shape = (128, 128, 3, 3) if layer == "conv" else (384, 384)
    x = number([5, 0, 383]) if layer == "gather" else normal(2, *shape[1:])
    made = {}

    def define(x):
        weight, made["bits"] = compressed_weights(kind, shape)
        made["weight"] = weight.op.materialized_val_inference().astype(float)
        return mb.gather(x=weight, indices=x) if layer == "gather" else getattr(mb, layer)(x=x, weight=weight)

    compile_program(tmp_path, define, {"x": x}, IOS18, output=tmp_path / "graph.gmill", precision=precision)
    assert (tmp_path / "graph.gmill").stat().st_size < np.prod(shape) * made["bits"] / 8 + 10000
    weight = made["weight"]
    expected = weight[x] if layer == "gather" else (x.reshape(2, -1) @ weight.reshape(len(weight), -1).T)
    context = graphmill.load(tmp_path / "graph.gmill").context()
    result = context.run({"x": x})["y0"]
    if kind in ("affine", "palettized to 4 bits") or (kind, layer) == ("palettized", "gather"):
        assert sum(step.weight_bytes for step in context.steps()) < 1.2 * np.prod(shape)
    # coremltools rounds the weights that it expands to float16.
    assert_same({"y0": result.reshape(expected.shape)}, expected, 1e-3 if precision == "f32" else 5e-3)


@pytest.mark.parametrize("target", ["generic", "sse4.2", "avx2"])
@pytest.mark.parametrize("group", [8, 32])
def test_palettes_are_exact_on_each_instruction_set(group, target, tmp_path):
    """Groups of 8 have too many weights to stay coded."""
    indices, lut, x = codes("uint4", 160, 131), normal(160 // group, 1, 16, 1), np.eye(131, dtype=np.float32)

    def define(x):
        return mb.linear(x=x, weight=mb.constexpr_lut_to_dense(indices=indices, lut=lut))

    context = compile_program(tmp_path, define, {"x": x}, IOS18, target=target).context()
    assert_same(context.run({"x": x}), np.take_along_axis(lut[:, 0, :, 0].repeat(group, 0), indices, 1).T, 1e-6)
    assert ("CodedMatMul" in operations(context)) == (group == 32)


def test_a_product_between_quantizers_runs_on_integers(tmp_path):
    x, weight = normal(8, 64), codes("int8", 32, 64)

    def define(x):
        rounded = mb.dequantize(input=mb.quantize(input=x, scale=0.125, output_dtype="int8"), scale=0.125)
        real = mb.constexpr_affine_dequantize(quantized_data=weight, scale=0.5, zero_point=np.int8(0), axis=0)
        return mb.linear(x=rounded, weight=real)

    context = compile_program(tmp_path, define, {"x": x}).context()
    assert_same(context.run({"x": x}), np.round(x * 8) @ weight.T / 16, 0)
    assert any(operation.startswith("IntegerMatMul") for operation in operations(context))


def test_a_program_always_compiles_to_the_same_bytes(tmp_path, command):
    """The order of a map of Protocol Buffers is drawn anew in each process."""

    def define(x):
        for kind in ("blockwise", "palettized", "sparse") * 2:
            x = mb.linear(x=x, weight=compressed_weights(kind, (128, 128))[0])
        return x

    whole = program(define, {"x": normal(2, 128)}, IOS18)
    path = save_package(whole, tmp_path / "model.mlpackage", IOS18)
    for attempt in range(10):
        command("compile", path, "-o", f"{attempt}.gmill")
    assert len({file.read_bytes() for file in tmp_path.glob("*.gmill")}) == 1


def test_options_choose_outputs_and_reload_constants(tmp_path):
    def define(x):
        return mb.exp(x=mb.linear(x=x, weight=mb.const(val=normal(3, 4), name="weight"), name="logits"))

    graph = compile_program(tmp_path, define, {"x": X}, IOS16, outputs=["logits"], reloadable=["weight"])
    assert_same(graph.context().run({"x": X}), X @ normal(3, 4).T)
    assert_same(graph.reload({"weight": -normal(3, 4)}).context().run({"x": X}), -X @ normal(3, 4).T)
