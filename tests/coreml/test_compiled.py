"""Compiled folders, and the text of their programs."""

import os
import re
import shutil
import struct
import subprocess
import sys

import graphmill
import numpy as np
import pytest
from coremltools.proto import Model_pb2

from tests.coreml.building import LFS_POINTER, assert_near, run
from tests.support.arrays import normal

HEADER = 'program(1.3)\n[buildInfo = dict<string, string>({{"coremlc-version", "3500.32.1"}})]\n{\n'
SCALED = """    func main<ios18>(tensor<fp32, [?, 2]> x) ATTRIBUTES {
        tensor<fp32, [2]> k = const()[name = string("k"), val = tensor<fp32, [2]>([0x1.8p+0, -2.5e-1])];
        tensor<fp32, [?, 2]> y = mul(x = x, y = k)[name = string("y")];
    } -> (y);
"""
PLAIN = SCALED.replace("ATTRIBUTES", "")
SHAPES = "[FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>, tuple<string, %s>>((%s))]"
DEFAULT = '("DefaultShapes", {{"x", [3, 2]}}), '


@pytest.fixture
def folder(tmp_path):
    def write(functions):
        path = tmp_path / "model.mlmodelc"
        path.mkdir(exist_ok=True)
        (path / "model.mil").write_text(HEADER + functions + "}")
        return path

    return write


def test_the_folder_its_text_and_a_copy_saved_on_windows(folder):
    path, x = folder(PLAIN), normal(4, 2)
    (path / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    (path / "._model.mil").write_bytes(b"\0\5\26\7")
    for name in (path, f"{path}/", path / "model.mil"):
        assert_near(*run(graphmill.compile(name), x), x * [1.5, -0.25])
    (path / "model.mil").write_text("\ufeff// A note.\n" + HEADER + PLAIN + "}\n", newline="\r\n")
    assert_near(*run(graphmill.compile(path), x), x * [1.5, -0.25])


def test_a_locale_with_a_decimal_comma(folder, tmp_path, build):
    (tmp_path / "comma.txt").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    )
    (tmp_path / "ascii.txt").write_text(
        "CHARMAP\n" + "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128)) + "END CHARMAP\n"
    )
    line = ["localedef", "-c", "-i", "./comma.txt", "-f", "./ascii.txt", "./comma"]
    subprocess.run(line, cwd=tmp_path, capture_output=True, check=False)
    script = f"""if True:
        import locale, graphmill, numpy
        locale.setlocale(locale.LC_NUMERIC, "comma")
        assert locale.localeconv()["decimal_point"] == ","
        print(graphmill.compile("{folder(PLAIN)}").context().run({{"x": numpy.ones((1, 2), "f")}})["y"].tolist())"""
    environment = os.environ | {"LOCPATH": str(tmp_path), "PYTHONPATH": str(build / "tools/python")}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "[[1.5, -0.25]]\n"


@pytest.mark.parametrize(
    ("kind", "written", "expected"),
    [
        ("fp32", "[[inf, -inf], [nan, -0x0p+0]]", [np.inf, -np.inf, np.nan, 0]),
        ("fp16", "[[0x1.ffcp+15, 0x1p-24], [1, 0.1]]", [65504, 2**-24, 1, np.float16(0.1)]),
        ("int32", "[-2147483648, 2147483647, 0, 7]", [-(2**31), 2**31 - 1, 0, 7]),
        ("uint8", "[[0, 255], [1, 2]]", [0, 255, 1, 2]),
        ("bool", "[[true, false], [false, true]]", [True, False, False, True]),
    ],
)
def test_literals(folder, kind, written, expected):
    square = f"tensor<{kind}, [2, 2]>"
    path = folder(f"func main<ios17>() {{ {square} y = identity(x = {square}({written})); }} -> (y);")
    np.testing.assert_array_equal(run(graphmill.compile(path))[0].ravel(), expected)


def test_blocks_several_results_state_and_narrow_weights(folder):
    path = folder("""
    func count<ios18>(state<tensor<fp16, [2]>> total, tensor<fp16, [2]> x) {
        tensor<fp16, [2]> old = read_state(input = total)[name = string("old")];
        tensor<fp16, [2]> y = add(x = old, y = x)[name = string("y")];
        write_state(data = y, input = total)[name = string("write")];
    } -> (y);
    func main<ios18>(tensor<fp32, [4]> x) {
        tensor<fp32, [4]> k = constexpr_lut_to_dense(
            indices = tensor<uint2, [4]>([3, 0, 1, 3]), lut = tensor<fp32, [1, 4, 1]>([[[1], [2], [3], [4]]]))[];
        int32 zero = const()[val = int32(0)];
        int32 steps, tensor<fp32, [4]> power = while_loop(loop_vars = (zero, x))[name = string("a \\"loop\\"")]
            (int32 i, tensor<fp32, [4]> z) {
                bool more = less(x = i, y = int32(3));
            } -> (more)
            (int32 j, tensor<fp32, [4]> w) {
                int32 next = add(x = j, y = int32(1));
                tensor<fp32, [4]> product = mul(x = w, y = k);
            } -> (next, product);
        tensor<fp32, [2]> low, tensor<fp32, [2]> high = split(axis = zero, num_splits = int32(2), x = power);
        tensor<fp32, [4]> y = concat(axis = zero, interleave = bool(false), values = (high, low));
    } -> (y);
    """)
    graph, x = graphmill.compile(path), normal(4)
    assert_near(graph.context(function="main").run({"x": x})["y"], np.roll(x * [64, 1, 8, 64], 2))
    stream, ones = graph.stream(function="count"), np.ones(2, np.float16)
    assert [stream.push({"x": ones})["y"][0] for _ in range(3)] == [1, 2, 3]


