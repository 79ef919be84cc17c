"""A script for ONNX Runtime gives the same when it imports Graphmill in its place."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import graphmill
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

X = np.arange(12, dtype=np.float32).reshape(4, 3)


def assert_same(script):
    for ours, theirs in zip(script(graphmill), script(onnxruntime), strict=True):
        assert_array_equal(ours, theirs, strict=True)


@pytest.fixture
def model(write_model):
    return write_model("""g (float[n, 3] x, int64[2] k, double d) => (int64[2] z, float[n, 3] y, double e) {
        y = Neg(x)  z = Add(k, k)  e = Abs(d) }""")


def test_a_usual_script(model):
    def script(ort):
        options = ort.SessionOptions()
        options.enable_profiling = False
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = ort.InferenceSession(model, sess_options=options, providers=["CPUExecutionProvider"])
        feed = {session.get_inputs()[0].name: X.tolist(), "k": np.array([3, 4]), "d": np.array(-0.5)}
        yield from session.run(None, feed)
        yield from session.run(["y", "z"], feed)
        yield from ort.InferenceSession(model.read_bytes()).run([], input_feed=feed)
        yield session.get_providers()
        for each in session.get_inputs() + session.get_outputs():
            yield [each.name, each.type, repr(each.shape)]
        yield ort.get_device()

    assert_same(script)


def test_an_input_that_gives_axes_may_change(write_model):
    model = write_model("g (float[4, 3] x, int64[1] axes) => (float[a] y) { y = ReduceSum<keepdims = 0>(x, axes) }")

    def script(ort):
        session = ort.InferenceSession(str(model))
        yield [repr((each.name, each.type, each.shape)) for each in session.get_inputs() + session.get_outputs()]
        yield from (session.run(None, {"x": X, "axes": np.array([axis])})[0] for axis in (0, 1, 1, 0))

    assert_same(script)


def test_an_input_with_a_default_may_be_given(write_model):
    model = write_model("g (float[4, 3] x, float[1] gain = {2}) => (float[4, 3] y) { y = Mul(x, gain) }")

    def script(ort):
        session = ort.InferenceSession(model)
        yield [each.name for each in session.get_inputs()]
        yield [repr((each.name, each.shape)) for each in session.get_overridable_initializers()]
        for feed in ({"x": X}, {"x": X, "gain": np.float32([5])}, {"x": X}):
            yield from session.run(None, feed)

    assert_same(script)


def test_metadata_and_unlabelled_sizes(write_model):
    path = write_model("g (float[?, batch] x) => (float[?, batch] y) { y = Neg(x) }")
    model = onnx.load(path)
    model.producer_name, model.domain, model.doc_string, model.model_version = "maker", "org.example", "Négates", 7
    model.graph.doc_string = "One layer"
    onnx.helper.set_model_props(model, {"sample_rate": "16000", "names": '{0: "cat"}'})
    onnx.save(model, path)

    def script(ort):
        session = ort.InferenceSession(path)
        facts = session.get_modelmeta()
        yield [facts.producer_name, facts.domain, facts.description, facts.graph_name, facts.graph_description]
        yield [facts.version]
        yield sorted(facts.custom_metadata_map.items())
        yield [repr(each.shape) for each in session.get_inputs() + session.get_outputs()]

    assert_same(script)


def test_a_core_ml_model_has_no_labels(models):
    session = graphmill.InferenceSession(models / "dtln-aec-part1/DTLN_AEC_128_Part1.mlpackage")
    assert session.get_inputs()[0] == ("lpb_magnitude", "tensor(float)", [None, 1, 257])
    assert session.get_modelmeta().custom_metadata_map == {}


def test_run_options_stop_a_run(write_model):
    session = graphmill.InferenceSession(
        write_model("""g (int64 turns, float[1] x) => (float[1] y) {
            y = Loop<body = b (int64 i, bool go, float[1] a) => (bool on, float[1] c) { on = Identity(go) c = Sin(a) }>(
                turns, , x) }""")
    )
    options, x = graphmill.RunOptions(), np.float32([1])
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    for turns in (2**60, 1):
        with pytest.raises(graphmill.CancelledError):
            session.run(None, {"turns": np.array(turns), "x": x}, options)
    assert_allclose(session.run(None, {"turns": np.array(1), "x": x}), [np.sin(x)], rtol=1e-6)
    options.terminate = False
    assert_allclose(session.run(None, {"turns": np.array(1), "x": x}, options), [np.sin(x)], rtol=1e-6)


def test_warnings_are_issued_unless_the_severity_hides_them(write_model):
    model = write_model("g (float[2] x, float[2] idle) => (float[2] y) { y = Neg(x) }")
    for make in (graphmill.compile, graphmill.InferenceSession):
        with pytest.warns(graphmill.CompileWarning, match="no output depends on the values of 'idle'"):
            make(model)
    options = graphmill.SessionOptions()
    options.log_severity_level = 3
    with warnings.catch_warnings(action="error"):
        graphmill.InferenceSession(model, options)
        graphmill.compile(model, warn=False)


def test_profiling_is_refused(affine):
    with pytest.raises(graphmill.UnsupportedError, match="cannot profile"):
        graphmill.InferenceSession(affine, graphmill.SessionOptions(enable_profiling=True))


def test_threads_may_share_a_session(model):
    session = graphmill.InferenceSession(model)

    def work(rows):
        x = np.full((rows, 3), rows, np.float32)
        return all((session.run(["y"], {"x": x, "k": [1, 2], "d": 1.0})[0] == -x).all() for _ in range(100))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, [1, 50, 700, 9]))


def test_wrong_names_are_errors(model):
    session, feed = graphmill.InferenceSession(model), {"x": X, "k": [1, 2], "d": 1.0}
    with pytest.raises(graphmill.InvalidArgumentError, match="no output 'w'"):
        session.run(["w"], feed)
    with pytest.raises(graphmill.InvalidArgumentError, match="did you mean 'y'"):
        session.run(["yy"], feed)
    with pytest.raises(graphmill.InvalidArgumentError, match="no input 'w'"):
        session.run(None, {**feed, "w": X})


def test_a_voice_detector_with_a_choice_of_rates(models):
    noise = np.random.default_rng(0).normal(0, 0.1, (1, 576)).astype(np.float32)
    feed = {"input": noise, "state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16000)}
    ours, theirs = (ort.InferenceSession(models / "silero-vad/silero_vad.onnx") for ort in (graphmill, onnxruntime))
    assert [each.name for each in ours.get_inputs()] == [each.name for each in theirs.get_inputs()]
    for actual, expected in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
        assert_allclose(actual, expected, rtol=1e-3, atol=1e-5)
