"""The tests import one another's helpers by their full names, and `graphmill` from the build folder."""

import os
import sys
from pathlib import Path

import tools.zoo  # noqa: F401 (It turns ONNX Runtime's telemetry off.)
from tools.dev.environment import ROOT

BUILD = Path(os.environ.get("GRAPHMILL_BUILD", ROOT / "build")).resolve()
sys.path.insert(0, str(BUILD / "tools/python"))
