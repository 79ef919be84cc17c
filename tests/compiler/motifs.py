"""Random pieces of models, each aimed at some rewrites and at their near misses.

A motif takes a float32 tensor of any shape and gives another, with elements of a moderate size.
"""

import math

import numpy as np

from tests.support.nets import Net

MOTIFS = []


def motif(function):
    MOTIFS.append(function)
    return function


def sometimes(net, chance=0.5):
    return net.random() < chance


def nearly(net, right, *wrong):
    return net.choice(wrong) if sometimes(net, 0.15) else right


def with_rank(net, x, rank):
    while x.rank < rank:
        x = net("Unsqueeze", x, [net.randint(0, x.rank)])
    while x.rank > rank:
        axis = net.randrange(x.rank - 1)
        x = x.reshape(*x.shape[:axis], -1, *x.shape[axis + 2 :])
    return x


def some_axes(net, x):
    return sorted(net.sample(range(x.rank), net.randint(1, min(x.rank, 2))))


def weight_like(net, x, axes=None):
    """A constant that broadcasts to x, and varies along `axes` or else along random ones."""
    axes = [axis for axis in range(x.rank) if sometimes(net, 0.3)] if axes is None else axes
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    while shape and shape[0] == 1 and sometimes(net, 0.7):
        shape.pop(0)
    return net.normal(*shape)


def product(net, *factors):
    """In a random order and grouping. No two numbers meet, since numbers are not tensors."""
    factors = list(factors)
    result = factors.pop(net.choice([i for i, factor in enumerate(factors) if not isinstance(factor, float)]))
    net.shuffle(factors)
    for factor in factors:
        result = result * factor if sometimes(net) else factor * result
    return result


def divide(net, x, divisor):
    return x / divisor if sometimes(net) else x * net("Reciprocal", divisor)


def statistic(net, x, kind, axes):
    """A reduction that keeps its axes, or drops them and gets them back."""
    if kind == "Mean" and sometimes(net, 0.3):
        return statistic(net, x, "Sum", axes) / float(math.prod(x.shape[axis] for axis in axes) + nearly(net, 0, 1))
    if sometimes(net):
        return x.reduce(kind, axes)
    dropped = x.reduce(kind, axes, keep=False)
    broadcasts = all(size in (1, full) for size, full in zip(dropped.shape[::-1], x.shape[::-1], strict=False))
    return dropped if broadcasts and sometimes(net) else net("Unsqueeze", dropped, axes)


@motif
def arithmetic(net, x):
    other = net.choice([0.0, 1.0, -1.0, 0.5, 3.0, weight_like(net, x), weight_like(net, x, [x.rank - 1])])
    divisor = np.abs(other) + net.choice([0.5, 1.0])
    options = [lambda: x + other, lambda: x - other, lambda: other - x, lambda: x * other, lambda: x / divisor]
    return net.choice(options)()


@motif
def unary(net, x):
    return net(net.choice(["Relu", "Neg", "Tanh", "Sigmoid", "Abs", "LeakyRelu", "HardSigmoid", "Identity"]), x)


@motif
def power(net, x):
    return (net("Sigmoid", x) + 0.5) ** net.choice([1.0, 2.0, 3.0, 0.5, -0.5, -1.0, 1.5])


@motif
def clamp(net, x):
    low, high = net.sample([-1.0, 0.0, 0.5, 6.0], 2)
    return net("Min", net("Max", x, low), high) if sometimes(net) else net("Max", net("Min", x, high), low)


@motif
def rounding(net, x):
    """On numbers of its own, since the last bit of any other would show."""
    y = net.input(value=net.numbers.integers(-40, 40, x.shape).astype(np.float32)) / net.choice([3.0, 7.0, 41.0, 4.0])
    if sometimes(net):
        return x + net(net.choice(["Floor", "Ceil", "Round"]), y)
    for dtype in net.choices([np.int32, np.int64, np.int8, np.bool_, np.float64, np.float32], k=net.randint(1, 3)):
        y = y.cast(dtype)
    return x + y.cast(np.float32)


@motif
def join(net, x):
    """Reads an earlier tensor again."""
    others = [y for y in net.results + net.inputs if y.type == x.type and y not in net.unbounded]
    other = net.choice(others) if others and sometimes(net, 0.8) else net.input(*x.shape)
    return net(net.choice(["Add", "Add", "Sub", "Mul", "Max"]), *net.sample([x, other], 2))


