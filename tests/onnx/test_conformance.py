"""ONNX's own tests. Each passes, is refused for a stated reason, or is shown here to have faulty data."""

import re

import graphmill
import numpy as np
import pytest
from graphmill import onnx_backend

from tests.onnx import conformance
from tests.onnx.checks import check, run
from tests.onnx.conformance import FAULTY, NODE_CASES, REFUSED, TRAINING_OR_RANDOM, is_eligible

TESTS = conformance.runner_tests(onnx_backend)
MODELS_OF_STRINGS = "test_strnorm_"


@pytest.mark.parametrize(
    "name", [name for name in TESTS if name not in FAULTY and not name.startswith("test_bernoulli")]
)
def test_case(name):
    cause = next((cause for prefix, cause in REFUSED.items() if name.startswith(prefix)), None)
    required = (
        is_eligible(NODE_CASES[name])
        if name in NODE_CASES
        else not re.match(f"{TRAINING_OR_RANDOM}|{MODELS_OF_STRINGS}", name)
    )
    try:
        TESTS[name]()
    except graphmill.UnsupportedError as error:
        assert not required or (cause and cause in str(error)), error
    else:
        assert not cause


def test_under_one_in_a_hundred_is_excused():
    eligible = [name for name, case in NODE_CASES.items() if is_eligible(case)]
    assert sum(name in FAULTY or name.startswith(tuple(REFUSED)) for name in eligible) < len(eligible) / 100


def load(name):
    """Its model, inputs and first expected output."""
    model, [(inputs, outputs)] = NODE_CASES[name].model, NODE_CASES[name].data_sets
    return model, {value.name: x for value, x in zip(model.graph.input, inputs, strict=True)}, outputs[0]


@pytest.mark.parametrize("name", ["test_dft_inverse", "test_dft_inverse_opset19"])
def test_the_inverse_transform_is_exact_where_its_test_is_not(name):
    model, feeds, expected = load(name)
    x = feeds["x"].astype(np.float64)
    z = np.fft.ifft(x[..., 0] + 1j * x[..., 1], axis=1)
    exact = np.stack([z.real, z.imag], -1)
    np.testing.assert_allclose(run(model, **feeds)[0], exact, rtol=1e-3, atol=1e-7)
    assert not np.allclose(exact, expected, rtol=1e-3, atol=1e-7)


def test_a_pool_without_padding_has_none_to_count():
    model, feeds, expected = load("test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True")
    check(model, feeds)
    next(attribute for attribute in model.graph.node[0].attribute if attribute.name == "count_include_pad").i = 0
    check(model, feeds)
    assert not np.allclose(run(model, **feeds)[0], expected, rtol=1e-3)


def test_the_manual_lists_every_operator():
    words = set(re.findall(r"[\w.]+\w", conformance.MANUAL.read_text()))
    assert {name.removeprefix("com.microsoft.") for name in conformance.importable_operators()} <= words
