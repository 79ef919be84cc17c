"""Small models that take a state `s` and give the next one, `t`."""

from tools.zoo.authoring import parse

CONSTANTS = """int64[1] time = {2}, int64[1] end = {9999999}, int64[1] kept = {-40}, int64[1] zero = {0},
    float[1, 2, 3] taps = {1, 2, 3, 4, 5, 6}, float[2, 1] lanes = {1, -1}"""


def with_constants(signature, body):
    return parse(f"f {signature} <{CONSTANTS}> {{ {body} }}", 18).SerializeToString()


SLIDING = "(float[b, 2, n] x, float[b, 2, 40] s) => (float[b, c, m] y, float[b, 2, k] t)"
GROWING = "(float[b, 2, n] x, float[b, 2, h] s) => (float[b, c, m] y, float[b, 2, k] t)"
FILTER = "y = Conv<dilations = [20]>(all, taps)"
MODELS = {
    "history": with_constants(
        SLIDING, f"u = Tanh(x)  all = Concat<axis = 2>(s, u)  t = Slice(all, kept, end, time)  {FILTER}"
    ),
    "window": with_constants(
        SLIDING,
        "n = Shape<start = 2>(x)  old = Slice(s, n, end, time)  t = Concat<axis = 2>(old, x)  y = Conv(t, taps)",
    ),
    "history read twice": with_constants(
        SLIDING,
        "all = Concat<axis = 2>(s, x)  t = Slice(all, kept, end, time)  m = ReduceSum(s, time)  y = Mul(all, m)",
    ),
    "cache": with_constants(GROWING, "t = Concat<axis = 2>(s, x)  y = Softmax(t)"),
    "limited cache": with_constants(GROWING, "y = Concat<axis = 2>(s, x)  t = Slice(y, kept, end, time)"),
    "cache that is rewritten": with_constants(GROWING, "y = Concat<axis = 2>(s, x)  t = Tanh(y)"),
    "sum": with_constants(SLIDING, "m = ReduceSum(x, time)  t = Add(s, m)  y = Mul(s, lanes)"),
}
