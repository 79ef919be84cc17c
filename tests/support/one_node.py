"""ONNX models of a single node."""

import numpy as np
import onnx

from tools.zoo.authoring import assemble, port
from tools.zoo.reference import OnnxRuntime


def single(operator, inputs, outputs=1, opset=21, dynamic=(0,), **attributes):
    """The model, and what to feed it. The inputs at the positions `dynamic` have no fixed sizes.

    The others are constants, or are skipped if they are None.
    """
    domain, _, kind = operator.rpartition(".")
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    arrays = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    feeds = {names[i]: arrays.pop(names[i]) for i in dynamic}
    results = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    ports = [port(name, x, [1] if x.shape == (1,) else [None] * x.ndim) for name, x in feeds.items()]
    node = onnx.helper.make_node(kind, names, results, domain=domain, **attributes)
    return assemble([node], ports, filter(None, results), arrays, opset), feeds


def by_onnx(operator, *inputs, outputs=1, **attributes):
    """What ONNX Runtime gives."""
    model, _ = single(operator, inputs, outputs, opset=19, dynamic=(), **attributes)
    values = list(OnnxRuntime(model).run({}).values())
    return values if outputs > 1 else values[0]
