"""Makes Core ML models for the tests of networks and interfaces, with coremltools."""

import coremltools as ct
import graphmill
import numpy as np
from coremltools.converters.mil import Builder as mb
from coremltools.models import datatypes
from coremltools.models.neural_network import NeuralNetworkBuilder

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{0:064}\nsize 9\n"


def convert(function, specs, form="neuralnetwork", **options):
    """`function` builds with MIL's operations, and `specs` are the shapes of its inputs, or their TensorSpecs."""
    specs = [mb.TensorSpec(spec) if isinstance(spec, tuple) else spec for spec in specs]
    if form == "mlprogram":
        options.setdefault("compute_precision", ct.precision.FLOAT32)
    options.setdefault("pass_pipeline", ct.PassPipeline.EMPTY)
    program = mb.program(input_specs=specs, opset_version=options.get("minimum_deployment_target"))(function)
    return ct.convert(program, convert_to=form, skip_model_load=True, **options)


def saved(model, folder):
    path = folder / ("model.mlpackage" if model.get_spec().HasField("mlProgram") else "model.mlmodel")
    model.save(str(path))
    return path


def new_network(inputs, outputs=("y",), exact=True):
    """An empty network. `inputs` are shapes by name."""
    features = [(name, datatypes.Array(*shape)) for name, shape in inputs.items()]
    return NeuralNetworkBuilder(
        features, [(name, None) for name in outputs], disable_rank5_shape_mapping=exact, use_float_arraytype=True
    )


def compiled(spec, **options):
    return graphmill.compile(spec.SerializeToString(), **options)


def run(graph, *arrays):
    """Takes and gives arrays in the graph's order."""
    inputs = {argument.name: array for argument, array in zip(graph.inputs, arrays, strict=True)}
    return list(graph.context().run(inputs).values())


def assert_near(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=2e-5)
