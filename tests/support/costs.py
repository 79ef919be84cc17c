"""What the command takes to compile a model."""

import subprocess
import sys

import numpy as np

from tests import BUILD

# A child inherits its parent's peak, so a small process starts the command.
_MEASURE = """import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
sys.exit(status != 0)"""


def compile_cost(model, graph):
    """The processor's seconds and the peak bytes."""
    line = [sys.executable, "-S", "-c", _MEASURE, BUILD / "tools/cli/graphmill", "compile", model, "-o", graph]
    return np.array(subprocess.check_output(line).split()[-2:], float)
