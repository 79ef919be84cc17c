"""What the Python package and the command offer of the same options."""

import graphmill
import numpy as np
import pytest

from tests.support import c_api as api
from tests.support.arrays import assert_close
from tests.support.small_models import LAYERS, W1, X, layers, model_of
from tools.common.binding import BFLOAT16

LOGS = model_of("f (float[2] x) => (float[2] y) { y = Log(x) }")


def test_python_combines_functions(tmp_path):
    graphmill.combine({"layers": graphmill.compile(LAYERS), "logs": graphmill.compile(LOGS)}, tmp_path / "both")
    graph = graphmill.load(tmp_path / "both")
    assert graph.functions == ["layers", "logs"]
    assert [[argument.shape for argument in side] for side in graph.signature("layers")] == [[(None, 24)], [(None, 8)]]
    assert_close(graph.context(function="layers").run({"x": X})["y"], layers(X))
    with pytest.raises(graphmill.InvalidDataError, match="make_y"):
        graph.context(function="logs", check_finite=True).run({"x": np.zeros(2, np.float32)})
    with pytest.raises(graphmill.InvalidArgumentError, match="name one of the graph's functions"):
        graph.context()


def test_python_exports_and_reloads():
    graph = graphmill.compile(LAYERS, exports=["product"], reloadable=["w1"], debug_info=False)
    assert [(weight.name, weight.shape) for weight in graph.reloadable] == [("w1", (24, 40))]
    context = graph.reload({"w1": -W1}).context()
    results = context.run({"x": X})
    assert_close(results["y"], layers(X, w1=-W1))
    assert_close(results["product"], X @ -W1)
    assert not any(step.sources for step in context.steps())
    with pytest.raises(graphmill.InvalidArgumentError, match="but was given float64"):
        graph.reload({"w1": W1.astype(np.float64)})
    with pytest.raises(graphmill.InvalidArgumentError, match="the choices are float32, float16 and bfloat16"):
        graphmill.compile(LAYERS, intermediates="int8")


SKIP = model_of("f (float[9] x) => (float[9] y) { a = Softmax(x)  b = Softmax(a)  c = Softmax(b)  y = Add(c, a) }")


@pytest.mark.parametrize(
    ("data", "words", "setter", "value", "keywords"),
    [
        (LAYERS, ["--export", "hidden"], api.c.compile_options_export_tensor, "hidden", {"exports": "hidden"}),
        (LAYERS, ["--reloadable", "w2"], api.c.compile_options_add_reloadable, "w2", {"reloadable": ["w2"]}),
        (LAYERS, ["--strip"], api.c.compile_options_set_generate_debug_info, False, {"debug_info": False}),
        (LAYERS, ["--target", "avx2"], api.c.compile_options_set_target_system, 2, {"target": "avx2"}),
        (
            SKIP,
            ["--intermediates", "bfloat16"],
            api.c.compile_options_set_intermediate_type,
            BFLOAT16,
            {"intermediates": "bfloat16"},
        ),
    ],
    ids=["export", "reloadable", "strip", "target", "intermediates"],
)
def test_an_option_gives_the_same_file_in_all_three(command, tmp_path, data, words, setter, value, keywords):
    options = api.new_options()
    setter(options, value)
    expected = api.file_of(api.compiled(data, options))
    assert expected != api.file_of(api.compiled(data))
    (tmp_path / "model.onnx").write_bytes(data)
    command("compile", "model.onnx", "-o", "graph.gmill", *words)
    assert (tmp_path / "graph.gmill").read_bytes() == bytes(graphmill.compile(data, **keywords)) == expected
    assert "is a graph file" in command("inspect", "graph.gmill", *words, code=2).stderr


def test_the_command_combines_and_picks_functions(command, tmp_path):
    (tmp_path / "logs.onnx").write_bytes(LOGS)
    graphmill.compile(LAYERS, tmp_path / "layers.gmill")
    command("combine", "layers=layers.gmill", "logs=logs.onnx", "-o", "both.gmill")
    listing = command("inspect", "both.gmill").stdout
    assert listing.index("Function layers") < listing.index("MatMul") < listing.index("Function logs")
    assert "0 0.693147" in command("run", "both.gmill", "--function", "logs", "-i", "1,2").stdout
    assert "NaN" in command("run", "both.gmill", "--function", "logs", "-i", "1,0", "--check-finite", code=5).stderr
    assert "'layers', 'logs'" in command("run", "both.gmill", "--random", code=5).stderr
    command("combine", "logs=logs.onnx", "-o", "logs.onnx", code=5)
    assert (tmp_path / "logs.onnx").read_bytes() == LOGS
