"""The C API, called as a C host would call it. `c.name(...)` is gmill_name, and raises Failed unless that succeeds."""

import ctypes
import mmap
import weakref
from ctypes import CFUNCTYPE, POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p

import numpy as np
import pytest

from tests import BUILD
from tools.common.binding import BOOL, FLOAT16, FLOAT32, INT64, Argument, Failed, Library, Tensor, pointers, shapes_of

INVALID_ARGUMENT, INVALID_SHAPE, INVALID_DATA, INVALID_FILE, UNSUPPORTED, IO_ERROR, OUT_OF_MEMORY = range(1, 8)
INFO, WARNING, ERROR = 1, 4, 8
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


class Step(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        *((name, c_char_p) for name in ("operation", "kernel", "result", "sources")),
        *((name, c_uint64) for name in ("flops", "weight_bytes", "activation_bytes", "nanoseconds")),
    )


c = Library(BUILD / "compiler/libgraphmill-compile.so")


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


def workspace_size(context):
    return result(c_size_t, c.context_get_workspace_size, context, None)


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


class Pool:
    """Gives a new block for every request and spoils the last, as a host that reclaims memory may."""

    def __init__(self, failures=()):
        self.blocks, self.sizes, self.freed, self.failures = {}, [], [], failures
        self.callbacks = (
            ReallocFunction(self.reallocate),
            FreeAllFunction(lambda *user: self.freed.append(user)),
        )

    def reallocate(self, user, user_size, memory, alignment, size):
        self.sizes.append(size)
        if len(self.sizes) in self.failures:
            return 3
        if memory[0]:
            self.blocks.pop(memory[0])[:] = 0xFF
        block = room(-(-size // alignment) * alignment)
        self.blocks[block.ctypes.data], memory[0] = block, block.ctypes.data
        return 0
