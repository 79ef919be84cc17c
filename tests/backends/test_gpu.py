"""Whole models, streams and tools on a GPU, or else on the software adapter. gpu_main.cpp tests each shader."""

import json
import math
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import graphmill
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator

from tests.support.arrays import assert_outputs_close, normal
from tests.support.small_models import model_of
from tools.zoo import signals
from tools.zoo.authoring import parse
from tools.zoo.cases import CASES
from tools.zoo.reference import Reference, relative_error

GPU = os.environ.get("GRAPHMILL_TEST_DEVICE", "gpu:software")
QUICK = ["amp-lstm", "silero-vad", "micro-kws"]
RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _adapter():
    if len(graphmill.devices()) == 1:
        pytest.skip("there is no GPU or software adapter")


def on_cpu(steps):
    return [step.kernel for step in steps if not step.kernel.startswith("gpu")]


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.large) for name in CASES]
)
@pytest.mark.usefixtures("models")
def test_a_real_model(name):
    case = CASES[name]
    reference, context = Reference(case.path), graphmill.compile(case.path).context(device=GPU)
    played = case.play(reference.run)
    for _, (inputs, expected) in zip(range(3), played, strict=False):
        assert_outputs_close(context.run(inputs), expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_call_after_a_fork_fails_and_does_not_hang():
    model = model_of("f (float[4] x) => (float[4] y) { y = Neg(x) }")
    context, inputs = graphmill.compile(model).context(device=GPU), {"x": np.ones(4, "f")}
    context.run(inputs)
    if (child := os.fork()) == 0:
        signal.alarm(20)
        try:
            context.run(inputs)
        except graphmill.UnsupportedError as error:
            os._exit("fork" not in str(error))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert_array_equal(context.run(inputs)["y"], -inputs["x"])


def test_minilm_takes_shapes_in_any_order_and_leaves_nothing_to_the_cpu(zoo):
    graph, reference = graphmill.compile(zoo / "minilm.onnx"), Reference(zoo / "minilm.onnx")
    context = graph.context(device=GPU)
    for size in [(1, 9), (2, 13), (1, 9)]:
        inputs = signals.tokens(*size)
        assert_outputs_close(context.run(inputs), reference.run(inputs))
    assert on_cpu(context.steps()) == []
    halves = graph.context(device=GPU, storage="float16").run(inputs)
    assert_outputs_close(halves, reference.run(inputs), 5e-3)
    assert relative_error(*halves.values(), *context.run(inputs).values()) > 1e-5


@pytest.mark.parametrize("name", ["amp-lstm", "silero-vad-fixed"])
@pytest.mark.usefixtures("models")
def test_a_real_stream(name):
    case = CASES[name]
    reference, stream = Reference(case.path), graphmill.compile(case.path, states=case.states).stream(device=GPU)
    played = case.play(reference.run)
    for push, (_, expected) in zip(case.pushes()[:20], played, strict=False):
        assert_outputs_close(stream.push(push), {name: y for name, y in expected.items() if name not in case.states})
    assert_outputs_close(stream.states, {state: expected[output] for output, state in case.states.items()})


def test_an_automatic_stream_gives_the_offline_result_across_a_snapshot(write_model):
    model = write_model("""f (float[1, 2, time] x) => (float[1, 2, ?] y)
        <float[2, 2, 3] w = {1, -2, 3, 4, 5, -6, 0.5, 1, 2, -1, 0, 1}> {
            a = Conv<dilations = [9], pads = [18, 0]>(x, w)
            b = Tanh(a)
            y = Conv<pads = [1, 1]>(b, w)
        }""")
    graph, x = graphmill.compile(model, stream_axes={"x": 2}), normal(1, 2, 400)
    stream, other = graph.stream(device=GPU), graph.stream(device=GPU)
    chunks = np.split(x, np.cumsum([8] * 25 + [1, 0, 30, 3, 8, 8]), 2)
    pieces = [stream.push({"x": chunk})["y"] for chunk in chunks[:20]]
    other.push({"x": normal(1, 2, 8)})
    other.restore(stream.snapshot())
    pieces += [other.push({"x": chunk})["y"] for chunk in chunks[20:]] + [other.flush()["y"]]
    assert_outputs_close({"y": np.concatenate(pieces, 2)}, Reference(model).run({"x": x}))


def test_a_cache_grows_on_the_device(write_model):
    model = write_model("""f (float[1, n, 4] x, float[1, h, 4] s) => (float[1, 1, 4] y, float[1, ?, 4] t) {
        t = Concat<axis = 1>(s, x)
        y = ReduceMax<axes = [1]>(t)
    }""")
    stream, x = graphmill.compile(model, states={"t": "s"}).stream(device=GPU, capacity=4), normal(1, 40, 4)
    for length in range(1, 41):
        assert_array_equal(stream.push({"x": x[:, length - 1 : length]})["y"], x[:, :length].max(1, keepdims=True))
    assert_array_equal(stream.states["s"], x)


def test_steps_without_shaders_run_on_the_cpu_and_inspect_says_why(write_model, command):
    model = write_model("""f (float[4, 8] x) => (float[4, 3] y, float[?, ?] z)
        <float[3, 3] w = {1, 2, 3, 4, 5, 6, 7, 8, 9}, int64[1] k = {3}, float zero = {0}> {
            turned = Transpose(x)
            square = MatMul(x, turned)
            a = Softmax(square)
            b, places = TopK(a, k)
            y = MatMul(b, w)
            signs = Greater(x, zero)
            found = NonZero(signs)
            reals = Cast<to = 1>(found)
            z = Sqrt(reals)
        }""")
    context = graphmill.compile(model).context(device=GPU)
    for x in normal(3, 4, 8):
        assert_outputs_close(context.run({"x": x}), Reference(model).run({"x": x}))
    shown = command("inspect", model, "--device", GPU).stdout
    assert "gpu softmax" in shown
    assert "on the CPU: the shader finds only the one best element" in shown
    assert "on the CPU: that spares a hand-over" in shown


def test_the_command_lists_devices_and_checks_one(command, affine):
    first = graphmill.devices()[1]
    assert first.description in command("devices").stdout
    for form in [], ["--against", "float32"], ["--optimize", "none"]:
        assert "agrees" in command("check", affine, "--shape", "x=5x3", "--device", first.name, *form).stdout
    assert "float16 storage needs a GPU" in command("run", affine, "--random", "--storage", "float16", code=5).stderr


def test_asking_for_a_gpu_where_there_is_none(command, affine, monkeypatch):
    monkeypatch.setenv("VK_LOADER_DRIVERS_DISABLE", "*")
    assert "there is no GPU" in command("run", affine, "--random", "--device", "gpu", code=4).stderr


FUNCTIONS = {
    "Exp": np.exp, "Log": np.log, "Sqrt": np.sqrt, "Floor": np.floor, "Ceil": np.ceil, "Round": np.rint,
    "Sin": np.sin, "Cos": np.cos, "Asin": np.arcsin, "Acos": np.arccos, "Atan": np.arctan, "Sign": np.sign,
    "Sinh": np.sinh, "Cosh": np.cosh, "Tanh": np.tanh, "Asinh": np.arcsinh, "Acosh": np.arccosh, "Atanh": np.arctanh,
    "Tan": np.tan,
    "Erf": np.vectorize(math.erf),
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Gelu": lambda x: x / 2 * np.vectorize(math.erfc)(-x / math.sqrt(2)),
    'Gelu<approximate = "tanh">': lambda x: x / (1 + np.exp(-math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))),
}  # fmt: skip


