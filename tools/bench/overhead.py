"""What the C API costs beside the arithmetic, timed by overhead.cpp."""

import ctypes
import tempfile
from pathlib import Path
from typing import Any

import graphmill
import numpy as np
import onnx

from tools.dev.build import BUILD
from tools.zoo import signals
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
    text = f'<ir_version: 8, opset_import: ["": 17]> f (float[1, 8] x0) => (float[1, 8] x{length}) {{ {nodes} }}'
    model = onnx.parser.parse_model(text)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(8, dtype=np.float32), "matrix"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(8, dtype=np.float32), "row"))
    assert len(graphmill.compile(model.SerializeToString(), optimize="none").context().steps()) == length
    return _seconds("call_seconds", model.SerializeToString(), optimize="none")


def measure() -> dict[str, float]:
    """Seconds, by what takes them."""
    seconds = {}
    for operator, operands in ("Add", ", row"), ("MatMul", ", matrix"):
        one, many = (_chain_seconds(operator, operands, length) for length in (1, _CHAIN))
        seconds[f"a call of one {operator}"] = one
        seconds[f"each further {operator}"] = (many - one) / (_CHAIN - 1)
    seconds["changing the length of minilm"] = _seconds("reshape_seconds", ZOO / "minilm.onnx")
    silero = signals.real_file("silero-vad/silero_vad.onnx")
    seconds["making a context for silero-vad"] = _seconds("context_seconds", silero)
    fixed = {"shapes": {"input": [1, 576], "state": [2, 1, 128]}, "pins": {"sr": 16000}}
    seconds["the same, with fixed shapes"] = _seconds("context_seconds", silero, **fixed)
    return seconds
