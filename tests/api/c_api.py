"""The C API, called as a C host would call it. `c.name(...)` is gmill_name, and raises Failed unless that succeeds."""

import ctypes
import mmap
import weakref
from ctypes import CFUNCTYPE, POINTER, byref, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

import graphmill
import numpy as np
import onnx
import pytest

INVALID_ARGUMENT, INVALID_SHAPE, INVALID_DATA, INVALID_FILE, UNSUPPORTED, IO_ERROR, OUT_OF_MEMORY = range(1, 8)
INFO, UNSUPPORTED_MESSAGE, WARNING, ERROR = 1, 2, 4, 8
FLOAT16, FLOAT32, BFLOAT16, INT64, BOOL = 0x10010, 0x10020, 0x18010, 0x20040, 0x100008
EXACT, BOUNDED, UNBOUNDED = range(3)
POINTERS, TENSORS = 0, 2
LOCK_PAGES, CALLER_WORKSPACE = 1, 2
DYNAMIC = -1
TYPES = {"float32": FLOAT32, "float16": FLOAT16, "int64": INT64, "bool": BOOL}

MessageFunction = CFUNCTYPE(None, c_int, c_char_p, c_char_p, c_void_p)
ReallocFunction = CFUNCTYPE(c_int, c_void_p, c_size_t, POINTER(c_void_p), c_size_t, c_size_t)
FreeAllFunction = CFUNCTYPE(None, c_void_p, c_size_t)
ExecutorFunction = CFUNCTYPE(None, c_void_p, c_size_t, CFUNCTYPE(None, c_void_p, c_size_t), c_void_p)
CompletionFunction = CFUNCTYPE(None, c_void_p, c_int, c_char_p)


class Tensor(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        ("rank", c_size_t),
        ("shape", c_int64 * 8),
        ("strides", c_int64 * 8),
        ("data", c_void_p),
        ("size", c_size_t),
        ("name", c_char_p),
    )

    @property
    def sizes(self):
        return tuple(self.shape[: self.rank])


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_size_t), ("sizes", POINTER(c_int64)))


class Argument(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))


class Step(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        *((name, c_char_p) for name in ("operation", "kernel", "result", "sources")),
        *((name, c_uint64) for name in ("flops", "weight_bytes", "activation_bytes", "nanoseconds")),
    )


class Failed(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def _convert(value):
    if isinstance(value, int):
        return c_int64(value)
    if isinstance(value, str | Path):
        return str(value).encode()
    return byref(value) if isinstance(value, ctypes.Structure) else value


class Library:
    def __init__(self, path):
        self.raw = ctypes.CDLL(str(path))
        self.raw.gmill_last_error.restype = c_char_p

    def __getattr__(self, name):
        function = getattr(self.raw, f"gmill_{name}")

        def call(*arguments):
            status = function(*map(_convert, arguments))
            if status != 0 and not name.endswith("destroy"):
                raise Failed(status, self.raw.gmill_last_error().decode())

        return call


c = Library(Path(graphmill.__file__).parents[3] / "compiler/libgraphmill-compile.so")


def fails(status, words):
    return pytest.raises(Failed, match=words, check=lambda error: error.status == status)


def result(kind, function, *arguments):
    """What a call gives through its last parameter."""
    value = kind()
    function(*arguments, byref(value))
    return getattr(value, "value", value)


def handle(destroy, function, *arguments):
    made = c_void_p(result(c_void_p, function, *arguments))
    made.destroy = weakref.finalize(made, destroy, c_void_p(made.value))
    return made


def new_graph(function, *arguments):
    return handle(c.graph_destroy, function, *arguments)


def new_context(graph):
    return handle(c.context_destroy, c.context_make, graph)


def new_options():
    return handle(c.compile_options_destroy, c.compile_options_make)


def single_thread():
    options = new_options()
    c.compile_options_set_target_single_thread(options, True)
    return options


def model(text, **weights):
    parsed = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17, "other": 1]>' + text)
    parsed.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in weights.items())
    for node in parsed.graph.node:
        node.name = f"make_{node.output[0]}"
    return parsed.SerializeToString()


def compiled(data, options=None):
    return new_graph(c.compile_from_memory, data, len(data), None, options)


def file_of(graph):
    data, size = c_void_p(), c_size_t()
    c.graph_get_data(graph, byref(data), byref(size))
    return ctypes.string_at(data, size.value)