def run_operator(call, **inputs):
    listed = ", ".join(f"float[{len(x)}] {name}" for name, x in inputs.items())
    model = parse(f"f ({listed}) => (float[?] y) {{ y = {call}({', '.join(inputs)}) }}", 20)
    context = graphmill.compile(model.SerializeToString()).context(device=GPU)
    assert on_cpu(context.steps()) == []
    return context.run(inputs)["y"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_accurate_and_does_not_overflow(name):
    sizes = np.float32([0, 0.5, 1, 2.5, *np.geomspace(1e-6, 80, 400), 200, 3000, np.nan])
    x = np.concatenate([sizes, -sizes])
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](x.astype(np.float64)).astype(np.float32)
    assert_allclose(run_operator(name, x=x), expected, rtol=2e-5, atol=3e-7)


@pytest.mark.parametrize("name", ["Sin", "Cos"])
def test_a_large_angle(name):
    sizes = np.geomspace(4000, 3e38, 1000, dtype="f")
    x = np.concatenate([sizes, -sizes, np.float32([np.inf])])
    with np.errstate(all="ignore"):
        assert_allclose(run_operator(name, x=x), FUNCTIONS[name](x.astype(np.float64)), atol=3e-7)


def test_a_remainder_is_exact_for_any_quotient():
    sizes = np.float32([0, 0.1, -3, 7, -1e4, 1e9, np.inf, np.nan, *np.geomspace(1e-20, 3e38, 40)])
    a, b = (grid.ravel() for grid in np.meshgrid(sizes, sizes))
    with np.errstate(all="ignore"):
        assert_array_equal(run_operator("Mod<fmod = 1>", a=a, b=b), np.fmod(a, b))


