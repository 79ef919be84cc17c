"""Real models with real inputs, for the tests and the benchmark."""

import os

# This must be set before ONNX Runtime loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
