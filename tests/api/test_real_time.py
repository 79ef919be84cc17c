"""The real-time guarantee, seen from a new process and a new thread, from the first call on. See real_time.c."""

import json
import subprocess
import warnings

import coremltools as ct
import graphmill
import numpy as np
import onnx
import pytest
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import get_new_symbol, types
from onnx.backend.test.loader import load_model_tests

from tests.coreml import building
from tests.support.arrays import normal
from tests.support.small_models import LAYERS, NESTED, model_of
from tools.zoo import signals

pytestmark = pytest.mark.no_sanitizer("Its host stands in for malloc, and counts page faults.")

CLEAN = {"allocations": 0, "locks": 0, "system calls": 0, "page faults": 0, "differences": 0}


@pytest.fixture
def watch(build, tmp_path):
    """The counts for some calls of a graph. The first call has the largest shapes."""

    def counts(graph, calls, *options):
        pieces = [np.int64(len(calls)).tobytes()]
        for call in calls:
            for array in (call[argument.name] for argument in graph.inputs):
                pieces += [np.array(array.shape, np.int64).tobytes(), array.tobytes(), bytes(-array.nbytes % 8)]
        (tmp_path / "calls").write_bytes(b"".join(pieces))
        (tmp_path / "graph").write_bytes(bytes(graph))
        line = [build / "tests/api/real_time", tmp_path / "graph", tmp_path / "calls", *options]
        done = subprocess.run(line, capture_output=True, text=True, check=False)
        return json.loads(done.stdout) if done.returncode == 0 else {"failure": (done.returncode, done.stderr)}

    return counts


def compiled(data, **options):
    return graphmill.compile(data, single_thread=True, **options)


def calls_of(name, *shapes):
    return [{name: normal(*shape)} for shape in shapes]


@pytest.mark.parametrize(
    ("plant", "count"),
    [
        ("plant-allocation", "allocations"),
        ("plant-lock", "locks"),
        ("plant-call", "system calls"),
        ("plant-fault", "page faults"),
        ("unprepared", "allocations"),
        ("unprepared", "page faults"),
    ],
)
def test_the_check_can_fail(watch, plant, count):
    graph, calls = compiled(LAYERS), calls_of("x", (90, 24), (3, 24))
    assert watch(graph, calls) == CLEAN
    assert watch(graph, calls, plant)[count] > 0


@pytest.mark.parametrize("options", [(), ("lent",), ("tensors",), ("tensors", "lent")], ids=" ".join)
def test_branches_loops_and_sizes_from_the_data(watch, options):
    calls = [{"x": normal(rows, 24) + shift} for rows in (3000, 2000, 0, 7) for shift in (0.5, -0.5)]
    assert watch(compiled(NESTED), calls, *options) == CLEAN


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_bitcrusher_of_apples_audio_example(watch, tmp_path, dtype):
    def bitcrusher(source, resolution, gain, wet):
        steps = mb.round(x=mb.mul(x=mb.tanh(x=mb.mul(x=source, y=gain)), y=resolution))
        dry = mb.mul(x=source, y=mb.sub(x=dtype(1), y=wet))
        return mb.add(x=mb.mul(x=mb.real_div(x=steps, y=resolution), y=wet), y=dry, name="destination")

    settings = {"resolution": 8, "gain": 3, "wet": 0.75}
    shapes = {"source": (get_new_symbol(), 1, 1)} | dict.fromkeys(settings, (1, 1, 1))
    specs = [mb.TensorSpec(shape, types.numpy_type_to_builtin_type(dtype)) for shape in shapes.values()]
    shapes["source"] = (ct.RangeDim(1, 4096), 1, 1)
    inputs = [ct.TensorType(name, shape, dtype) for name, shape in shapes.items()]
    options = {"minimum_deployment_target": ct.target.iOS18, "pass_pipeline": ct.PassPipeline.DEFAULT}
    model = building.convert(bitcrusher, specs, "mlprogram", inputs=inputs, **options)
    graph = compiled(building.saved(model, tmp_path))

    controls = {name: np.full((1, 1, 1), value, dtype) for name, value in settings.items()}
    calls = [{"source": normal(count, 1, 1).astype(dtype) / 4} | controls for count in (4096, 1, 64, 471)]
    x = calls[-1]["source"].astype(np.float64)
    expected = np.round(np.tanh(x * 3) * 8) / 8 * 0.75 + x * 0.25
    np.testing.assert_allclose(graph.context().run(calls[-1])["destination"], expected, rtol=1e-3)
    assert watch(graph, calls) == watch(graph, calls, "tensors") == CLEAN


def test_a_size_that_grows_as_the_input_shrinks(watch):
    data = model_of("""f (float[n] x) => (float[m] y) <int64[1] all = {50000}> {
        size = Shape(x)  rest = Sub(all, size)  ones = ConstantOfShape(rest)  soft = Softmax(ones)
        y = Concat<axis = 0>(x, soft)
    }""")
    assert watch(compiled(data), calls_of("x", (49990,), (1,), (20000,))) == CLEAN


IMAGE, ROWS = (2, 32, 70, 90), (3, 700, 32)


