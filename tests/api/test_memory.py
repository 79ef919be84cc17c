"""How much memory contexts take."""

import ctypes
import re
import subprocess
from pathlib import Path

import graphmill
import numpy as np
import pytest

from tests.support import c_api as api
from tests.support.arrays import normal
from tests.support.small_models import LAYERS, model_of
from tools.common.binding import pointers, shapes_of


@pytest.mark.parametrize("is_fixed", [True, False], ids=["fixed", "dynamic"])
def test_the_workspace_is_within_a_tenth_of_the_tensors_alive_at_once(build, tmp_path, real_case, is_fixed):
    inputs = real_case.feed()[0] | real_case.first_states()
    shapes = {name: array.shape for name, array in inputs.items()}
    graph = graphmill.compile(
        real_case.path, tmp_path / "graph", shapes=shapes if is_fixed else {}, pins=real_case.pins
    )
    context = graph.context(threads=1)
    context.run(inputs)
    sizes = [str(size) for argument in graph.inputs for size in shapes[argument.name]]
    alive = int(subprocess.check_output([build / "tests/api/live_bytes", tmp_path / "graph", *sizes]))
    assert alive <= context.workspace_size <= 1.1 * alive


class Heap(ctypes.Structure):
    _fields_ = (("fields", ctypes.c_size_t * 10),)


def heap_bytes():
    """What glibc has handed out: its mapped blocks, and the others."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Heap
    fields = mallinfo().fields
    return fields[4] + fields[7]


@pytest.mark.no_sanitizer("It measures memory.")
def test_memory_stays_flat_over_ten_thousand_shapes():
    data = model_of(
        """f (float[1, 4, h, w] x) => (float[n] y) <float zero = {0}, int64[1] flat = {-1}> {
            wide = Conv<pads = [1, 1, 1, 1]>(x, kernel)  soft = Softmax(wide)  centred = Sub(soft, wide)
            line = Reshape(centred, flat)  mask = Greater(line, zero)  kept = Compress(line, mask)  y = Neg(kept)
        }""",
        kernel=normal(8, 4, 3, 3),
    )
    context, pixels = api.new_context(api.compiled(data)), normal(4 * 100 * 100)
    shapes = np.random.default_rng(0).permutation([(h, w) for h in range(1, 101) for w in range(1, 101)]).tolist()
    arguments = pointers(None, pixels)

    def run(height, width):
        api.set_shapes(context, (), (1, 4, height, width))
        api.execute(context, arguments)

    run(100, 100)
    before = heap_bytes()
    for height, width in shapes:
        run(height, width)
    assert heap_bytes() - before < 16 << 10


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


@pytest.mark.no_sanitizer("It measures memory.")
def test_an_embedding_is_checked_in_full_but_does_not_stay_resident(tmp_path):
    table, rows, path = normal(8192, 1024), np.array([0, 4000, 8191]), tmp_path / "graph"
    graphmill.compile(model_of("f (int64[3] i) => (float[3, 1024] y) { y = Gather(table, i) }", table=table), path)
    before = resident_bytes()
    graph = graphmill.load(path)
    assert resident_bytes() - before < table.nbytes / 4
    assert np.array_equal(graph.context().run({"i": rows})["y"], table[rows])

    file = np.memmap(path)
    for position in (2 << 20) - 1, 2 << 20, len(file) // 2, -1:
        file[position] ^= 1
        with pytest.raises(graphmill.Error, match="the checksum of its weights is wrong"):
            graphmill.load(path)
        file[position] ^= 1


@pytest.mark.no_sanitizer("It measures memory.")
def test_a_hundred_contexts_share_one_copy_of_the_weights(tmp_path):
    kernel, matrix, x = normal(128, 128, 3, 3), normal(2048, 1024), normal(1, 128, 16, 16)
    text = """f (float[1, 128, 16, 16] x) => (float[1, 1024] y) {
        wide = Conv<pads = [1, 1, 1, 1]>(x, kernel)  small = MaxPool<kernel_shape = [4, 4], strides = [4, 4]>(wide)
        flat = Flatten(small)  y = MatMul(flat, matrix)
    }"""
    graph = graphmill.compile(model_of(text, kernel=kernel, matrix=matrix), tmp_path / "graph", single_thread=True)
    first = graph.context()
    expected = first.run({"x": x})["y"]
    before = resident_bytes(), heap_bytes()
    contexts = [graph.context() for _ in range(100)]
    assert all(np.array_equal(context.run({"x": x})["y"], expected) for context in contexts)
    # Each has a workspace, and scratch for a tile. A transformed copy of the kernel would be at least four times it.
    allowance = first.workspace_size + 3 * kernel.nbytes
    assert max(resident_bytes() - before[0], heap_bytes() - before[1]) / 100 < allowance


@pytest.mark.no_sanitizer("It measures memory.")
def test_locked_pages_are_unlocked_with_their_graph_and_context():
    def locked_bytes():
        return int(re.search(r"VmLck:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024

    def prepared(data, *bounds):
        context = api.new_context(api.compiled(data, api.single_thread()))
        api.c.context_prepare(context, None, 2, shapes_of((), bounds), api.LOCK_PAGES)
        return context

    prepared(LAYERS, 1, 24)  # The code stays locked.
    before, matrix = locked_bytes(), normal(256, 256)
    data = model_of("f (float[n, 256] x) => (float[n, 256] y) { h = MatMul(x, w)  y = MatMul(h, w) }", w=matrix)
    context = prepared(data, 256, 256)
    assert locked_bytes() - before > 2.9 * matrix.nbytes
    context.destroy()
    assert locked_bytes() - before < 0.2 * matrix.nbytes


@pytest.mark.parametrize(
    ("kind", "node", "expected"),
    [
        ("int8", "Abs(x)", np.abs),
        ("int8", "ReduceMax(x)", lambda x: x.max(keepdims=True)),
        ("int8", "Transpose(x)", np.transpose),
        ("float", "DequantizeLinear(x, half)", lambda x: x / np.float32(2)),
        ("int32", "MatMulInteger(x, w)", lambda x: x.astype(np.int32) @ np.full((9, 9), 3, np.int32)),
    ],
)
def test_nine_bytes_at_the_edge_of_a_page(kind, node, expected):
    weights = {"w": np.full((9, 9), 3, np.int8), "half": np.array(0.5, np.float32)}
    context = api.new_context(api.compiled(model_of(f"f (int8[1, 9] x) => ({kind}[] y) {{ y = {node} }}", **weights)))
    x = api.fenced(np.arange(-4, 5, dtype=np.int8)[None])
    y = api.fenced(np.zeros_like(expected(x)))
    api.execute(context, pointers(y, x))
    np.testing.assert_array_equal(y, expected(x))