def names(function, *arguments):
    found = (c_char_p * 64)()
    function(*arguments, len(found), found)
    return [name.decode() for name in found if name]


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def fenced(array):
    """A copy whose last byte is the last before a page that cannot be touched."""
    length = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, length + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(c_void_p(pages.ctypes.data + length), c_size_t(mmap.PAGESIZE), 0) == 0
    copy = pages[length - array.nbytes : length].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def room(size):
    """Bytes that are aligned to 64 if their count is a multiple of that."""
    return fenced(np.full(size, 0xFF, np.uint8))


def shapes_of(*sizes):
    return (Shape * len(sizes))(*(Shape(len(each), (c_int64 * len(each))(*each)) for each in sizes))


def pointers(*arrays):
    """None leaves an output to the context."""
    arguments = (Argument * len(arrays))(
        *(Argument() if a is None else Argument(a.ctypes.data, a.nbytes) for a in arrays)
    )
    arguments.arrays = arrays
    return arguments


def tensor_of(array, name=None):
    reach = sum((size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True))
    strides = tuple(stride // array.itemsize for stride in array.strides)
    size = reach + array.itemsize if array.size else 0
    tensor = Tensor(TYPES[array.dtype.name], array.ndim, array.shape, strides, array.ctypes.data, size, name)
    tensor.array = array
    return tensor


def tensors(*described):
    arguments = (Argument * len(described))(*(Argument(ctypes.addressof(tensor)) for tensor in described))
    arguments.tensors = described
    return arguments


def read(data, tensor):
    """A copy of row-major elements."""
    dtype = next(np.dtype(name) for name, code in TYPES.items() if code == tensor.type)
    size = int(np.prod(tensor.sizes)) * dtype.itemsize
    return np.frombuffer(ctypes.string_at(data, size), dtype).reshape(tensor.sizes)


def execute(context, arguments, workspace=None, function=None):
    given = (0, None) if workspace is None else (workspace.nbytes, workspace.ctypes.data)
    c.context_execute(context, function, len(arguments), arguments, *given)


def set_shapes(context, *sizes, function=None):
    """Returns the certainty, and the shapes as they were left."""
    shapes = shapes_of(*sizes)
    certainty = result(c_int, c.context_set_dynamic_shapes, context, function, len(shapes), shapes)
    return certainty, [tuple(shape.sizes[: shape.rank]) for shape in shapes]


def run(context, *inputs, outputs=1, function=None):
    """Sets the shapes, and executes with outputs of the context's."""
    set_shapes(context, *[()] * outputs, *(array.shape for array in inputs), function=function)
    arguments = pointers(*[None] * outputs, *inputs)
    execute(context, arguments, function=function)
    found = [
        read(arguments[i].data, result(Tensor, c.context_get_tensor, context, function, i)) for i in range(outputs)
    ]
    return found[0] if outputs == 1 else found


def steps(context):
    found = [Step(ctypes.sizeof(Step)) for _ in range(result(c_size_t, c.context_get_step_count, context, None))]
    for index, step in enumerate(found):
        c.context_get_step(context, None, index, step)
        step.owner = context
    return found


def obstacle(context):
    """What stands in the way of the real-time guarantee."""
    holds, reason = c_bool(), c_char_p()
    c.context_get_real_time_guarantee(context, None, byref(holds), byref(reason))
    assert holds.value == (reason.value is None)
    return reason.value and reason.value.decode()


def listener():
    """A message callback, and the list that it fills."""
    heard = []
    return MessageFunction(lambda level, text, source, user: heard.append((level, text.decode(), source, user))), heard


def assert_close(actual, expected, tolerance=1e-5):
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


W1, W2, BIAS = random(24, 40) / 5, random(40, 8) / 6, random(8)
LAYERS = model(
    """layers (float[rows, 24] x) => (float[rows, 8] y) {
        product = MatMul(x, w1)
        hidden = Tanh(product)
        scores = MatMul(hidden, w2)
        y = Add(scores, bias)
    }""",
    w1=W1,
    w2=W2,
    bias=BIAS,
)
# How many elements are positive depends on the data, up to the length.
POSITIVES = model("""positives (float[n] x) => (float[m] y) <float zero = {0}> {
    mask = Greater(x, zero)
    kept = Compress(x, mask)
    y = Sqrt(kept)
}""")
# Nothing limits the length.
COUNTING = model("""counting (int64 n) => (int64[m] y) <int64 zero = {0}, int64 one = {1}> {
    y = Range(zero, n, one)
}""")


def layers(x, w1=W1, w2=W2, bias=BIAS):
    return np.tanh(x.astype(np.float64) @ w1) @ w2 + bias