def test_functions_of_two_operands():
    a, b = (grid.ravel() for grid in np.meshgrid(*[np.float32([-7, -2, -0.5, 0.25, 1, 2, 3, 6, 10, 21])] * 2))
    assert_array_equal(run_operator("Div", a=a * b, b=b), a)
    assert_array_equal(run_operator("Mod<fmod = 1>", a=a, b=b), np.fmod(a, b))
    with np.errstate(all="ignore"):
        assert_allclose(run_operator("Pow", a=a, b=b), a**b, rtol=2e-5)
        assert_array_equal(run_operator("Pow", a=a * 0, b=b * 3), (a * 0) ** (b * 3))


@pytest.mark.parametrize("storage", ["float32", "float16"])
def test_half_precision_weights_and_exported_tensors(storage):
    weights = {"w": normal(40, 32, 3, 3), "m": normal(6, 48)}
    text = "f (float[2, 32, 8, 8] x) => (float[?, ?, ?, ?] y) { a = Conv(x, w) b = Relu(a) y = MatMul(b, m) }"
    inputs = {"x": normal(2, 32, 8, 8)}
    windows = np.lib.stride_tricks.sliding_window_view(inputs["x"], (3, 3), (2, 3))
    b = np.einsum("ncyxij,ocij->noyx", windows, weights["w"]).clip(0)
    graph = graphmill.compile(model_of(text, **weights), precision="half", exports=["b"])
    context = graph.context(device=GPU, storage=storage, check_finite=True)
    assert_outputs_close(context.run(inputs), {"y": b @ weights["m"], "b": b}, 5e-3)
    assert on_cpu(context.steps()) == []
    assert any(step.operation.startswith("Coded") for step in context.steps())
    assert all(step.seconds > 0 for step in context.profile(inputs))
    with pytest.raises(graphmill.InvalidDataError, match="gives a NaN"):
        context.run({"x": inputs["x"] * np.nan})


@pytest.mark.parametrize("form", ["static_qdq", "static_qoperator"])
def test_a_quantised_model_stays_on_the_device(models, form):
    graph = graphmill.compile(path := models / f"micro-kws/micro_kws_m_{form}.onnx")
    context, inputs = graph.context(device=GPU), CASES["micro-kws"].feed()[0]
    assert_outputs_close(context.run(inputs), graph.context().run(inputs))
    [ours], [theirs] = (each.run(inputs).values() for each in (context, Reference(path)))
    assert_allclose(ours, theirs, rtol=0, atol=1.01 / 255)  # One code of the scores.
    assert on_cpu(context.steps()) == []