@motif
def activation(net, x):
    half, one, gated = nearly(net, 0.5, 0.51, 2.0), nearly(net, 1.0, 1.01), nearly(net, x, net("Abs", x))
    match net.randrange(4):
        case 0:
            return product(net, gated, half, net("Erf", x / nearly(net, math.sqrt(2), 1.42)) + one)
        case 1:
            cube = product(net, x, x, x, nearly(net, 0.044715, 0.05)) if sometimes(net) else 0.044715 * x**3.0
            return product(net, gated, half, one + net("Tanh", (x + cube) * math.sqrt(2 / math.pi)))
        case 2:
            return product(net, gated, net("Sigmoid", nearly(net, x, x * 1.702)))
        case _:
            if sometimes(net):
                return gated * net("HardSigmoid", x, alpha=nearly(net, 1 / 6, 0.2))
            return gated * net("Clip", x + nearly(net, 3.0, 2.0), 0.0, nearly(net, 6.0, 5.0)) / 6.0


@motif
def norm(net, x):
    axes = some_axes(net, x)
    mean = statistic(net, x, "Mean", nearly(net, axes, some_axes(net, x)))
    centred = x - mean if sometimes(net, 0.8) else x
    if sometimes(net, 0.7):
        variance = statistic(net, centred * centred if sometimes(net) else centred**2.0, "Mean", axes)
    else:
        variance = net("Max", statistic(net, x * x, "Mean", axes) - mean * mean, 0.0)
    deviation = net("Sqrt", variance + 0.25)
    scale, bias = (weight_like(net, x, nearly(net, axes, None)) for _ in range(2))
    match net.randrange(4):
        case 0:
            return divide(net, centred, deviation)
        case 1:
            return divide(net, centred, deviation) * nearly(net, scale, net.normal(2, *[1] * x.rank)) + bias
        case 2:
            return centred * (net("Reciprocal", deviation) * scale) + bias
        case _:
            factor = net("Reciprocal", deviation) * scale
            return x * factor + (bias - mean * factor)


@motif
def softmax(net, x):
    axes = some_axes(net, x)
    x = net("Tanh", x) * 2.0
    shifted = x - statistic(net, x, nearly(net, "Max", "Min"), axes)
    powers = net("Exp", shifted)
    total = statistic(net, powers, "Sum", nearly(net, axes, some_axes(net, x)))
    return divide(net, powers, total) if sometimes(net) else shifted - net("Log", total)


def linear(net, x, width):
    y = x @ net.normal(x.shape[-1], width, scale=x.shape[-1] ** -0.5)
    return y + net.normal(width) if sometimes(net, 0.7) else y


@motif
def dense(net, x):
    return linear(net, x, net.choice([1, 2, 5, 16, 21]))


@motif
def attention(net, x):
    x = net("Tanh", with_rank(net, x, 3))
    batch, length, _ = x.shape
    if length > 40:
        return x
    heads, depth = net.randint(1, 3), net.choice([1, 4, 17])
    q, k, v = (linear(net, x, heads * depth).reshape(0, 0, heads, depth).permute(0, 2, 1, 3) for _ in range(3))
    scores = (q * 0.7 if sometimes(net) else q) @ (k * 0.7 if sometimes(net) else k).permute(0, 1, 3, 2)
    scores = scores / nearly(net, 2.0, -2.0) if sometimes(net) else scores
    mask = net.numbers.random(net.choice([[batch, 1, 1, length], [length, length], [length, 1]])) < 0.7
    low = net.choice([-math.inf, -1e30, -3.0])
    if sometimes(net, 0.4):
        scores = scores + net.input(value=np.where(mask, 0, low).astype(np.float32))
    elif sometimes(net):
        scores = net("Where", net.input(value=mask), scores, low)
    weights = net("Softmax", scores, axis=nearly(net, -1, -2))
    if low == -math.inf or sometimes(net):
        weights = net("Where", net("IsNaN", weights), 0.0, weights)
    net.unbounded += net.results + net.inputs
    return (weights @ v).permute(0, 2, 1, 3).reshape(0, 0, -1)


