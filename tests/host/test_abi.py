"""A program that was built for a release keeps working. The two lists may gain lines, but none may change or go."""

import subprocess
from pathlib import Path

HERE = Path(__file__).parent
INCLUDE = HERE.parents[1] / "runtime/include"


def test_no_function_has_gone(build):
    libraries = [build / "runtime/libgraphmill.so", build / "compiler/libgraphmill-compile.so"]
    libraries += [build / f"runtime/backends/{name}/libgraphmill-{name}.so" for name in ("gpu", "onednn")]
    exported = subprocess.check_output(["nm", "--dynamic", "--defined-only", "--just-symbols", *libraries], text=True)
    assert set((HERE / "functions.txt").read_text().split()) - set(exported.split()) == set()


def test_no_layout_or_constant_has_changed():
    headers = "".join(f'#include "graphmill/{name}.h"\n' for name in ("backend", "builder", "gpu_commands", "model"))
    facts = "".join(f'_Static_assert({fact}, "");\n' for fact in (HERE / "layouts.txt").read_text().splitlines())
    line = ["cc", "-std=c11", "-fsyntax-only", f"-I{INCLUDE}", "-xc", "-"]
    subprocess.run(line, input=headers + facts, text=True, check=True)
