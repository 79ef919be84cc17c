"""Seeded arrays, and comparisons in the relative L2 norm."""

import numpy as np

from tools.zoo.reference import relative_error


def normal(*shape, dtype=np.float32, seed=0):
    """The same shape and seed give the same numbers."""
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def integers(low, high, *shape, dtype=np.int64, seed=0):
    return np.random.default_rng([seed, *shape]).integers(low, high, shape).astype(dtype)


def assert_close(actual, expected, tolerance=1e-5):
    """`expected` may be of a wider type."""
    assert relative_error(actual.astype(float), expected.astype(float)) <= tolerance


def assert_outputs_close(actual, expected, tolerance=1e-4, context=""):
    """Both are arrays by name. The names must be in one order, and the types the same."""
    ours, theirs = ([(name, x.dtype, x.shape) for name, x in arrays.items()] for arrays in (actual, expected))
    assert ours == theirs, context
    errors = {name: relative_error(actual[name], expected[name]) for name in expected}
    assert max(errors.values(), default=0) <= tolerance, f"{errors} {context}"
