"""Short lines, narrow elements and few results have loops of their own. These agree with NumPy on every set."""

import graphmill
import numpy as np
import pytest

from tests.onnx.checks import check, run
from tests.support.arrays import integers, normal
from tests.support.one_node import single

pytestmark = pytest.mark.usefixtures("each_instruction_set")


def results(*arguments, **options):
    model, feeds = single(*arguments, **options)
    return run(model, **feeds)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_transposes(dtype):
    for short in (2, 3, 4, 5, 16, 17, 70):
        for shape in [(short, 131), (131, short), (short, 9)]:
            x = integers(0, 256, *shape, dtype=dtype)
            np.testing.assert_array_equal(results("Transpose", [x])[0], x.T)


@pytest.mark.parametrize("length", [1, 2, 3, 10, 24, 25, 100])
def test_lines_of_any_length(length):
    x = normal(300, length)
    for operator in ("Softmax", "LogSoftmax"):
        check(*single(operator, [x]))
    check(*single("ReduceMax", [x, [1]]))
    check(*single("LayerNormalization", [x * 9, normal(length), normal(length, seed=1)], epsilon=0.1))


@pytest.mark.parametrize("length", [1, 2, 10, 37, 1500])
@pytest.mark.parametrize("largest", [0, 1])
def test_the_best_come_first_and_ties_go_to_the_lower_index(length, largest):
    kinds = np.array([-np.inf, -2, -0.0, 0, 1, np.inf, np.nan], np.float32)
    ranks, chosen = np.array([0, 1, 2, 2, 3, 4, 5]), integers(0, len(kinds), 70, length)
    # Some lines lack the highest kinds, some the lowest, and some have only one.
    chosen = np.clip(chosen, *np.sort(integers(0, len(kinds), 2, 70, 1), 0))
    order = np.argsort(-ranks[chosen] if largest else ranks[chosen], kind="stable")
    for count in {min(count, length) for count in (1, 2, 16, 17)}:
        values, indices = results("TopK", [kinds[chosen], [count]], 2, largest=largest)
        np.testing.assert_array_equal(indices, order[:, :count])
        np.testing.assert_array_equal(values, np.take_along_axis(kinds[chosen], indices, 1))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantising_rounds_to_even_and_saturates(dtype):
    limits, scale, zero = np.iinfo(dtype), np.float32(0.3), dtype(7)
    x = np.concatenate([np.arange(-600, 601) / 2, [np.inf, -np.inf, 1e30]]).astype(np.float32) * scale
    codes = np.clip(np.rint(x / scale) + zero, limits.min, limits.max).astype(dtype)
    np.testing.assert_array_equal(results("QuantizeLinear", [x, scale, zero])[0], codes)
    np.testing.assert_array_equal(results("DequantizeLinear", [codes, scale, zero])[0], (codes - np.float32(7)) * scale)


def test_powers_that_float32_can_hold_are_exact():
    bases, exponents = (each.ravel().astype(np.float32) for each in np.meshgrid(np.arange(1, 28), np.arange(6)))
    np.testing.assert_array_equal(results("Pow", [bases, exponents], dynamic=(0, 1))[0], np.float64(bases) ** exponents)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_gathering_elements_from_a_larger_tensor(axis):
    x, indices = normal(5, 6, 40), integers(-5, 5, 4, 6, 33)
    check(*single("GatherElements", [x, indices], axis=axis, dynamic=(0, 1)))
    indices[-1, -1, -1] = 40
    with pytest.raises(graphmill.InvalidDataError, match="index 40"):
        results("GatherElements", [x, indices], axis=axis, dynamic=(0, 1))


@pytest.mark.parametrize("limit", [1, 7, 500])
def test_suppression_reaches_far_down_the_scores(limit):
    corners = normal(1, 400, 2)
    boxes = np.concatenate([corners, corners + 2], 2)
    check(*single("NonMaxSuppression", [boxes, normal(1, 2, 400), [limit], np.float32([0.1]), np.float32([-1])]))
