"""The options that reshape a whole graph, on real models and against ONNX Runtime."""

import graphmill
import numpy as np
import onnx
import onnx_ir
import pytest
from onnx_ir.passes import common as passes

from tests.support.arrays import assert_outputs_close
from tools.zoo.cases import CASES
from tools.zoo.reference import Reference

pytestmark = pytest.mark.usefixtures("models")
each_case = pytest.mark.parametrize(
    "case", [case for case in CASES.values() if not case.is_in_zoo], ids=lambda case: case.name
)


def assert_runs_right(context, case, tolerance=1e-4):
    inputs = case.feed()[-1] | case.first_states() | case.pins
    assert_outputs_close(context.run(inputs), Reference(case.path).run(inputs), tolerance)


@each_case
def test_small_and_combined(case):
    small = graphmill.compile(case.path, optimize="size", debug_info=False)
    graph = graphmill.combine({"first": small, "second": small})
    assert len(bytes(small)) < len(bytes(graphmill.compile(case.path)))
    assert len(bytes(graph)) < 2 * len(bytes(small))
    assert_runs_right(graph.context(function="second"), case)


@each_case
def test_intermediates_in_float16(case):
    assert_runs_right(graphmill.compile(case.path, intermediates="float16").context(), case, 5e-3)


@each_case
def test_reloading_every_weight(case):
    """The graph is compiled with all of them wrong."""
    lifted = onnx_ir.load(case.path)
    # Silero keeps its weights in Constant nodes, and in branches.
    passes.LiftConstantsToInitializersPass()(lifted)
    passes.LiftSubgraphInitializersToMainGraphPass()(lifted)
    model = onnx_ir.to_proto(lifted)
    weights = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    weights = {name: value for name, value in weights.items() if value.dtype == np.float32 and value.size > 8}
    assert weights
    for each in model.graph.initializer:
        if each.name in weights:
            each.CopyFrom(onnx.numpy_helper.from_array(np.ones_like(weights[each.name]), each.name))
    graph = graphmill.compile(model.SerializeToString(), reloadable=weights)
    assert_runs_right(graph.reload(weights).context(), case)
