"""The libraries behave well in someone else's process."""

import os
import re
import subprocess
import sys

import coremltools as ct
import graphmill
import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import get_new_symbol

from tests.coreml import building
from tests.support.arrays import normal
from tests.support.small_models import model_of

RUNTIME, COMPILER = "runtime/libgraphmill.so", "compiler/libgraphmill-compile.so"
CORES = len(os.sched_getaffinity(0))
MODEL = model_of(
    """f (float[rows, 64] x) => (float[rows, 64] y) {
        product = MatMul(x, w)
        hidden = Tanh(product)
        scores = MatMul(hidden, w)
        y = Add(scores, ones)
    }""",
    w=normal(64, 64),
    ones=np.ones(64, np.float32),
)


@pytest.fixture
def host(build, tmp_path):
    """The number that a scenario of host.c prints."""
    (tmp_path / COMPILER).parent.mkdir()
    (tmp_path / RUNTIME).parent.mkdir()
    (tmp_path / COMPILER).write_bytes(MODEL)
    graphmill.compile(MODEL, tmp_path / RUNTIME, stream_axes={"x": 0})

    def play(scenario, library=RUNTIME, *arguments, file=None, **options):
        line = [build / "tests/host/host", scenario, build / library, file or tmp_path / library, *arguments]
        done = subprocess.run(line, capture_output=True, text=True, timeout=300, check=False, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return int(done.stdout)

    return play


def test_idle_threads_sleep(host):
    """One thread that went on spinning would take 500,000 microseconds."""
    assert host("idle") < 20_000


ONE, MANY = "100000 100000\n", "6400000 100000\n"
NESTED = {"proc/self/cgroup": "0::/a/b\n"}
FIRST_VERSION = {"proc/self/cgroup": "5:cpuset:/other\n4:cpu,cpuacct:/a\n"}


@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({}, CORES),
        ({"cpu.max": "max 100000\n"}, CORES),
        ({"cpu.max": "nonsense"}, CORES),
        ({"cpu.max": MANY}, 64),
        ({"cpu.max": "150000 100000\n"}, 1),
        ({"cpu.max": "10000 100000\n"}, 1),
        (NESTED | {"cpu.max": ONE}, 1),
        (NESTED | {"a/b/cpu.max": ONE}, 1),
        (NESTED | {"a/cpu.max": ONE, "a/b/cpu.max": MANY}, 1),
        (NESTED | {"c/cpu.max": ONE}, CORES),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, CORES),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        (FIRST_VERSION | {"cpu/a/cpu.cfs_quota_us": "100000\n", "cpu/a/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_threads_follow_the_quota_and_need_neither_proc_nor_sys(host, tmp_path, files, most):
    for name, text in files.items():
        path = tmp_path / ("" if name.startswith("proc") else "sys/fs/cgroup") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert host("threads", RUNTIME, tmp_path) == min(most, CORES)


def test_threads_follow_the_affinity(host):
    assert host("threads", preexec_fn=lambda: os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])) == 1


def test_a_call_succeeds_where_no_thread_may_start(host):
    assert host("no-threads") == 1


@pytest.mark.parametrize("library", [RUNTIME, COMPILER])
@pytest.mark.parametrize("scenario", ["reload", "unload", "exit", "small-stack"])
def test_survives(host, scenario, library):
    assert host(scenario, library) == 0


@pytest.mark.parametrize("library", [RUNTIME, COMPILER])
@pytest.mark.no_sanitizer("Its host stands in for malloc.")
def test_each_allocation_may_fail(host, library):
    count = host("starve", library)
    print(f"{library}: {count} allocations")
    assert count > 100


def core_ml_layers(x):
    hidden = mb.tanh(x=mb.linear(x=x, weight=normal(64, 64)))
    return mb.linear(x=hidden, weight=normal(64, 64), bias=np.ones(64, np.float32))


PROGRAM = """program(1.3) [buildInfo = dict<string, string>({{"coremlc-version", "3500.32.1"}})] {
    func main<ios18>(tensor<fp32, [?, 64]> x) {
        tensor<fp32, [1]> one = const()[name = string("one"), val = tensor<fp32, [1]>([0x1p+0])];
        tensor<fp32, [?, 64]> hidden = tanh(x = x)[name = string("hidden")];
        tensor<fp32, [?, 64]> y = add(x = hidden, y = one)[name = string("y")];
    } -> (y);
}"""


@pytest.mark.no_sanitizer("Its host stands in for malloc.")
@pytest.mark.parametrize("form", ["neuralnetwork", "mlprogram", "compiled"])
def test_each_allocation_of_the_core_ml_importer_may_fail(host, tmp_path, form):
    if form == "compiled":
        (file := tmp_path / "model.mlmodelc").mkdir()
        (file / "model.mil").write_text(PROGRAM)
    else:
        rows = ct.TensorType("x", (ct.RangeDim(1, 256), 64))
        file = building.saved(building.convert(core_ml_layers, [(get_new_symbol(), 64)], form, inputs=[rows]), tmp_path)
    count = host("starve", COMPILER, file=file)
    print(f"{form}: {count} allocations")
    assert count > 100


def test_a_host_with_another_protocol_buffers(build, tmp_path, affine):
    """The host's library has every name of Protocol Buffers that ours mention or define, and each is fatal to use."""
    symbols = subprocess.check_output(["nm", "--just-symbols", build / COMPILER], text=True).split()
    names = {name for name in symbols if re.fullmatch(r"_Z\w*6google8protobuf\w+|utf8_range_\w+", name)}
    assert len(names) > 50
    (tmp_path / "other.c").write_text("".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in names))
    subprocess.run(["cc", "-shared", "-fPIC", "other.c", "-o", "other.so"], cwd=tmp_path, check=True)
    script = f"""if True:
        import ctypes
        ctypes.CDLL("./other.so", ctypes.RTLD_GLOBAL)
        import graphmill, numpy
        context = graphmill.compile("{affine}", pins={{"shift": 1}}).context()
        print(context.run({{"x": numpy.float32([[1, 10, 100]])}})["y"])
    """
    variables = os.environ | {"PYTHONPATH": str(build / "tools/python")}
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=variables) == b"[[532. 643.]]\n"
