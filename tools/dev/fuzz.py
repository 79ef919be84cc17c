"""Runs the libFuzzer targets, on seeds that the tests' generators make."""

from __future__ import annotations

import shutil

from tools.dev import sanitizers
from tools.dev.build import BUILD, JOBS, build
from tools.dev.environment import ROOT, STATE, Environment, announce

TARGETS = ["graph", "onnx", "package", "mil", "tensor", "calls"]
_GENERATORS = [f"tests/{name}" for name in ("builder", "compiler", "coreml", "onnx", "quantized", "streaming")]
_SEEDS, _CORPUS = STATE / "fuzz/seeds", STATE / "fuzz/corpus"

# Loops would count as new for each new trip count, and a model seldom survives more than two changes.
_FLAGS = ["-use_counters=0", "-mutate_depth=2", "-entropic_scale_per_exec_time=1", "-max_len=16384"]
_FLAGS += ["-timeout=60", "-malloc_limit_mb=256", "-report_slow_units=60", "-print_final_stats=1"]
# Stacks for each allocation would halve the speed. Clang links libFuzzer's C++ library before the sanitizer's runtime.
_OPTIONS = "malloc_context_size=0 detect_stack_use_after_return=0 quarantine_size_mb=32 verify_asan_link_order=0"


def fuzz(environment: Environment, targets: list[str], seconds: int) -> None:
    if not _SEEDS.exists():
        _record_seeds(environment)
    for target in targets:
        _fuzz(environment, target, seconds)


def _fuzz(environment: Environment, target: str, seconds: int) -> None:
    program = f"tests/fuzz/fuzz-{target}"
    sanitizers.build(environment, sanitizers.ADDRESS, program)
    corpus, findings = _CORPUS / target, ROOT / "tests/fuzz/findings" / target
    findings.mkdir(parents=True, exist_ok=True)
    line = [sanitizers.ADDRESS.folder / program, *_FLAGS, f"-artifact_prefix={findings}/"]
    variables = sanitizers.variables(sanitizers.ADDRESS, _OPTIONS)
    if not corpus.exists():
        announce(f"Choosing among the seeds of '{target}'")
        corpus.mkdir(parents=True)
        environment.run(*line, "-merge=1", corpus, _SEEDS / target, extra=variables)
    announce(f"Fuzzing '{target}' for {seconds} s")
    environment.run(*line, f"-max_total_time={seconds}", corpus, findings, extra=variables)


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
