"""Runs the libFuzzer targets, on seeds that the tests' generators make."""

from __future__ import annotations

import shutil

from tools.dev import sanitizers
from tools.dev.build import BUILD, JOBS, build
from tools.dev.environment import ROOT, STATE, Environment, announce

TARGETS = ["graph", "onnx", "package", "mil", "tensor", "calls"]
_GENERATORS = [f"tests/{name}" for name in ("builder", "compiler", "coreml", "onnx", "quantized", "streaming")]
_SEEDS, _CORPUS = STATE / "fuzz/seeds", STATE / "fuzz/corpus"


def fuzz(environment: Environment, targets: list[str], seconds: int) -> None:
    if not _SEEDS.exists():
        _record_seeds(environment)
    for target in targets:
        program = f"tests/fuzz/fuzz-{target}"
        sanitizers.build(environment, sanitizers.ADDRESS, program)
        corpus, findings = _CORPUS / target, ROOT / "tests/fuzz/findings" / target
        for folder in corpus, findings:
            folder.mkdir(parents=True, exist_ok=True)
        announce(f"Fuzzing '{target}' for {seconds} s")
        limits = [f"-max_total_time={seconds}", "-timeout=20", "-max_len=16384", "-print_final_stats=1"]
        inputs = [corpus, _SEEDS / target, findings]
        environment.run(sanitizers.ADDRESS.folder / program, *limits, f"-artifact_prefix={findings}/", *inputs)


def _record_seeds(environment: Environment) -> None:
    environment.install("test")
    build(environment)
    announce("Recording the models that the tests compile")
    unfinished = _SEEDS.with_suffix(".partial")
    shutil.rmtree(unfinished, ignore_errors=True)
    pytest = ["python", "-m", "pytest", "--quiet", f"--numprocesses={JOBS}", "-p", "tests.fuzz.seeds"]
    variables = {"PYTHONPATH": f"{ROOT}:{BUILD / 'tools/python'}"}
    environment.run(*pytest, f"--seeds={unfinished}", *_GENERATORS, "-k", "not stored_cases", extra=variables)
    unfinished.rename(_SEEDS)
