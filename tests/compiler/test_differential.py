"""Random models give ONNX Runtime's results, with and without the optimiser."""

import math
import os

import pytest
from motifs import MOTIFS, arithmetic, cut, join, sometimes, transpose, unary
from nets import Net

ROUNDS = int(os.environ.get("GRAPHMILL_TEST_ROUNDS", "30"))
# What most often stands between a rewrite and its pattern, or adds to it.
GLUE = [arithmetic, arithmetic, unary, join, cut, transpose]


def random_model(seed, subject):
    net = Net(seed)
    x = net.input(*net.choices([1, 2, 3, 4, 4, 6, 9, 17], k=net.randint(2, 4)))
    motifs = [subject, *net.choices(MOTIFS, k=net.randint(0, 3)), *net.choices(GLUE, k=net.randint(0, 4))]
    for motif in net.sample(motifs, len(motifs)):
        while math.prod(x.shape) > 6000:
            x = cut(net, x)
        x = motif(net, x)
    inner = net.choices(net.results, k=net.randint(1, 2)) if net.results and sometimes(net, 0.3) else []
    return net, list(dict.fromkeys([x, *net.kept, *inner]))


@pytest.mark.parametrize("subject", MOTIFS, ids=lambda motif: motif.__name__)
def test_random_models_match_onnx_runtime(subject, tmp_path):
    for seed in range(MOTIFS.index(subject), ROUNDS * len(MOTIFS), len(MOTIFS)):
        net, outputs = random_model(seed, subject)
        try:
            net.check(tmp_path / f"{seed}.onnx", outputs, symbolic=net.choice([0, 0, 0.3, 1]))
        except Exception as error:
            raise AssertionError(f"seed {seed}: {error}") from error
