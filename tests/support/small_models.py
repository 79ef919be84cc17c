"""ONNX models that the tests of several interfaces share."""

import numpy as np

from tests.support.arrays import normal
from tools.zoo.authoring import parse


def model_of(text, **weights):
    """The file's bytes. The node that gives `y` is named `make_y`."""
    model = parse(text, **weights)
    for node in model.graph.node:
        node.name = f"make_{node.output[0]}"
    return model.SerializeToString()


X, W1, W2, BIAS = normal(5, 24), normal(24, 40) / 5, normal(40, 8) / 6, normal(8)
LAYERS = model_of(
    """layers (float[rows, 24] x) => (float[rows, 8] y) {
        product = MatMul(x, w1)
        hidden = Tanh(product)
        scores = MatMul(hidden, w2)
        y = Add(scores, bias)
    }""",
    w1=W1,
    w2=W2,
    bias=BIAS,
)
# How many elements are positive depends on the data, up to the length.
POSITIVES = model_of("""positives (float[n] x) => (float[m] y) <float zero = {0}> {
    mask = Greater(x, zero)
    kept = Compress(x, mask)
    y = Sqrt(kept)
}""")
# Nothing limits the length.
COUNTING = model_of("""counting (int64 n) => (int64[m] y) <int64 zero = {0}, int64 one = {1}> {
    y = Range(zero, n, one)
}""")
# The length depends on which branch is taken.
BRANCHES = model_of("""f (bool twice, float[n] x) => (float[m] y) {
    y = If(twice) <then_branch = a () => (float[m] z) { z = Concat<axis = 0>(x, x) },
                   else_branch = b () => (float[m] w) { w = Neg(x) }>
}""")
# Branches, a loop, and sizes that come from the data.
NESTED = model_of(
    """f (float[n, 24] x) => (float[a, b] y, int64[1, c] found) <int64 three = {3}, float zero = {0}> {
        total = ReduceSum<keepdims = 0>(x)
        rising = Greater(total, zero)
        y = If(rising) <
            then_branch = repeat () => (float[a, b] last) {
                last = Loop(three, , x) <body = step (int64 i, bool go, float[n, 24] v) => (bool on, float[n, 24] w) {
                    on = Identity(go)
                    wide = MatMul(v, w1)  soft = Softmax(wide)  back = Transpose(w1)  w = MatMul(soft, back)
                }>
            },
            else_branch = choose () => (float[a, b] sorted) {
                sums = ReduceMax<axes = [1], keepdims = 0>(x)  mask = Greater(sums, zero)
                rows = Compress<axis = 0>(x, mask)  sorted = MatMul(rows, w1)
            }>
        flat = ReduceMax<axes = [1], keepdims = 0>(y)
        found = NonZero(flat)
    }""",
    w1=W1,
)


def layers(x, w1=W1, w2=W2, bias=BIAS):
    return np.tanh(x.astype(np.float64) @ w1) @ w2 + bias
