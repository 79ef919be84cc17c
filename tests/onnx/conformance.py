"""Drives a backend with ONNX's own test runner. As a script, it rewrites the tables in docs/operators.md."""

import collections
import contextlib
import functools
import json
import os
import re
import unittest
import warnings
from pathlib import Path

import onnx
import onnx.backend.test
from graphmill import onnx_backend
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

from tools.dev.environment import ROOT

MANUAL = ROOT / "docs/operators.md"
MARKER = "<!-- The rest is written by tests/onnx/conformance.py. -->\n"
STANDARD_TYPES = {*range(1, 8), *range(9, 14), onnx.TensorProto.BFLOAT16}
TRAINING_OR_RANDOM = r"test_(adagrad|adam|(nesterov_)?momentum|training_dropout|gradient|bernoulli)"

# What has standard types and is refused, with what the message must say.
REFUSED = {
    "test_image_decoder_": "ImageDecoder",
    "test_ai_onnx_ml_": "ai.onnx.ml",
    "test_dequantizepacked_empty": "gguf:q2_k",
}

# Each is demonstrated in test_conformance.py.
FAULTY = {
    "test_dft_inverse": "It expects 1.9e-7, to within 1e-7, where the exact result is 0.",
    "test_dft_inverse_opset19": "The same.",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "It has no padding, yet expects a last window to count a position beyond the input. "
        "Graphmill gives what ONNX Runtime gives, and what onnx 1.21 expected."
    ),
}

# Tests of onnx 1.21 whose expected values ONNX has since corrected, under the same opsets.
CORRECTED = {
    r"test_attention_.*qk_matmul_(bias(_\dd_mask)?(_causal)?|softcap)": "masked the scores before it capped them",
    r"test_qlinearmatmul_\dD_int8_float\d\d": "wrapped around where it should saturate",
    r"test_resize_downsample_scales_\w+_align_corners": "aligned the corners to a fractional size",
    r"test_maxunpool_export_with_output_shape": "read indices in another shape than the output's",
}

with warnings.catch_warnings(action="ignore"):
    NODE_CASES = {case.name: case for case in load_model_tests(kind="node")}


def is_eligible(case):
    """Whether its inputs and outputs are tensors of the standard types, and it neither trains nor draws at random."""
    graph = case.model.graph
    types = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
    return types <= STANDARD_TYPES and not re.match(TRAINING_OR_RANDOM, case.name)


class StoredCase:
    """A test of onnx 1.21, the last release to ship its tests as files, and the models converted from PyTorch."""

    def __init__(self, folder):
        self.folder, self.name, self.model = folder, folder.name, onnx.load(folder / "model.onnx")

    @classmethod
    def all_of(cls, kind):
        folders = sorted(path.parent for path in Path(os.environ["GRAPHMILL_ONNX_DATA"], kind).glob("*/model.onnx"))
        return [case for case in map(cls, folders) if is_eligible(case)]

    def tensors(self, role):
        paths = sorted(self.folder.glob(f"test_data_set_0/{role}_*.pb"), key=lambda path: (len(path.name), path))
        return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]

    def compare(self, expected, results):
        own = self.folder / "data.json"
        limits = json.loads(own.read_bytes()) if own.exists() else {"rtol": 1e-3, "atol": 1e-7}
        Runner.assert_similar_outputs(expected, results, limits["rtol"], limits["atol"], self.name)

    def run(self, backend):
        self.compare(self.tensors("output"), backend.prepare(self.model).run(self.tensors("input")))


def runner_tests(backend):
    """By name, a function that raises unless the backend passes. Those that download models are left out."""
    with warnings.catch_warnings(action="ignore"):
        groups = onnx.backend.test.BackendTest(backend).test_cases
    return {
        name.removesuffix("_cpu"): group(name).debug
        for kind, group in groups.items()
        for name in unittest.TestLoader().getTestCaseNames(group)
        if name.endswith("_cpu") and "Real" not in kind
    }


