"""The options that reshape a whole graph, on real models and against ONNX Runtime."""

import graphmill
import numpy as np
import onnx
import pytest

from tools.zoo.cases import STREAMING, WHOLE_INPUT
from tools.zoo.reference import Reference, relative_error

pytestmark = pytest.mark.usefixtures("models")
CASES = [case for case in STREAMING + WHOLE_INPUT if "/" in case.file]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def error_of(context, case):
    reference = Reference(case.path)
    inputs = case.feed()[-1] | reference.zeros(case.states.values()) | case.pins
    results = context.run(inputs)
    return max(relative_error(results[name], expected) for name, expected in reference.run(inputs).items())


@each_case
def test_small_and_combined(case):
    small = graphmill.compile(case.path, optimize="size", debug_info=False)
    graph = graphmill.combine({"first": small, "second": small})
    assert len(bytes(small)) < len(bytes(graphmill.compile(case.path)))
    assert len(bytes(graph)) < 2 * len(bytes(small))
    assert error_of(graph.context(function="second"), case) <= 1e-4


@each_case
def test_intermediates_in_float16(case):
    assert error_of(graphmill.compile(case.path, intermediates="float16").context(), case) <= 5e-3


@each_case
def test_reloading_every_weight(case):
    """The graph is compiled with all of them wrong."""
    model = onnx.load(case.path)
    weights = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    weights = {name: value for name, value in weights.items() if value.dtype == np.float32 and value.size > 8}
    for each in model.graph.initializer:
        if each.name in weights:
            each.CopyFrom(onnx.numpy_helper.from_array(np.ones_like(weights[each.name]), each.name))
    graph = graphmill.compile(model.SerializeToString(), reloadable=weights)
    assert error_of(graph.reload(weights).context(), case) <= 1e-4
