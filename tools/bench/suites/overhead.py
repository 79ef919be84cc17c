"""What the C API costs beside the arithmetic, timed by overhead.cpp, and what Python adds to that."""

import ctypes
import tempfile
import timeit
from argparse import Namespace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import graphmill
import numpy as np

from tools.bench.method import timer
from tools.bench.method.contender import Job, Scratch, aligned
from tools.bench.method.tables import Table, time_text
from tools.bench.runtimes import ours
from tools.bench.suites.figures import Figures, Titled
from tools.dev.build import BUILD
from tools.zoo import signals
from tools.zoo.authoring import parse
from tools.zoo.cases import Case
from tools.zoo.catalogue import ZOO

FILES = ["minilm.onnx"]
_CHAIN = 101


def _seconds(function: str, model: Path | bytes, **options: Any) -> float:
    measure = getattr(ctypes.CDLL(str(BUILD / "tools/bench/liboverhead.so")), function)
    measure.restype = ctypes.c_double
    with tempfile.TemporaryDirectory() as folder:
        graphmill.compile(model, Path(folder) / "graph.gmill", **options)
        seconds = float(measure(bytes(Path(folder) / "graph.gmill")))
    assert seconds > 0, f"{function} failed"
    return seconds


def _chain_seconds(operator: str, operands: str, length: int) -> float:
    """A call of so many steps, each on 8 floats. The optimiser is off, or it would make them one."""
    nodes = " ".join(f"x{i + 1} = {operator}(x{i}{operands})" for i in range(length))
    text = f"f (float[1, 8] x0) => (float[1, 8] x{length}) {{ {nodes} }}"
    model = parse(text, matrix=np.eye(8, dtype=np.float32), row=np.arange(8, dtype=np.float32)).SerializeToString()
    assert len(graphmill.compile(model, optimize="none").context().steps()) == length
    return _seconds("call_seconds", model, optimize="none")


def _python_seconds(size: int, kept: int) -> float:
    """What Python adds to a call that takes `size` floats, and gives the first few negated."""
    text = f"f (float[{size}] x) => (float[{kept}] y) {{ part = Slice(x, start, end) y = Neg(part) }}"
    model = parse(text, start=[0], end=[kept]).SerializeToString()
    x = aligned(np.random.default_rng(0).random(size, np.float32))
    with Scratch() as scratch:
        file = scratch.folder / "graph.gmill"
        in_python = partial(graphmill.compile(model, file).context(1).run, {"x": x})
        in_c = ours.call(file, Job(file, {"x": x}, {"y": x[:kept]}, 1, scratch))
        assert all(np.array_equal(run()["y"], -x[:kept]) for run in (in_python, in_c.run))
        calls = 100
        many = timer.one_after_another([in_c] * calls)
        rounds = (timeit.timeit(in_python, number=calls) - timer.median_seconds(many, 0, False) for _ in range(101))
        return median(rounds) / calls


def run(suite: str, _: list[Case], __: Namespace) -> Titled:
    seconds = {}
    for operator, operands in ("Add", ", row"), ("MatMul", ", matrix"):
        one, many = (_chain_seconds(operator, operands, length) for length in (1, _CHAIN))
        seconds[f"a call of one {operator}"] = one
        seconds[f"each further {operator}"] = (many - one) / (_CHAIN - 1)
    seconds["changing the length of minilm"] = _seconds("reshape_seconds", ZOO / "minilm.onnx")
    silero = signals.real_file("silero-vad/silero_vad.onnx")
    seconds["making a context for silero-vad"] = _seconds("context_seconds", silero)
    # A copy of the large input would show in the second, and one of the large output in the third.
    for name, size, kept in ("8 floats", 8, 8), ("4 MB in", 1 << 20, 8), ("256 KB out", 1 << 16, 1 << 16):
        seconds[f"Python adds, with {name}"] = _python_seconds(size, kept)
    figures = Figures(Table(suite, "time", name_width=33), [seconds])
    for name, each in seconds.items():
        figures.table.add(name, time_text(each))
    return {suite: figures}