def passed(tests):
    """The names of those that do not raise."""
    names = set()
    for name, test in tests.items():
        with contextlib.suppress(Exception):
            test()
            names.add(name)
    return names


def node_results(backend):
    tests = runner_tests(backend)
    return passed({name: tests[name] for name, case in NODE_CASES.items() if is_eligible(case)})


def stored_results(backend, cases):
    return passed({case.name: functools.partial(case.run, backend) for case in cases})


def importable_operators():
    sources = "".join(path.read_text() for path in (ROOT / "compiler/onnx/ops").glob("*.cpp"))
    tables = "".join(re.findall(r"constexpr Operator table.*?\n};", sources, re.DOTALL))
    return sorted(re.findall(r'^    \{"([\w.]+)",', tables, re.MULTILINE))


def operators_in(graph):
    for node in graph.node:
        yield f"{node.domain}.{node.op_type}".lstrip(".")
        for attribute in node.attribute:
            yield from operators_in(attribute.g)


def stored_report(backend, peer):
    cases = StoredCase.all_of("node")
    ours, theirs = stored_results(backend, cases), stored_results(peer, cases)
    yield f"\nOf the {len(cases)} in onnx 1.21, Graphmill passes {len(ours)} ({len(ours) / len(cases):.1%}),"
    yield f"and ONNX Runtime {len(theirs)}. The same operators are refused there, and the same two transforms fail."
    yield "So do these, whose expected values ONNX has since changed under the same opsets: no runtime can match both."
    yield "On each, Graphmill gives what ONNX's reference evaluator now gives.\n"
    yield "| Tests | Count | onnx 1.21 |\n| --- | --- | --- |"
    for pattern, fault in CORRECTED.items():
        names = [case.name for case in cases if re.fullmatch(pattern, case.name)]
        yield f"| `{os.path.commonprefix(names)}{'*' * (len(names) > 1)}` | {len(names)} | It {fault}. |"


def report(backend, peer, peer_version):
    ours, theirs = node_results(backend), node_results(peer)
    eligible = [name for name, case in NODE_CASES.items() if is_eligible(case)]
    users = collections.defaultdict(set)
    for name in eligible:
        for operator in operators_in(NODE_CASES[name].model.graph):
            users[operator].add(name)
    importable = importable_operators()
    fused = [name.removeprefix("com.microsoft.") for name in importable if name.startswith("com.microsoft.")]
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    failed = sorted(set(eligible) - ours)

    yield f"\nOf the {len(eligible)} such tests in onnx {onnx.__version__}, Graphmill passes {len(ours)}"
    yield f"({len(ours) / len(eligible):.1%}). ONNX Runtime {peer_version} passes {len(theirs)}.\n"
    yield "| Test that fails | Why |\n| --- | --- |"
    for prefix, cause in REFUSED.items():
        count = sum(name.startswith(prefix) for name in failed)
        yield f"| `{prefix}{'*' * (count > 1)}` ({count}) | Refused: `{cause}` |"
    yield from (f"| `{name}` | The test's data are at fault. {FAULTY[name]} |" for name in failed if name in FAULTY)
    yield from stored_report(backend, peer)
    yield "\n## ONNX operators\n"
    yield f"Not supported: {', '.join(sorted(standard - set(importable)))}.\n"
    yield f"From `com.microsoft`: {', '.join(fused)}.\n"
    yield "| Operator | Tests passed, of those that use it |\n| --- | --- |"
    for operator in importable:
        if not operator.startswith("com.microsoft."):
            tests = users[operator]
            yield f"| {operator} | {f'{len(tests & ours)} of {len(tests)}' if tests else 'none uses it'} |"


def main():
    import onnxruntime.backend  # Not above, as it warns on import.

    class Peer(onnxruntime.backend.backend.OnnxRuntimeBackend):
        allowReleasedOpsetsOnly = False

    onnxruntime.set_default_logger_severity(4)
    lines = report(onnx_backend, Peer, onnxruntime.__version__)
    MANUAL.write_text(MANUAL.read_text().partition(MARKER)[0] + MARKER + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
