"""A compile that goes wrong, or replaces a file that is in use, loses nothing."""

import resource
import signal
import subprocess

import graphmill
import numpy as np
import pytest

from tests.support.arrays import assert_close, normal
from tests.support.small_models import model_of

X = normal(2, 1024)
EARLIER, LATER = normal(1024, 1024), normal(1024, 1024, seed=1)
SIZES = [0, 1, 64, 2 << 20, 4 << 20]


def product(weights):
    return model_of("f (float[2, 1024] x) => (float[2, 1024] y) { y = MatMul(x, w) }", w=weights)


@pytest.fixture
def recompile(build, tmp_path):
    """Compiles the later model over the graph of the earlier, in a process that can write `size` bytes to a file."""
    graphmill.compile(product(EARLIER), tmp_path / "graph")
    (tmp_path / "later.onnx").write_bytes(product(LATER))

    def run(size=resource.RLIM_INFINITY, at_limit=signal.SIG_DFL):
        def confine():
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(signal.SIGXFSZ, at_limit)

        line = [build / "tools/cli/graphmill", "compile", "later.onnx", "-o", "graph"]
        return subprocess.run(line, cwd=tmp_path, preexec_fn=confine, capture_output=True, text=True, check=False)

    return run


def assert_multiplies_by(graph, weights):
    assert_close(graph.context().run({"x": X})["y"], X.astype(np.float64) @ weights)


def test_a_full_disk_leaves_the_earlier_file_and_no_other(recompile, tmp_path):
    for size in SIZES:
        done = recompile(size, signal.SIG_IGN)
        assert done.returncode > 0
        assert "cannot write 'graph'" in done.stderr
        assert sorted(path.name for path in tmp_path.iterdir()) == ["graph", "later.onnx"]
        assert_multiplies_by(graphmill.load(tmp_path / "graph"), EARLIER)


def test_a_compile_that_is_killed_as_it_writes_leaves_the_earlier_file_and_no_other(recompile, tmp_path):
    for size in SIZES:
        assert recompile(size).returncode == -signal.SIGXFSZ
        assert sorted(path.name for path in tmp_path.iterdir()) == ["graph", "later.onnx"]
        assert_multiplies_by(graphmill.load(tmp_path / "graph"), EARLIER)


def test_a_process_that_has_the_file_mapped_keeps_its_graph(recompile, tmp_path):
    mapped = graphmill.load(tmp_path / "graph")
    assert recompile().returncode == 0
    assert_multiplies_by(mapped, EARLIER)
    assert_multiplies_by(graphmill.load(tmp_path / "graph"), LATER)