@pytest.mark.parametrize(
    ("node", "bounds", "weight"),
    [
        ("Conv<pads = [1, 1, 1, 1]>(x, w)", IMAGE, (48, 32, 3, 3)),
        ('Conv<auto_pad = "SAME_UPPER", strides = [2, 3]>(x, w)', IMAGE, (3, 32, 5, 4)),
        ("Conv<group = 32, pads = [2, 2, 2, 2]>(x, w)", IMAGE, (32, 1, 5, 5)),
        ("Conv<pads = [40, 0], dilations = [4]>(x, w)", (2, 32, 5000), (32, 32, 11)),
        ("ConvTranspose<strides = [2, 2]>(x, w)", IMAGE, (32, 8, 3, 3)),
        ("AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2], ceil_mode = 1>(x)", IMAGE, ()),
        ("InstanceNormalization(x, w, w)", IMAGE, (32,)),
        ("Conv<pads = [40, 0], strides = [2]>(x, w)", (2, 32, 5000), (200, 32, 11)),
        ("MatMul(x, w)", ROWS, (32, 900)),
        ("LayerNormalization(x, w)", ROWS, (32,)),
        ("RNN<hidden_size = 32>(x, w, w)", ROWS, (1, 32, 32)),
        ('Einsum<equation = "bic,bjc->bij">(x, x)', ROWS, ()),
        ("attention(x)", ROWS, ()),
    ],
    ids=lambda each: each.split("(")[0] if isinstance(each, str) else "",
)
@pytest.mark.parametrize("precision", ["f32", "half"])
def test_a_large_step_at_random_smaller_shapes(watch, node, bounds, weight, precision):
    """Alone in its graph, a step cannot lean on the scratch memory of another."""
    sizes = ", ".join("32" if size == 32 else "n" for size in bounds)
    nodes = f"y = {node}"
    if node == "attention(x)":
        nodes = "k = Transpose<perm = [0, 2, 1]>(x)  s = MatMul(x, k)  p = Softmax(s)  y = MatMul(p, x)"
    graph = compiled(
        model_of(f"f (float[{sizes}] x) => (float[] y) {{ {nodes} }}", w=normal(*weight)), precision=precision
    )
    generator = np.random.default_rng(0)
    shapes = [[32 if size == 32 else int(generator.integers(size)) + 1 for size in bounds] for _ in range(11)]
    assert watch(graph, calls_of("x", bounds, *shapes)) == CLEAN


def smaller_calls(graph, call):
    """With each size in turn cut down wherever it occurs, if the graph takes that."""
    context, calls = graph.context(), []
    for size in sorted({size for array in call.values() for size in array.shape if size > 1})[:5]:
        for cut in {size - 1, 1, 0}:
            crop = {n: a[(*(slice(cut if s == size else s) for s in a.shape), ...)] for n, a in call.items()}
            try:
                context.run(crop)
                calls.append(crop)
            except graphmill.Error:
                pass
    return calls


def graphs_of(case):
    """From the most dynamic to the least. Small inputs may be sizes, which leave an output unbounded unless pinned."""
    arrays = dict(
        zip((port.name for port in case.model.graph.input), map(np.asarray, case.data_sets[0][0]), strict=True)
    )
    small = {name: array for name, array in arrays.items() if array.ndim <= 1 and array.size <= 8}
    loose = onnx.ModelProto()
    loose.CopyFrom(case.model)
    for port in loose.graph.input:
        for axis in port.type.tensor_type.shape.dim if port.name not in small else ():
            axis.dim_param = "any"
    later = {name: array for name, array in small.items() if name != next(iter(arrays))}
    for model, pins in (loose, {}), (loose, later), (case.model, {}), (case.model, later), (case.model, small):
        try:
            graph = compiled(model.SerializeToString(), pins=pins)
            call = {argument.name: arrays[argument.name] for argument in graph.inputs}
            graph.context().run(call)
            yield graph, call
        except graphmill.Error:
            pass


@pytest.fixture(scope="module")
def node_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")

    def is_plain(value):
        return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fiub"

    return [case for case in cases if "_expanded" not in case.name and all(map(is_plain, case.data_sets[0][0]))]


def test_every_operator_in_onnxs_node_tests(watch, node_cases):
    outcomes = {}
    for number, case in enumerate(node_cases):
        for graph, call in graphs_of(case):
            options = [(), ("tensors",), ("lent",)][number % 3]
            outcomes[case.name] = watch(graph, [call, *smaller_calls(graph, call)], *options)
            if "obstacle" not in outcomes[case.name]:
                break
    assert len(outcomes) > 1000
    faults = [f"{name}: {counts}" for name, counts in outcomes.items() if counts != CLEAN]
    assert not faults, "\n".join(faults)


def test_real_model(watch, real_case):
    others = real_case.first_states() | real_case.pins
    calls = [{name: np.asarray(array) for name, array in (call | others).items()} for call in real_case.feed()[:3]]
    assert watch(compiled(real_case.path), calls) == CLEAN


@pytest.mark.parametrize(
    ("file", "name", "shapes"),
    [
        ("amp-wavenet/amp_wavenet.onnx", "audio", [(1, 1, size) for size in (4096, 1, 63, 1000, 4095)]),
        ("yunet/yunet_n_dynamic.onnx", "input", [(2, 3, 160, 192), (1, 3, 32, 32), (2, 3, 128, 64), (1, 3, 160, 192)]),
        ("basic-pitch/nmp.onnx", "serving_default_input_2:0", [(2, 43844, 1), (1, 43844, 1)]),
        ("mnist/model.onnx", "Input3", [(1, 1, 28, 28)]),
    ],
)
def test_real_model_at_smaller_shapes(watch, models, file, name, shapes):
    assert watch(compiled(models / file), calls_of(name, *shapes)) == CLEAN


def test_minilm_at_smaller_shapes(watch, zoo):
    calls = [signals.tokens(*size) for size in [(2, 130), (1, 3), (2, 9), (1, 64), (1, 129)]]
    assert watch(compiled(zoo / "minilm.onnx"), calls) == CLEAN


def test_a_host_that_brings_all_memory_needs_no_preparing_to_avoid_allocation(watch):
    calls = [{"x": normal(300, 24) + shift} for shift in (1, -1)]
    assert watch(compiled(NESTED), calls, "ported")["allocations"] == 0
