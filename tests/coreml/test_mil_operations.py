"""Each operation of an ML Program by itself, against coremltools' own evaluation or NumPy."""

import copy
import re
from pathlib import Path

import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import Function, types

from tests.coreml import support_table
from tests.coreml.cases import CASES
from tests.coreml.programs import assert_same, compile_program, compile_specification, listed, program, specification
from tests.support.arrays import normal


def evaluated(case):
    with Function({}, opset_version=case.target):
        # Some evaluations overwrite their operands.
        outputs = listed(getattr(mb, case.operation)(**copy.deepcopy(case.parameters)))
        lazy = getattr(outputs[0].op, "materialized_val_inference", None)
        return lazy() if lazy else [output.val for output in outputs]


def feeds_of(case):
    return {f"{name}{i}": x for name in case.fed for i, x in enumerate(listed(case.parameters[name]))}


def applied(case, **inputs):
    def argument(name, value):
        if name not in case.fed:
            return value
        return [inputs[f"{name}{i}"] for i in range(len(value))] if isinstance(value, list) else inputs[f"{name}0"]

    return getattr(mb, case.operation)(**{name: argument(name, value) for name, value in case.parameters.items()})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.operation)
def test_with_fixed_and_with_open_sizes(case, tmp_path):
    feeds, expected = feeds_of(case), evaluated(case) if case.expected is None else case.expected
    whole = program(lambda **inputs: applied(case, **inputs), feeds, case.target)
    model = specification(whole, tmp_path, case.target)
    results = compile_specification(model, tmp_path).context(1).run(feeds)
    assert_same(results, expected)
    declared = [types.nptype_from_builtin(output.dtype) for output in whole["main"].outputs]
    assert [result.dtype for result in results.values()] == declared

    if feeds and next(iter(feeds.values())).ndim > 1 and case.operation != "squeeze":
        for dimension in model.mlProgram.functions["main"].inputs[0].type.tensorType.dimensions:
            dimension.unknown.SetInParent()
        assert_same(compile_specification(model, tmp_path).context(1).run(feeds), expected)


def test_topk_of_all(tmp_path):
    """coremltools specifies a k of -1, but cannot write it."""
    x = normal(3, 4)
    model = specification(program(lambda x: mb.topk(x=x, k=mb.const(val=4, name="k")), {"x": x}), tmp_path)
    k = model.mlProgram.functions["main"].block_specializations["CoreML7"].operations[0]
    k.attributes["val"].immediateValue.tensor.ints.values[:] = [-1]
    assert k.outputs[0].name == "k"
    assert_same(compile_specification(model, tmp_path).context().run({"x": x}), [-np.sort(-x), np.argsort(-x)])


def draws(folder, define):
    context = compile_program(folder, define, {}).context()
    first, second = (context.run({})["y0"] for _ in range(2))
    assert not np.array_equal(first, second)
    return first


def test_random_numbers_follow_their_distributions(tmp_path):
    shape = [200, 100]
    uniform = draws(tmp_path, lambda: mb.random_uniform(shape=shape, low=2.0, high=6.0))
    assert list(uniform.shape) == shape
    np.testing.assert_allclose(np.quantile(uniform, [0, 0.25, 0.5, 1]), [2, 3, 4, 6], atol=0.06)
    gaussian = draws(tmp_path, lambda: mb.random_normal(shape=shape, mean=1.0, stddev=2.0, seed=3))
    np.testing.assert_allclose(np.quantile(gaussian, [0.1587, 0.5, 0.8413]), [-1, 1, 3], atol=0.08)
    coins = draws(tmp_path, lambda: mb.random_bernoulli(shape=shape, prob=0.2))
    assert set(coins.flat) == {0, 1}
    assert coins.mean() == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize("mode", ["probs", "logits"])
def test_categories_are_drawn_by_their_shares(mode, tmp_path):
    shares = np.array([[[0.1, 0.6, 0.3], [0.5, 0.25, 0.25]]], np.float32)
    x = shares if mode == "probs" else np.log(shares) + 5
    drawn = draws(tmp_path, lambda: mb.random_categorical(x=x, mode=mode, size=10000))
    np.testing.assert_allclose((drawn[..., None] == np.arange(3)).mean(2), shares, atol=0.02)


def test_every_operation_is_tested_and_documented():
    written = "".join(Path(__file__).with_name(name).read_text() for name in ("test_programs.py", Path(__file__).name))
    tested = {case.operation for case in CASES} | set(re.findall(r"\bmb\.(\w+)\(", written))
    # The converter writes these two for `coreml_update_state` and for a ClassifierConfig.
    assert support_table.supported() - tested == {"write_state", "classify"}
    assert len(support_table.REGISTRY.keys() - support_table.supported()) <= 0.05 * len(support_table.REGISTRY)
    assert support_table.PAGE.read_text().endswith(support_table.section())
