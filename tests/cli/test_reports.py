"""What the command gives to programs: JSON, traces, drawings and C source. And its help to people."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

ROOT = Path(__file__).parents[2]
SUBCOMMANDS = ["compile", "combine", "run", "stream", "inspect", "devices", "bench", "check"]


@pytest.fixture
def report(command):
    return lambda *words, code=0: json.loads(command(*words, "--json", code=code).stdout)


def test_every_subcommand_has_an_example_and_json(command):
    assert re.findall(r"^  ([a-z]+)  ", command("--help").stdout, re.MULTILINE) == SUBCOMMANDS
    for name in SUBCOMMANDS:
        assert re.search(rf"--json.*Examples:\n  graphmill {name}", command(name, "--help").stdout, re.DOTALL)


def test_writing_graphs(report, affine, tmp_path):
    for words in (["compile", affine], ["combine", f"a={affine}", f"b={affine}"]):
        assert report(*words, "-o", "g.gmill")["graph_bytes"] == (tmp_path / "g.gmill").stat().st_size
    assert [each["name"] for each in report("inspect", "g.gmill")["functions"]] == ["a", "b"]
    assert report("devices")["devices"][0]["name"] == "cpu"


def test_running_and_checking(report, affine, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([[1, 10, 100]]))
    given = [affine, "-i", "x=x.npy", "-i", "shift=0.5"]
    described = {"name": "y", "type": "float32", "shape": [1, 2]}
    assert report("run", *given) == {"random_inputs": [], "outputs": [{**described, "values": [531.5, 642.5]}]}
    assert report("run", *given, "-o", "out")["outputs"] == [{**described, "file": "out/y.npy"}]
    assert report("check", *given, "-e", "out")["agrees"]
    np.save(tmp_path / "y.npy", np.float32([[1063, 1285]]))
    (run,) = report("check", *given, "-e", "y.npy", code=6)["runs"]
    assert run["tensors"][0]["error"] == pytest.approx(0.5)
    assert run["divergence"]["operation"] == "Add"


def test_errors_are_json_too(build):
    for words, code in [(["run", os.fsdecode(b"absent\xff")], 3), (["run"], 2), (["run", "g", "--threads=-1"], 2)]:
        line = [build / "tools/cli/graphmill", *words, "--json"]
        result = subprocess.run(line, capture_output=True, check=False)
        assert json.loads(result.stdout)["exit_code"] == result.returncode == code


def test_a_stream_gives_its_frames(report, write_model, tmp_path):
    soundfile.write(tmp_path / "a.wav", samples := np.arange(300) / 512, 8000, "FLOAT")
    given = [write_model("g (float[1, n] x) => (float[1, n] y) { y = Neg(x) }"), "--stream", "x=1", "a.wav"]
    assert report("stream", *given)["output"] == {"name": "y", "rate": 8000, "channels": 1, "values": list(-samples)}
    assert "values" not in report("stream", *given, "-o", "b.wav")["output"]
    assert "standard output" in report("stream", *given, "-o", "-", code=2)["error"]


@pytest.mark.parametrize(
    ("options", "holds"),
    [
        ([], False),
        (["--single-thread"], None),
        (["--single-thread", "--shape", "x=1..10x3"], True),
        (["--single-thread", "--stream", "x=0"], True),
    ],
)
def test_inspect_tells_whether_the_real_time_guarantee_holds(report, affine, options, holds):
    (function,) = report("inspect", affine, *options)["functions"]
    assert function["inputs"][0] == {"name": "x", "type": "float32", "shape": [None, 3]}
    assert function["real_time"]["holds"] is holds


def test_a_stream_is_judged_on_the_shapes_given(report, write_model):
    model = write_model("""g (float[1, 1, n] x, float[1, 1, 1] s) => (float[1, 1, 1] t) {
        m = MaxPool<kernel_shape = [9]>(x)  r = ReduceMax(m)  t = Add(r, s) }""")
    report("compile", model, "-o", "g.gmill", "--single-thread", "--state", "t=s")
    assert report("inspect", "g.gmill", "--shape", "x=1x1x64")["functions"][0]["real_time"]["holds"]


def test_a_size_without_bound_stands_in_the_way_of_real_time(command, write_model):
    model = write_model("g (int64 end) => (int64[n] y) <int64 one = {1}> { y = Range(one, end, one) }")
    assert "no guarantee: the data can make a tensor larger" in command("inspect", model, "--single-thread").stdout


def test_a_drawing_keeps_names_as_text(command, write_model, tmp_path):
    model = write_model(r'g (float[2] "<b>&\"\\N") => (float[2] y) { [one] a = Exp("<b>&\"\\N")  [two] y = Sin(a) }')
    command("inspect", model, "--dot", "g.dot")
    dot = (tmp_path / "g.dot").read_text()
    assert r'label="<b>&amp;\"\\N\nfloat32 [2]"' in dot
    assert re.findall(r"\w+ -> \w+", dot) == ["input0 -> layer0", "layer0 -> layer1", "layer1 -> output0"]
    assert re.search(r'subgraph cluster0 { label="Step 0.*"; layer0; layer1; }', dot)
    assert "would replace" in command("inspect", model, "--dot", model, code=5).stderr


def test_a_graph_file_is_drawn_as_its_fused_operators(command, write_model, tmp_path):
    model = write_model("""g (float[2, 3] x) => (float[2, 3] y, float[2, 3] same) {
        [one] a = Exp(x)  [two] b = Sin(a)  [three] y = Softmax(b)  same = Identity(x) }""")
    command("compile", model, "-o", "g.gmill")
    command("inspect", "g.gmill", "--dot", "g.dot")
    dot = (tmp_path / "g.dot").read_text()
    labels = dict(re.findall(r'(\w+) \[label="(.*?)"', dot))
    edges = {(labels[a].split("\\n")[0], labels[b].split("\\n")[0]) for a, b in re.findall(r"(\w+) -> (\w+)", dot)}
    fused = "Map(Exp Sin)"
    assert edges == {("x", fused), (fused, "Softmax"), ("Softmax", "y"), ("x", "Copy"), ("Copy", "same")}
    assert labels["layer0"] == rf"{fused}\none\ntwo"
    assert "dashed" not in dot


def test_a_warning_is_given_once(command, write_model):
    model = write_model("g (float[2] x, float[2] idle) => (float[2] y) { y = Neg(x) }")
    result, warning = command("check", model, "--json"), "no output depends on the values of 'idle'"
    assert result.stderr == f"graphmill: warning: {warning}\n"
    assert json.loads(result.stdout)["warnings"] == [warning]


@pytest.mark.parametrize(
    ("length", "nodes", "cause"),
    [
        ("n", "<int64[2] s = {1, 100}> { y = Reshape(x, s) }", "reshapes to a fixed length"),
        (100, "<int64[3] s = {1, 10, 10}> { y = Reshape(x, s) }", "reshapes to a fixed length"),
        (4, "<float[4] ramp = {1, 2, 3, 4}> { y = Add(x, ramp) }", "must be 1 or 4"),
    ],
)
def test_a_fixed_length_is_named_when_a_model_cannot_stream(command, write_model, length, nodes, cause):
    model = write_model(f"g (float[1, {length}] x) => (float y) {nodes}")
    message = command("inspect", model, "--stream", "x=-1", code=4).stderr
    assert cause in message
    assert (f"The model fixes axis -1 of 'x' at {length}" in message) == (length != "n")


def test_so_is_that_of_a_core_ml_model(command, models):
    message = command("inspect", models / "basic-pitch/nmp.mlpackage", "--stream", "input_2=1", code=4).stderr
    assert "The model fixes axis 1 of 'input_2' at 43844" in message


def test_bench_gives_percentiles_a_profile_and_a_trace(report, affine, tmp_path):
    result = report("bench", affine, "--shape", "x=10x3", "--seconds", 0.01, "--profile", "--trace", "t.json")
    times = [result["seconds"][name] for name in ("min", "median", "p90", "p99", "max")]
    assert times == sorted(times)
    assert sum(step["flops"] for step in result["steps"]) == 120
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    names = ["Call", *(step["operation"] for step in result["steps"])]
    assert [event["name"] for event in events[: 3 * len(names)]] == 3 * names
    call, *steps = events[len(names) : 2 * len(names)]
    assert all(
        call["ts"] <= step["ts"] <= step["ts"] + step["dur"] <= call["ts"] + call["dur"] + 1e-6 for step in steps
    )


@pytest.mark.parametrize(
    ("compiler", "file"), [(["cc", "-std=c11"], "2 gains.c"), (["c++", "-std=c++11"], "2 gains.cpp")]
)
def test_c_source_embeds_the_graph(report, build, affine, tmp_path, compiler, file):
    opener = report("compile", affine, "-o", file, "--shape", "x=1x3", "--pin", "shift=0.5")["function"]
    assert opener == "open_2_gains_graph"
    host = (ROOT / "tools/examples/run_graph.c").read_text().replace("gmill_graph_open(argv[1], 0, ", f"{opener}(")
    (tmp_path / "host.c").write_text(host.replace("int main", f"gmill_status {opener}(gmill_graph**);\nint main"))
    headers, library = f"-I{ROOT}/runtime/include", build / "runtime"
    flags = os.environ.get("LDFLAGS", "").split()
    for line in (
        [*compiler, "-pedantic", "-Wall", "-Wextra", "-Werror", headers, "-c", file, "-o", "graph.o"],
        ["cc", *flags, headers, "host.c", "graph.o", f"-L{library}", f"-Wl,-rpath,{library}", "-lgraphmill"],
    ):
        subprocess.run(line, cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out", "none"], input="1 10 100", text=True) == "531.5\n642.5\n"


@pytest.mark.parametrize(
    ("words", "code", "meant"),
    [
        (["rnu", "model.onnx"], 2, "run"),
        (["run", "model.onnx", "--thread=1"], 2, "--threads"),
        (["run", "model.onnx", "-i", "shfit=1"], 5, "shift"),
        (["run", "model.onnx", "--pin", "Shift=1"], 5, "shift"),
        (["run", "model.onnx", "--output", "Y"], 5, "y"),
        (["run", "model.onnx", "--output", "prodcut"], 5, "product"),
        (["run", "model.onnx", "--export", "products"], 5, "product"),
        (["run", "model.onnx", "--keep-float32", "prduct"], 5, "product"),
        (["run", "model.onnx", "--reloadable", "weight"], 5, "weights"),
        (["run", "model.onnx", "--state", "y=shifts"], 5, "shift"),
        (["run", "model.onnx", "--function", "mian"], 5, "main"),
        (["run", "model.onnx", "-i", "volume=1"], 5, None),
    ],
)
def test_a_misspelt_name_gets_the_nearest(command, affine, words, code, meant):
    assert re.findall(r"did you mean '(.*?)'", command(*words, code=code).stderr) == ([meant] if meant else [])


def test_shapes_and_pins_take_names_with_an_equals_sign(report, write_model, tmp_path):
    model = write_model('g (float[n] "a=1", float "b=2") => (float[n] y) { y = Add("a=1", "b=2") }')
    np.save(tmp_path / "c=3.npy", np.float32(4))
    for value in ("4", "c=3.npy"):
        result = report("run", model, "--shape", "a=1=2", "--pin", f"b=2={value}", "-i", "a=1=1,2")
        assert result["outputs"][0]["values"] == [5, 6]


def test_progress_shows_only_on_a_terminal(build, command, affine):
    terminal, its_end = pty.openpty()
    line = [build / "tools/cli/graphmill", "bench", affine, "--shape", "x=10000x3", "--threads", "1"]
    subprocess.run(line, stdout=subprocess.DEVNULL, stderr=its_end, check=True)
    os.write(its_end, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(terminal, 4096)
    os.close(terminal)
    os.close(its_end)
    assert re.search(rb"\rTiming: [\d.]+ s, \d+%\r\x1b\[Kend", shown)
    assert command(*line[1:], "--seconds", 0.4).stderr == ""