def test_flexible_shapes(folder):
    ranges = SHAPES % (
        "dict<string, list<tensor<int32, [2]>, ?>>",
        DEFAULT + '("RangeDims", {{"x", [[2, -1], [2, 2]]}})',
    )
    graph = graphmill.compile(folder(SCALED.replace("ATTRIBUTES", ranges)))
    assert graph.declarations().default_shapes == {"x": (3, 2)}
    with pytest.raises(graphmill.Error, match=r"must have shape \[2\.\., 2\]"):
        run(graph, normal(1, 2))
    choices = '("EnumeratedShapes", {{"1f", {{"x", [3, 2]}}}, {"2e", {{"x", [7, 2]}}}})'
    choices = SHAPES % ("dict<string, dict<string, tensor<int32, [?]>>>", DEFAULT + choices)
    graph = graphmill.compile(folder(SCALED.replace("ATTRIBUTES", choices)))
    assert graph.declarations().enumerated_shapes == {"x": [(3, 2), (7, 2)]}


def test_the_image_and_the_labels_of_a_compiled_classifier(folder):
    def counted(data):
        return struct.pack("<Q", len(data)) + data

    path = folder("""func main<ios16>(tensor<fp32, [1, 3, 1, 1]> x) {
        tensor<fp32, [1, 3]> scores = reshape(shape = tensor<int32, [2]>([1, 3]), x = x); } -> (scores);""")
    description = Model_pb2.ModelDescription(
        input=[{"name": "x", "type": {"imageType": {"width": 1, "height": 1, "colorSpace": "BGR"}}}],
        output=[{"name": "label"}, {"name": "chances"}],
        predictedFeatureName="label",
        predictedProbabilitiesName="chances",
    )
    archive = struct.pack("<II20x", 502, 5) + counted(b"generic") + struct.pack("<I28x", 7)
    archive += counted(description.SerializeToString()) + struct.pack("<QQQ", 403, 100, 3)
    archive += b"".join(map(counted, [b"blue", b"green", b"red", b"scores", b""]))
    (path / "coremldata.bin").write_bytes(archive)
    graph = graphmill.compile(path)
    assert graph.declarations()[2:] == ({"x": "BGR"}, ["blue", "green", "red"])
    assert [y.tolist() for y in run(graph, np.array([1, 2, 7], "f").reshape(1, 3, 1, 1))] == [[2], [[1, 2, 7]]]

    (path / "coremldata.bin").write_bytes(archive[:-20])
    with pytest.raises(graphmill.InvalidFileError, match=r"coremldata\.bin': it ends early.* move it out"):
        graphmill.compile(path)
    (path / "coremldata.bin").unlink()
    graph = graphmill.compile(path)
    assert (graph.declarations()[2:], [output.name for output in graph.outputs]) == (({}, []), ["scores"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0x1.8p+0", "1,5", "line 5, column 83: the value's shape does not fit the 3 items here"),
        ("0x1.8p+0", "0x1.8q", "line 5, column 84: expected a number, but found '0x1.8q'"),
        ("y = k)", "y = k", "line 6, column 50: expected ',' or ')', but found '['"),
        ("y = k)", "x = k)", "line 6, column 45: 'x' is given twice"),
        ("[?, 2]> y", "[?, -2]> y", "line 6, column 26: expected an integer from 0 to"),
        ("fp32, [2]> k", "fp33, [2]> k", "line 5, column 16: expected a type, but found 'fp33'"),
        ('"y")', '"y)', "line 6, column 66: this string is never closed"),
        ('string("y")', "int8(128)", "line 6, column 64: expected an integer from -128 to 127, but found '128'"),
        ('string("y")', 'fp16(BLOBFILE(path = string("a")))', "a blob needs a path and an offset"),
        ("-> (y);", "-> (y); func", "line 8, column 1: expected the function's name, but found '}'"),
        ("0x1.8p+0", "[" * 100000, "the text is nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_malformed_text_is_located(folder, old, new, message):
    with pytest.raises(graphmill.Error, match=r"model\.mil', .*" + re.escape(message)):
        graphmill.compile(folder(PLAIN.replace(old, new)))


@pytest.mark.parametrize("name", ["model.mil", "coremldata.bin"])
def test_files_that_git_has_not_fetched(folder, name):
    path = folder(PLAIN)
    (path / name).write_text(LFS_POINTER)
    with pytest.raises(graphmill.InvalidFileError, match=f"{name}'.* is a Git LFS pointer"):
        graphmill.compile(path)


def test_text_that_stops_anywhere(folder):
    path = folder(PLAIN) / "model.mil"
    whole = path.read_text()
    for size in range(len(whole)):
        path.write_text(whole[:size])
        with pytest.raises(graphmill.Error, match=r"line \d+, column \d+: "):
            graphmill.compile(path)


def test_an_older_folder_is_refused_with_advice(tmp_path):
    (tmp_path / "old.mlmodelc").mkdir()
    (tmp_path / "old.mlmodelc/model.espresso.net").write_text("{}")
    with pytest.raises(graphmill.UnsupportedError, match=r"has no model\.mil.* Pass the \.mlmodel or \.mlpackage"):
        graphmill.compile(f"{tmp_path}/old.mlmodelc/")
    with pytest.raises(graphmill.Error, match="is not a Core ML model"):
        graphmill.compile(tmp_path)


def test_a_compiled_folder_without_its_weights(models, tmp_path):
    shutil.copyfile(models / "beattrack/beatit.mlmodelc/model.mil", tmp_path / "model.mil")
    with pytest.raises(graphmill.Error, match=r"weights/weight\.bin"):
        graphmill.compile(tmp_path)
