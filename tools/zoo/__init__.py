"""Models, their inputs and their reference results, for the tests and the benchmark."""

import os

# This must be set before ONNX Runtime loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
