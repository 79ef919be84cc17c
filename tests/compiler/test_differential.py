"""Random models give ONNX Runtime's results, with and without the optimiser."""

import os

import pytest

from tests.compiler.motifs import MOTIFS, random_model

ROUNDS = int(os.environ.get("GRAPHMILL_TEST_ROUNDS", "30"))


@pytest.mark.parametrize("subject", MOTIFS, ids=lambda motif: motif.__name__)
def test_random_models_match_onnx_runtime(subject, tmp_path):
    for seed in range(MOTIFS.index(subject), ROUNDS * len(MOTIFS), len(MOTIFS)):
        net, outputs = random_model(seed, subject)
        try:
            net.check(tmp_path / f"{seed}.onnx", outputs, symbolic=net.choice([0, 0, 0.3, 1]))
        except Exception as error:
            raise AssertionError(f"seed {seed}: {error}") from error