@pytest.mark.parametrize(
    ("channels", "outputs", "groups", "window", "dilation"),
    [
        (3, 18, 1, (3, 5), 1),
        (8, 5, 1, (2, 3), 2),
        (12, 8, 4, (3, 3), 1),
        (20, 20, 20, (5, 3), 1),
        (16, 32, 1, (1, 1), 1),
    ],
)
def test_an_integer_convolution_is_exact(write_model, channels, outputs, groups, window, dilation):
    x, w = (
        RANDOM.integers(0, 256, (2, channels, 9, 11), "u1"),
        RANDOM.integers(-128, 128, (outputs, channels // groups, *window), "i1"),
    )
    model = write_model(f"""f (uint8[2, {channels}, 9, 11] x) => (int32[?, ?, ?, ?] y)
        <uint8 zero = {{7}}, int8{list(w.shape)} w = {{{", ".join(map(str, w.ravel()))}}}> {{
            y = ConvInteger<group = {groups}, pads = [1, 2, 0, 1], strides = [2, 1],
                            dilations = [1, {dilation}]>(x, w, zero)
        }}""")
    context = graphmill.compile(model).context(device=GPU)
    assert_array_equal(context.run({"x": x})["y"], ReferenceEvaluator(str(model)).run(None, {"x": x})[0])
    assert on_cpu(context.steps()) == []


def test_gathering_elements(write_model):
    model = write_model(
        "f (float[3, 5, 4] x, int64[2, 7, 4] i) => (float[2, 7, 4] y) { y = GatherElements<axis = 1>(x, i) }"
    )
    context, x, i = graphmill.compile(model).context(device=GPU), normal(3, 5, 4), RANDOM.integers(-5, 5, (2, 7, 4))
    assert_array_equal(context.run({"x": x, "i": i})["y"], np.take_along_axis(x[:2], i, 1))
    assert on_cpu(context.steps()) == []


def test_a_scatter_of_many_updates(write_model):
    model = write_model("""f (float[50] x, int64[n] i, float[n] u) => (float[50] y) {
        y = ScatterElements<reduction = "add">(x, i, u)
    }""")
    context = graphmill.compile(model).context(device=GPU)
    for count in (5, 70000, 0):
        i = RANDOM.integers(0, 50, count)
        y = context.run({"x": np.zeros(50, "f"), "i": i, "u": np.arange(count, dtype="f") % 7})["y"]
        assert_array_equal(y, np.bincount(i, np.arange(count) % 7, 50))
    assert on_cpu(context.steps()) == []


def test_reloaded_weights(affine):
    graph, inputs = (
        graphmill.compile(affine, reloadable=["weights"]),
        {"x": np.float32([[1, 10, 100]]), "shift": np.float32(0)},
    )
    before, after = graph.context(device=GPU), graph.reload({"weights": np.ones((3, 2), "f")}).context(device=GPU)
    assert_array_equal(after.run(inputs)["y"], [[111, 111]])
    assert_array_equal(before.run(inputs)["y"], [[531, 642]])


def test_an_index_out_of_range_fails_only_its_own_call(write_model):
    model = write_model("f (float[3, 2] x, int64[2] i) => (float[2, 2] y) { [find] y = Gather(x, i) }")
    context, x = graphmill.compile(model).context(device=GPU), normal(3, 2)
    for index in (3, -4, 1 << 32):
        with pytest.raises(
            graphmill.InvalidDataError, match=f"the index {index} is out of range .* size 3 at node 'find'"
        ):
            context.run({"x": x, "i": np.int64([0, index])})
        assert_array_equal(context.run({"x": x, "i": np.int64([-1, 0])})["y"], x[[-1, 0]])


def test_a_scatter_out_of_range_leaves_its_state_alone(write_model):
    model = write_model("""f (float[3, 2] s, int64[2, 1] i, float[2, 2] x) => (float[2, 2] y, float[3, 2] t) {
        t = ScatterND(s, i, x)
        y = Neg(x)
    }""")
    stream, x = graphmill.compile(model, states={"t": "s"}).stream(device=GPU), normal(2, 2)
    stream.push({"i": np.int64([[-3], [2]]), "x": x})
    with pytest.raises(graphmill.InvalidDataError, match="out of range"):
        stream.push({"i": np.int64([[1], [3]]), "x": x})
    assert_array_equal(stream.states["s"], [x[0], [0, 0], x[1]])


def test_threads_share_a_device(affine):
    graph = graphmill.compile(affine)

    def work(shift):
        context = graph.context(device=GPU)
        return all(
            context.run({"x": np.zeros((4, 3), "f"), "shift": np.float32(shift + i)})["y"].min() == shift + i
            for i in range(50)
        )

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


OUTER = "f (float[n, 1] x) => (float[n, 1] y) { t = Transpose(x) all = MatMul(x, t) p = Softmax(all) y = MatMul(p, x) }"


def test_a_tensor_over_the_limit_of_a_buffer_is_an_error(write_model):
    context = graphmill.compile(write_model(OUTER), optimize="none").context(device=GPU)
    with pytest.raises(graphmill.OutOfMemoryError, match="the GPU's limit for one buffer"):
        context.run({"x": normal(30000, 1)})
    assert_allclose(context.run({"x": np.ones((3, 1), "f")})["y"], 1, 1e-6)


@pytest.mark.parametrize(
    ("node", "length", "expected"),
    [
        ("CumSum(x, zero)", 9_000_000, np.cumsum),
        ("MatMul(x, x)", 2_000_000, lambda x: x.sum()),
        ("Softmax(x)", 9_000_001, lambda x: np.exp(x) / np.exp(x.astype(np.float64)).sum()),
    ],
)
def test_a_loop_that_the_driver_cuts_short_is_an_error(node, length, expected):
    """llvmpipe ends a thread's loops after 65,535 turns. A GPU must give the right values."""
    data = model_of(f"f (float[n] x) => (float[] y) <int64 zero = {{0}}> {{ y = {node} }}")
    context, x = graphmill.compile(data).context(device=GPU), (np.arange(length) % 2).astype(np.float32)
    try:
        assert_allclose(context.run({"x": x})["y"], expected(x), 1e-3)
    except graphmill.UnsupportedError as error:
        assert "the software adapter cut a long loop short at node 'make_y'" in str(error)
    assert_allclose(context.run({"x": x[:100_000]})["y"], expected(x[:100_000]), 1e-4)


EXHAUST = """
import ctypes, graphmill, numpy, sys
context = graphmill.compile(sys.argv[1], optimize="none").context(device="gpu:software")
for is_full, rows in (True, 5000), (False, 3):
    ctypes.c_int.in_dll(ctypes.CDLL(sys.argv[2]), "is_full").value = is_full
    try:
        print(context.run({"x": numpy.ones((rows, 1), "f")})["y"].sum().round())
    except graphmill.OutOfMemoryError as error:
        print(error)
"""


def test_exhausted_memory_is_an_error(write_model, tmp_path):
    driver, small, manifest = Path(sys.prefix, "lib/libvulkan_lvp.so"), tmp_path / "small.so", tmp_path / "small.json"
    if not driver.exists():
        pytest.skip(f"there is no {driver}")
    source = Path(__file__).with_name("small_gpu.c")
    subprocess.check_call(["cc", "-shared", "-fPIC", f'-DDRIVER="{driver}"', source, "-ldl", "-o", small])
    described = {"library_path": str(small), "api_version": "1.3.0"}
    manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": described}))
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "VK_DRIVER_FILES": str(manifest)}
    printed = subprocess.check_output(
        [sys.executable, "-c", EXHAUST, write_model(OUTER), small], text=True, env=variables
    )
    assert printed.splitlines() == ["the GPU is out of memory", "3.0"]
