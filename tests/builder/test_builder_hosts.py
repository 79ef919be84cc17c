"""The graphs that the C and C++ programs here build. Each output's name says what it must hold."""

import re
import subprocess
from pathlib import Path

import graphmill
import numpy as np
import pytest

from tests.support.arrays import normal
from tests.support.headers import HEADERS, declared
from tools.dev.environment import ROOT

X = normal(3, 4, 5)


@pytest.fixture
def results_of(build, tmp_path):
    def run(program):
        subprocess.run([build / "tests/builder" / program, tmp_path / "graph"], check=True)
        results = graphmill.load(tmp_path / "graph").context().run({"x": X})
        assert len(results) > 30
        return results

    return run


def test_c_agrees_with_numpy(results_of):
    for expression, actual in results_of("from_c").items():
        expected = eval(expression, {**vars(np), "x": X})
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, err_msg=expression, strict=True)


def test_cpp_agrees_with_python(results_of):
    """test_operations.py holds the Python builder to NumPy and ONNX Runtime."""
    results = results_of("from_cpp")

    def define(builder):
        names = {"x": builder.input("x", X.shape), "Direction": graphmill.Direction}
        return {expression: eval(expression, names) for expression in results}

    for expression, expected in graphmill.make_context(define).run({"x": X}).items():
        np.testing.assert_allclose(results[expression], expected, 1e-5, 1e-5, err_msg=expression, strict=True)


def test_no_c_function_is_left_out():
    def named(*paths):
        return {name for path in paths for name in re.findall(r"gmill_(\w+)", path.read_text())}

    assert set(declared("builder.h")) - named(Path(__file__).with_name("from_c.c")) == set()
    wrapped = declared("graphmill.h", "compile.h", "builder.h", "backend.h", "stream.h")
    assert set(wrapped) - named(*HEADERS.glob("cpp/*.hpp")) == set()


MANUAL = (ROOT / "docs/builder.md").read_text()


def test_the_manuals_first_example(capsys):
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "[[6. 7.]]\n"
