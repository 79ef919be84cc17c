#!/usr/bin/env python3
"""Fails if one instruction set's library defines a function that other code could link to by mistake.

The linker keeps any one copy of an inline function. If it kept this library's, a CPU without the instruction set
would crash in code that is meant to run everywhere.
"""

import subprocess
import sys

nm, namespace, library = sys.argv[1:]
listing = subprocess.run([nm, "--demangle", "--defined-only", library], check=True, capture_output=True, text=True)
symbols = [line.split(maxsplit=2) for line in listing.stdout.splitlines()]
functions = {symbol[2] for symbol in symbols if len(symbol) == 3 and symbol[1] in "TW"}
strays = {name for name in functions if f"kernels::{namespace}::" not in name and f"xsimd_{namespace}::" not in name}
assert functions, f"{library} defines no functions"
assert not strays, "\n".join(["these are compiled for " + namespace, *sorted(strays)])
