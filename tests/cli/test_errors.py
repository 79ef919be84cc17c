"""Each mistake gets a message that names its cause and what was expected, and its own exit code."""

import re

import numpy as np
import pytest

USAGE, BAD_FILE, UNSUPPORTED, BAD_INPUT = 2, 3, 4, 5
X = np.zeros((4, 3), np.float32)


@pytest.fixture
def graph(command, affine, tmp_path):
    command("compile", affine, "-o", "graph.gmill", "--pin", "shift=0")
    np.save(tmp_path / "x.npy", X)
    return tmp_path / "graph.gmill"


def assert_says(result, *patterns):
    for pattern in patterns:
        assert re.search(pattern, result.stderr), result.stderr


@pytest.mark.parametrize(
    ("reader", "kind", "other"),
    [
        (["compile", "bad", "-o", "out.gmill"], "ONNX", "graph.gmill"),
        (["inspect", "bad.gmill"], "graph", "model.onnx"),
        (["run", "graph.gmill", "-i", "x=bad"], r"\.npy", "model.onnx"),
    ],
    ids=["model", "graph", "array"],
)
def test_bad_files(command, graph, tmp_path, reader, kind, other):
    good = (tmp_path / {"compile": "model.onnx", "inspect": "graph.gmill", "run": "x.npy"}[reader[0]]).read_bytes()
    bad = tmp_path / ("bad.gmill" if kind == "graph" else "bad")
    assert_says(command(*reader, code=BAD_FILE), "bad", "No such file")
    for contents, patterns in [
        (b"", ["empty"]),
        (good[: len(good) // 2], ["truncated|cut short"]),
        (good[:-1], ["truncated|cut short"]),
        (b"<!DOCTYPE html><title>Not found</title>\n" * 9, [kind]),
        ((tmp_path / other).read_bytes(), [kind]),
    ]:
        bad.write_bytes(contents)
        assert_says(command(*reader, code=BAD_FILE), "bad", *patterns)
    bad.unlink()
    bad.mkdir()
    assert_says(command(*reader, code=BAD_FILE), "bad", "directory|folder")
    assert not (tmp_path / "out.gmill").exists()


def test_a_damaged_graph(command, graph):
    graph.write_bytes(graph.read_bytes().replace(np.float32(5).tobytes(), np.float32(7).tobytes()))
    assert_says(command("run", graph, "-i", "x.npy", code=BAD_FILE), "checksum")


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("z", X, "there is no input named 'z'; the graph takes 'x'"),
        ("x", X.astype(np.int64), "input 'x' has type int64, but must be float32 [?, 3]"),
        ("x", X.T, "input 'x' has shape [3, 4], but must be float32 [?, 3]"),
        ("x", X[None], "input 'x' has shape [1, 4, 3], but must be float32 [?, 3]"),
    ],
)
def test_wrong_inputs(command, graph, tmp_path, name, array, message):
    np.save(tmp_path / "given.npy", array)
    assert command("run", graph, "-i", f"{name}=given.npy", code=BAD_INPUT).stderr == f"graphmill: {message}\n"


def test_a_missing_input(command, graph):
    assert_says(command("run", graph, code=BAD_INPUT), r"'x' is missing, but must be float32 \[\?, 3\]")


@pytest.mark.parametrize(
    ("options", "code", "patterns"),
    [
        (["--shape", "z=1x3"], BAD_INPUT, ["'z'", r"\bx\b"]),
        (["--shape", "x=1x4"], BAD_INPUT, ["'x'", "3"]),
        (["--shape", "x=3"], BAD_INPUT, ["'x'"]),
        (["--pin", "z=1"], BAD_INPUT, ["'z'", "shift"]),
        (["--output", "z"], BAD_INPUT, ["'z'"]),
        (["--shape", "x=1,3"], USAGE, ["'1,3' is not a shape", "1x3x224x224"]),
        (["--pin", "shift"], USAGE, ["NAME="]),
    ],
)
def test_a_failed_compile_leaves_the_earlier_graph(command, affine, graph, tmp_path, options, code, patterns):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert_says(command("compile", affine, "-o", graph, *options, code=code), *patterns)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_graph_that_could_not_be_opened_replaces_nothing(command, write_model, graph, tmp_path):
    model = write_model("g (float[2, 1, 1, 1, 1, 1, 1, 1, 2] x) => (float[] y) { y = Neg(x) }")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert_says(command("compile", model, "-o", graph, code=UNSUPPORTED), "9 axes", "most is 8")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_one_message_lists_every_unsupported_operator(command, write_model, graph):
    model = write_model("g (float[2] x) => (float[2] y) { [first] a = other.Warp(x)  [second] y = other.Weft(a) }")
    before = graph.read_bytes()
    assert_says(command("compile", model, "-o", graph, code=UNSUPPORTED), "Warp", "first", "Weft", "second")
    assert graph.read_bytes() == before


def test_a_graph_cannot_replace_its_model(command, affine):
    before = affine.read_bytes()
    assert_says(command("compile", affine, "-o", "model.onnx", code=BAD_INPUT), "would replace its model")
    assert affine.read_bytes() == before


def test_an_output_path_that_cannot_be_written(command, affine):
    assert_says(command("compile", affine, "-o", "absent/graph.gmill", code=BAD_FILE), "absent/graph.gmill", "No such")


def test_no_subcommand_prints_the_help(command):
    assert_says(command(code=USAGE), "compile", "run", "inspect", "bench")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("compile model.onnx -o x.h", ".c, .cc or .cpp"),
        ("combine model.onnx -o x.o", ".gmill"),
        ("run model.onnx --random -o y.npy", "a folder"),
        ("inspect model.onnx --dot g.SVG", "dot -Tsvg"),
        ("stream model.onnx in.wav -o out.flac", "a .wav file"),
        ("bench model.onnx --trace t.html", "a .json file"),
    ],
)
def test_an_output_cannot_be_named_for_another_format(command, affine, tmp_path, line, advice):
    assert_says(command(*line.split(), code=USAGE), "another format", advice)
    assert list(tmp_path.iterdir()) == [affine]


def test_the_help_lists_choices(command):
    assert "--precision f32|half" in command("compile", "--help").stdout
