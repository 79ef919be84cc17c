"""Whatever recurses has a limit, at which it still fits a stack of 128 KB."""

import os
import subprocess
import sys

import pytest

from tests.support.small_models import model_of

pytestmark = pytest.mark.no_sanitizer("Its stack frames are larger.")

SCRIPT = """
import sys, threading, graphmill, numpy
def work():
    try:
        context = graphmill.compile(sys.stdin.buffer.read()).context(1)
        print(context.run({"x": numpy.ones(1, "f"), "n": numpy.array(1)})["y"].tolist())
    except graphmill.Error as error:
        print(error)
threading.stack_size(128 << 10)
threading.Thread(target=work).start()
"""
SIGNATURE = "f (float[a] x, int64 n) => (float[b] y)"


def loops(count, innermost="Neg"):
    """Each runs `n` times."""
    call = f"{innermost}(v0)"
    for i in range(count):
        body = f"step (int64 i{i}, bool c{i}, float[a] v{i}) => (bool d{i}, float[a] w{i})"
        source = f"v{i + 1}" if i + 1 < count else "x"
        call = f"Loop(n, , {source}) <body = {body} {{ d{i} = Identity(c{i}) w{i} = {call} }}>"
    return f"{SIGNATURE} {{ y = {call} }}"


def loops_around_functions(count, functions):
    header = '<domain: "other", opset_import: ["": 17, "other": 1]>'
    calls = [f"f{i + 1} (x) => (y) {{ y = other.f{i}(x) }}" for i in range(functions - 1)]
    definitions = "".join(header + text for text in ["f0 (x) => (y) { y = Neg(x) }", *calls])
    return loops(count, f"other.f{functions - 1}") + definitions


def divisions(count):
    """Each takes a size of 1 to 1, and none can be merged with the last."""
    steps = " ".join(f"p{i} = Mul(s{i}, three) s{i + 1} = Div(p{i}, two)" for i in range(count))
    constants = "<int64 two = {2}, int64 three = {3}, float one = {1}>"
    return f"{SIGNATURE} {constants} {{ s0 = Shape(x) {steps} y = Expand(one, s{count}) }}"


CASES = {
    "16 loops": (loops(16), "[-1.0]"),
    "17 loops": (loops(17), "nested more than 16 deep"),
    "loops and functions at the limit": (loops_around_functions(16, 15), "[-1.0]"),
    "loops and functions past it": (loops_around_functions(16, 16), "nest too deeply"),
    "120 divisions": (divisions(120), "[1.0]"),
    # The compiler leaves what would be too deep to be computed in each call.
    "3,000 divisions": (divisions(3000), "[1.0]"),
}


@pytest.mark.parametrize("name", CASES)
def test_runs_or_is_refused(build, name):
    text, words = CASES[name]
    variables = os.environ | {"PYTHONPATH": str(build / "tools/python")}
    line = [sys.executable, "-c", SCRIPT]
    assert words in subprocess.check_output(line, input=model_of(text), env=variables).decode()