def convolve(net, x, outputs, groups=1, **geometry):
    taps = geometry["kernel_shape"]
    shape = [outputs, x.shape[1] // groups, *taps]
    weights = net.normal(*shape, scale=math.prod(shape[1:]) ** -0.5)
    if taps[-1] > 8:
        weights[..., : net.randrange(8)] = weights[..., taps[-1] - net.randrange(8) :] = 0
    return net("Conv", x, weights, *([net.normal(outputs)] if sometimes(net) else []), group=groups, **geometry)


def geometry_for(net, x, longest=17):
    geometry = {"kernel_shape": [], "strides": [], "dilations": [], "pads": [0] * (2 * x.rank - 4)}
    for axis, size in enumerate(x.shape[2:]):
        taps, dilation = min(net.choice([1, 1, 2, 3, 3, 5, 17]), longest), net.choice([1, 1, 2])
        missing = max((taps - 1) * dilation + 1 - size, 0)
        before = net.randint(0, missing + 1)
        geometry["kernel_shape"].append(taps)
        geometry["strides"].append(net.choice([1, 1, 2]))
        geometry["dilations"].append(dilation)
        geometry["pads"][axis :: x.rank - 2] = before, max(missing - before, net.choice([0, 0, 1]))
    return geometry


def as_image(net, x):
    return with_rank(net, x, x.rank if x.rank in (3, 4) else net.choice([3, 4]))


def some_groups(net, x):
    return net.choice([1] + [groups for groups in (1, 2, x.shape[1]) if x.shape[1] % groups == 0])


def batch_norm(net, x):
    scale, bias, mean, variance = net.normal(4, x.shape[1])
    return net("BatchNormalization", x, scale, bias, mean, np.abs(variance) + 0.5) if sometimes(net) else x


@motif
def conv(net, x):
    x = as_image(net, x)
    while sometimes(net, 0.4):
        x = x.pad(nearly(net, net.randrange(2, x.rank), 1), net.randint(0, 2), net.randint(0, 2), nearly(net, 0.0, 1.0))
    groups = some_groups(net, x)
    outputs = groups * net.choice([1, 2] if groups > 2 else [1, 3, 8, 18])
    return batch_norm(net, convolve(net, x, outputs, groups, **geometry_for(net, x)))


@motif
def conv_transpose(net, x):
    x = as_image(net, x)
    groups, spatial = some_groups(net, x), range(x.rank - 2)
    shape = [x.shape[1], net.randint(1, 3), *(net.randint(1, 3) for _ in spatial)]
    strides = [net.randint(1, 2) for _ in spatial]
    weights = net.normal(*shape, scale=(x.shape[1] / groups) ** -0.5)
    return batch_norm(net, net("ConvTranspose", x, weights, group=groups, strides=strides))


@motif
def siblings(net, x):
    x = as_image(net, x)
    geometry, width = geometry_for(net, x, 3), net.choice([1, 3, 8])
    is_dense = sometimes(net)
    parts = [linear(net, x, width) if is_dense else convolve(net, x, width, **geometry) for _ in range(3)]
    parts = [net(nearly(net, "Relu", "Neg", "Tanh"), part) for part in parts]
    return parts[0] * parts[1] + parts[2] if sometimes(net) else net("Concat", *parts, axis=net.randrange(x.rank))


@motif
def unfold(net, x):
    x = as_image(net, x)
    taps, stride, dilation, last = net.randint(2, 3), net.randint(1, 2), net.randint(1, 2), x.rank - 1
    x = x.pad(last, 2, 2)
    indices = np.add.outer(np.arange(taps) * dilation, np.arange(0, x.shape[-1] - (taps - 1) * dilation, stride))
    order = nearly(net, [0, 1, last], [0, last, 1])
    x = net("Gather", x, indices, axis=last).permute(*order, *range(2, last), last + 1)
    x = x.reshape(0, -1, *x.shape[3:])
    groups = some_groups(net, x)
    return convolve(net, x, 2 * groups, groups, **nearly(net, {"kernel_shape": [1] * (last - 1)}, geometry_for(net, x)))


@motif
def history(net, x):
    x = with_rank(net, x, 3)
    dilation = net.choice([1, 4, 1500 // math.prod(x.shape[:2]) + x.shape[2]])
    joined = net("Concat", net.input(*x.shape[:2], 2 * dilation), x, axis=2)
    net.kept.append(joined.slice(2, -2 * dilation, 1 << 40))
    return convolve(net, joined, 4, kernel_shape=[3], dilations=[dilation])


@motif
def dilated_stack(net, x):
    """Gives a few positions from a long history."""
    x = net.input(1, 3, 2 * 30 + 4 + net.randint(1, 4)) + x.reduce("Mean", range(x.rank), keep=False)
    for dilation in (net.randint(1, 2), 30):
        y = unary(net, arithmetic(net, convolve(net, x, 3, kernel_shape=[3], dilations=[dilation])))
        residual = convolve(net, x, 3, kernel_shape=[1]) if sometimes(net) else x
        x = y + residual.slice(2, 2 * dilation, 1 << 40) if sometimes(net) else y
    return x


@motif
def pool(net, x):
    x = as_image(net, x)
    x = (x - 2.0).pad(x.rank - 1, 1, 1)
    taps = [min(size, net.randint(2, 3)) for size in x.shape[2:]]
    pads = [net.randrange(size) for size in taps * 2]
    strides = [net.randint(1, 2) for _ in taps]
    return net(net.choice(["MaxPool", "AveragePool"]), x, kernel_shape=taps, pads=pads, strides=strides)


@motif
def reduce(net, x):
    kind, axes = net.choice(["Mean", "Sum", "Max", "Min"]), some_axes(net, x)
    y = x.reduce(kind, axes, keep=len(axes) == x.rank or sometimes(net))
    return y * math.prod(x.shape[axis] for axis in axes) ** -0.5 if kind == "Sum" else y


@motif
def transpose(net, x):
    return x.permute(*net.sample(range(x.rank), x.rank))


@motif
def regroup(net, x):
    axis = net.randrange(x.rank)
    if x.shape[axis] % 2 == 0 and x.rank < 5 and sometimes(net):
        return x.reshape(*x.shape[:axis], *net.sample([2, -1], 2), *x.shape[axis + 1 :])
    return with_rank(net, x, net.randint(1, 4))


@motif
def cut(net, x):
    for axis in some_axes(net, x):
        first, last = sorted(net.choices(range(x.shape[axis]), k=2))
        step, base = net.choice([1, 1, 1, 2, -1]), net.choice([0, x.shape[axis]])
        x = x.slice(axis, first - base, last + 1, step) if step > 0 else x.slice(axis, last, -(1 << 40), -1)
    return x


@motif
def concatenate(net, x):
    axis = net.randrange(x.rank)
    shape = [net.randint(1, 3) if i == axis else size for i, size in enumerate(x.shape)]
    others = [lambda: net.input(*shape), lambda: net.normal(*shape), lambda: unary(net, x), lambda: x]
    parts = [x] + [net.choice(others)() for _ in range(net.randint(1, 2))]
    return net("Concat", *net.sample(parts, len(parts)), axis=axis)


@motif
def assign(net, x):
    for _ in range(net.randint(1, 3)):
        ends = [sorted(net.choices(range(size), k=2)) for size in x.shape[: net.randint(1, x.rank)]]
        ranges = [np.arange(first, last + 1, nearly(net, 1, 2))[:: nearly(net, 1, -1)] for first, last in ends]
        indices = np.stack(np.meshgrid(*ranges, indexing="ij"), axis=-1) - nearly(net, 0, x.shape[: len(ends)])
        updates = net.input(*indices.shape[:-1], *x.shape[len(ends) :])
        x = net("ScatterND", x, indices, updates, reduction=nearly(net, "none", "add", "mul"))
    return x


@motif
def lookup(net, x):
    classes, table = 7, net.normal(7, x.shape[-1])
    if sometimes(net):
        rows = net("Gather", table, net.input(value=net.numbers.integers(-classes, classes, x.shape[:-1])))
    else:
        values = net.input(value=net.numbers.integers(-2, classes + 2, [*x.shape[:-1], 1]))
        rows = net("Equal", values, np.arange(classes) + nearly(net, 0, 1)).cast(np.float32) @ table
    return x + unary(net, arithmetic(net, rows))


@motif
def recurrent(net, x):
    x = with_rank(net, x, 3)
    kind, gates = net.choice([("GRU", 3), ("GRU", 3), ("LSTM", 4), ("RNN", 1)])
    attributes = {"linear_before_reset": net.randint(0, 1)} if kind == "GRU" else {}
    layers = []
    for _ in range(net.randint(1, 2)):
        size, direction = net.choice([1, 4, 9]), net.choice(["forward", "reverse", "bidirectional"])
        count, source = 1 + (direction == "bidirectional"), net.choice([x, x, net("Tanh", x), *layers[-1:]])
        w = net.normal(count, gates * size, source.shape[2], scale=source.shape[2] ** -0.5)
        r, b = net.normal(count, gates * size, size, scale=0.3), net.normal(count, 2 * gates * size)
        state = net.input(count, x.shape[1], size) if sometimes(net) else None
        y, last = net(
            kind, source, w, r, b, None, state, results=2, hidden_size=size, direction=direction, **attributes
        )
        layers.append(y.permute(0, 2, 1, 3).reshape(0, 0, -1))
        net.kept += [last] * net.randint(0, 1)
    return net("Concat", *layers, axis=2)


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
