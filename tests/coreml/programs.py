"""Writes ML Programs with coremltools, and compares their results with a reference's."""

from functools import partial

import coremltools as ct
import graphmill
import numpy as np
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.backend.mil.load import MILProtoExporter
from coremltools.converters.mil.mil import Function, Program, get_new_symbol, types
from coremltools.proto import Model_pb2

from tests.support import arrays

IOS15, IOS16, IOS17, IOS18 = ct.target.iOS15, ct.target.iOS16, ct.target.iOS17, ct.target.iOS18


# ML Programs have no 64-bit integers.
integers = partial(arrays.integers, dtype=np.int32)


def listed(values):
    return list(values) if isinstance(values, list | tuple) else [values]


def placeholder(example, open_axes=()):
    shape = [get_new_symbol() if axis in open_axes else size for axis, size in enumerate(example.shape)]
    return mb.placeholder(shape, types.numpy_type_to_builtin_type(example.dtype), allow_rank0_input=True)


def program(define, inputs, target=IOS17):
    """`define` takes the inputs, which are given as examples or placeholders. Its outputs are y0, y1 and so on."""
    inputs = {name: placeholder(x) if isinstance(x, np.ndarray) else x for name, x in inputs.items()}
    with Function(inputs, opset_version=target) as function:
        outputs = listed(define(**function.inputs))
        for index, output in enumerate(outputs):
            output.name = f"y{index}"
        function.set_outputs(outputs)
    whole = Program()
    whole.add_function("main", function)
    return whole


def specification(whole, folder, target=IOS17):
    """The program as it is written, which no pass of the converter has touched. Its weights go into `folder`."""
    (folder / "weights").mkdir(exist_ok=True)
    whole._add_essential_scope_source([])
    code = MILProtoExporter(whole, str(folder / "weights"), target).export()
    return Model_pb2.Model(specificationVersion=target, mlProgram=code)


def compile_specification(model, folder, **options):
    (folder / "model.mlmodel").write_bytes(model.SerializeToString())
    return graphmill.compile(folder / "model.mlmodel", **options)


def compile_program(folder, define, inputs, target=IOS17, /, **options):
    return compile_specification(specification(program(define, inputs, target), folder, target), folder, **options)


def save_package(whole, path, target=IOS17, **options):
    """Converts the program as users do."""
    ct.convert(whole, minimum_deployment_target=target, skip_model_load=True, **options).save(str(path))
    return path


def assert_same(results, expected, tolerance=2e-5):
    """Floats may differ by `tolerance` of the largest."""
    for result, wanted in zip(results.values(), map(np.asarray, listed(expected)), strict=True):
        assert result.shape == wanted.shape
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0) if result.dtype.kind == "f" else 0
        np.testing.assert_allclose(result.astype(float), wanted.astype(float), rtol=0, atol=tolerance * largest)
