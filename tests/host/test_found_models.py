"""The faults that fuzzing ONNX models has found, each in its plainest form."""

import graphmill
import numpy as np
import onnx
import pytest

from tools.zoo.authoring import parse

FLEX = """f (float[1, 2, 4, 8] q, float[1, 2, 6] k) => (float[1, 2, 4, 8] y) {
    y = ai.onnx.preview.FlexAttention(q, k, q)
        <score_mod = g (float[a, b, c, d] s) => (float[a, b, c, d] t) { t = Neg(s) }>
}"""
GRAMS = """f (int32[2, n] x) => (float[2, 1] y) {
    y = TfIdfVectorizer<min_gram_length = 2, max_gram_length = 2, max_skip_count = 8589934592, mode = "TF",
                        ngram_counts = [0, 0], ngram_indexes = [0], pool_int64s = [5, 6]>(x)
}"""
ITEMS = """f (float[2000000000] x) => (float[a] y) <int64 two = {2}, int64 zero = {0}> {
    items = SplitToSequence(x, two)
    y = SequenceAt(items, zero)
}"""
COORDINATES = f"f (float[2, 2] x, int64[1, {2**63 - 1}] i) => (float[a] y) {{ y = GatherND<batch_dims = 1>(x, i) }}"
TIMELESS = "f (float[n] x, float[m] z) => (float[n] y) { s = Shape(x) y = Reshape(z, s) }"


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (FLEX, {}, "a tensor of rank 3 has no axis 3"),
        (GRAMS, {}, "its max_skip_count is 8589934592; the most is 256"),
        (ITEMS, {}, "it would write out 1000000000 items of a sequence"),
        (COORDINATES, {}, "is too large; the most is 1099511627776 elements"),
        (TIMELESS, {"stream_axes": {"x": 0}}, "its shape depends on the length of the whole input"),
    ],
    ids=["missing axis", "skips", "items", "coordinates", "timeless"],
)
def test_the_refusal_names_the_cause(text, options, words):
    model = parse(text)
    model.opset_import.add(domain="ai.onnx.preview", version=1)
    with pytest.raises(graphmill.Error, match=words) as refusal:
        graphmill.compile(model.SerializeToString(), **options)
    assert not isinstance(refusal.value, graphmill.InternalError)


def test_a_sparse_tensor_counts_towards_the_memory_limit(allow):
    model = parse("f (float x) => (float[a] y) { y = Add(x, w) }")
    values, places = onnx.numpy_helper.from_array(np.ones(1, "f"), "w"), onnx.numpy_helper.from_array(np.array([0]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, places, [2**32]))
    allow(1_000_000)
    with pytest.raises(graphmill.OutOfMemoryError, match=f"{2**34} bytes would pass the memory limit"):
        graphmill.compile(model.SerializeToString())


def test_the_taps_of_a_convolution_count_towards_the_memory_limit(allow):
    model = parse(f"f (float[1, 1, {2**30}] x, float[2, 1, {2**30}] w) => (float[1, 2, 1] y) {{ y = Conv(x, w) }}")
    graph = graphmill.compile(model.SerializeToString())
    allow(1_000_000)
    with pytest.raises(graphmill.OutOfMemoryError, match=f"{2**33} bytes would pass the memory limit"):
        graph.context()
