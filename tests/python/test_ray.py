"""The Ray Data example, on a cluster of this machine alone."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from tools.dev.environment import ROOT, Environment

EXAMPLE = ROOT / "tools/examples/embed_with_ray.py"

SCRIPT = """
import runpy, sys
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
import graphmill, numpy, ray

@ray.remote
def mapping_of(graph):
    address = numpy.frombuffer(graph, numpy.uint8).ctypes.data
    for line in open("/proc/self/maps"):
        start, end = (int(each, 16) for each in line.split()[0].split("-"))
        if start <= address < end:
            return line

mapping = ray.get(mapping_of.remote(ray.put(graphmill.compile(sys.argv[1]))))
assert mapping.split()[1].endswith("s") and "plasma" in mapping, mapping
"""

# In place of Ray, so that a fault in the example reaches no other machine.
STAND_IN = """
import os
switches = [os.environ.get(f"RAY_{name}") for name in ("USAGE_STATS_ENABLED", "ENABLE_WINDOWS_OR_OSX_CLUSTER")]
def init(*arguments, **options):
    raise SystemExit(f"started {arguments} {options} {switches}")
"""


def test_the_example_starts_no_cluster_that_would_call_out(build, tmp_path):
    def message():
        variables = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        variables |= {"HOME": str(tmp_path), "PYTHONPATH": f"{tmp_path}{os.pathsep}{build / 'tools/python'}"}
        line = [sys.executable, EXAMPLE, *"abcd"]
        return subprocess.run(line, env=variables, capture_output=True, text=True, check=False).stderr, variables

    (tmp_path / "ray.py").write_text(STAND_IN)
    refusal, variables = message()
    assert refusal.startswith("Ray would ask the metadata servers")
    subprocess.run(["/bin/sh", "-c", refusal.splitlines()[-1]], env=variables, check=True)
    assert message()[0] == "started ('local',) {'include_dashboard': False} ['0', '0']\n"


@pytest.mark.large
def test_workers_share_one_mapping_and_embed_every_line(build, fetched, tmp_path):
    environment = Environment(Path(sys.prefix))
    environment.install("ray")
    import pyarrow.parquet
    from tokenizers import Tokenizer

    model, vocabulary = fetched("minilm.onnx"), fetched("minilm-tokenizer.json")
    lines = [f"Sentence {number} is " + "very " * (number % 7) + "short." for number in range(40)]
    (tmp_path / "lines.txt").write_text("\n".join(lines))
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as sockets:
        settings = {
            "HOME": str(tmp_path),
            "PYTHONPATH": os.fspath(build / "tools/python"),
            "RAY_ADDRESS": "local",
            "RAY_TMPDIR": sockets,
        }
        arguments = EXAMPLE, model, vocabulary, "lines.txt", tmp_path / "embedded"
        environment.run(sys.executable, "-c", SCRIPT, *arguments, extra=settings, cwd=tmp_path, timeout=600)

    rows = pyarrow.parquet.read_table(tmp_path / "embedded").to_pylist()
    assert sorted(row["text"] for row in rows) == sorted(lines)
    reference, tokenizer = onnxruntime.InferenceSession(model), Tokenizer.from_file(str(vocabulary)).compile()
    for row in rows:
        ids = np.array([tokenizer.encode(row["text"], padding=None).ids])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = reference.run(None, feed)[0][0].mean(axis=0)
        np.testing.assert_allclose(row["embedding"], mean / np.linalg.norm(mean), atol=1e-5)
