"""Random layers that can stream. Each maps [batch, C, time] to the same, at some rate and delay."""

import numpy as np

C = 4
END = 2**63 - 1


def weights(net, *shape):
    return net.normal(*shape, scale=1 / np.sqrt(np.prod(shape[1:])))


def length(net, x, axis=2):
    return net("Shape", x, start=axis, end=axis + 1)


def cropped(net, x, size):
    return net("Slice", x, [0], size, [2])


def window(net, dilated=True):
    size, dilation = net.randint(1, 4), net.choice([1, 1, 2, 5]) if dilated else 1
    reach = (size - 1) * dilation
    pads = net.choice(
        [(reach, 0), (reach // 2, reach - reach // 2), (0, 0), (net.randint(0, reach), net.randint(0, reach))]
    )
    return size, dilation, pads


def conv(net, x, stride=None):
    (size, dilation, pads), groups = window(net), net.choice([1, 1, 2, C])
    stride = stride or net.choice([1, 1, 1, 2, 3])
    filters = weights(net, C, C // groups, size)
    return net("Conv", x, filters, net.normal(C), dilations=[dilation], pads=pads, strides=[stride], group=groups)


def conv_2d(net, x):
    size, dilation, (before, after) = window(net)
    order = net.choice([1, -1])
    image = x.reshape(0, 2, 2, -1)
    image = image if order == 1 else image.permute(0, 1, 3, 2)
    pads = [*[1, before][::order], *[1, after][::order]]
    y = net("Conv", image, weights(net, 2, 2, *[3, size][::order]), dilations=[1, dilation][::order], pads=pads)
    return (y if order == 1 else y.permute(0, 1, 3, 2)).reshape(0, C, -1)


def conv_transpose(net, x, stride=None):
    stride, groups = stride or net.randint(1, 3), net.choice([1, 2])
    size = net.randint(1, 2 * stride + 1)
    pads = [net.randint(0, (size - 1) // 2) for _ in range(2)]
    extra = {"output_padding": [net.randrange(stride)], "dilations": [net.choice([1, 1, 2])]}
    filters = weights(net, C, C // groups, size)
    return net("ConvTranspose", x, filters, net.normal(C), strides=[stride], pads=pads, group=groups, **extra)


def pool(net, x):
    size, _, pads = window(net, dilated=False)
    kind, extra = net.choice([("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})])
    return net(kind, x, kernel_shape=[size], pads=pads, strides=[net.randint(1, 2)], **extra)


def pad(net, x):
    mode = net.choice(["constant", "edge", "reflect"])
    return x.pad(2, net.randint(0, 3), net.randint(0, 3), net.choice([0.0, 0.5]), mode)


def crop(net, x):
    return x.slice(2, net.randint(0, 3), net.choice([END, -1, -3]), net.choice([1, 1, 2]))


def shift(net, x):
    frames = net.randint(1, 5)
    return x.pad(2, frames, -frames) if net.random() < 0.5 else x.slice(2, frames, END).pad(2, 0, frames)


def recurrent(net, x, direction="forward"):
    kind, gates, extra = net.choice(
        [("LSTM", 4, {}), ("GRU", 3, {}), ("GRU", 3, {"linear_before_reset": 1}), ("RNN", 1, {})]
    )
    matrices = [net.normal(1, gates * C, C, scale=0.3) for _ in range(2)]
    initial = net.choice([None, net.normal(1, net.batch, C)])
    operands = x.permute(2, 0, 1), *matrices, net.normal(1, 2 * gates * C), None, initial
    return net("Squeeze", net(kind, *operands, hidden_size=C, direction=direction, **extra), [1]).permute(1, 2, 0)


def positions(net, x):
    return net("Range", np.int64(0), net("Squeeze", length(net, x)), np.int64(1))


def running_mean(net, x):
    totals = net("CumSum", x, np.int64(2), exclusive=net.randint(0, 1))
    return totals / (positions(net, x).cast(np.float32) + 1.0)


def spectrum(net, x):
    frames = net(
        "STFT", x.reduce("Mean", [1]).permute(0, 2, 1), np.int64(net.randint(1, 3)), net.normal(6), np.int64(6)
    )
    return (frames * frames).reduce("Mean", [3], keep=False).permute(0, 2, 1)


def overlap_add(net, x):
    hop = net.randint(1, 3)
    image = net("Concat", [1], (length(net, x) - 1) * hop + C, axis=0)
    signal = net("Col2Im", x, image, [1, C], strides=[1, hop])
    return signal.reshape(0, 1, -1) * net.normal(C, 1)


def resize(net, x):
    mode, coordinates = net.choice([("nearest", "asymmetric"), ("linear", "half_pixel"), ("linear", "asymmetric")])
    scales = np.array([1, 1, net.choice([0.5, 2, 3, 1.5])], np.float32)
    return net("Resize", x, None, scales, mode=mode, coordinate_transformation_mode=coordinates, nearest_mode="floor")


def unfold_channels(net, x):
    wide = net("Conv", x, weights(net, 2 * C, C, 1))
    return wide.permute(0, 2, 1).reshape(0, -1, C).permute(0, 2, 1)


def fold_frames(net, x):
    even = cropped(net, x, length(net, x) / 2 * 2)
    return (even.permute(0, 2, 1).reshape(0, -1, 2 * C) @ weights(net, C, 2 * C).T).permute(0, 2, 1)


def flat_product(net, x):
    rows = x.permute(0, 2, 1).reshape(-1, C) @ weights(net, C, C)
    return net("Reshape", net("Tanh", rows), net("Concat", length(net, x, 0), [-1, C], axis=0)).permute(0, 2, 1)


def across_channels(net, x):
    """A recurrence within each frame, in both directions, with the frames of the whole batch as its own batch."""
    sequences = x.permute(1, 0, 2).reshape(C, -1, 1)
    initial = net("Expand", net.normal(2, 1, 1), net("Concat", [2], length(net, sequences, 1), [1], axis=0))
    operands = sequences, net.normal(2, 3, 1), net.normal(2, 3, 1), None, None, initial
    y = net("GRU", *operands, hidden_size=1, direction="bidirectional").reduce("Sum", [1, 3], keep=False)
    return net("Reshape", y, net("Concat", [C], length(net, x, 0), [-1], axis=0)).permute(1, 0, 2)


def norm(net, x):
    if net.random() < 0.3:
        return net("Softmax", x, axis=1)
    return net("LayerNormalization", x.permute(0, 2, 1), net.normal(C), net.normal(C), epsilon=0.1).permute(0, 2, 1)


def knob(net, x):
    return net("Tanh", x * net("Sigmoid", net.input(1, C, 1)))


def attention(net, x, back=..., ahead=None):
    back = net.choice([None, 0, 2, 7]) if back is ... else back
    ahead = net.choice([0, 0, 2]) if ahead is None else ahead
    q, k, v = ((x.permute(0, 2, 1) @ weights(net, C, C)).reshape(0, -1, 2, 2).permute(0, 2, 1, 3) for _ in range(3))
    times = positions(net, x)
    distance = times - net("Unsqueeze", times, [1])
    seen = net("LessOrEqual", distance, ahead)
    bias = 0.0
    if back is not None:
        seen = net("And", seen, net("GreaterOrEqual", distance, -back))
        bias = net.choice([0.0, distance.cast(np.float32) * net.normal(2, 1, 1)])
    scores, low = q @ k.permute(0, 1, 3, 2) * 0.5, net.choice([-np.inf, -1e9])
    scores = scores + net("Where", seen, bias, low) if net.random() < 0.6 else net("Where", seen, scores, low)
    return (net("Softmax", scores) @ v).permute(0, 1, 3, 2).reshape(0, C, -1)


def join(net, a, b):
    size = net("Min", length(net, a), length(net, b))
    a, b = cropped(net, a, size), cropped(net, b, size)
    return a + b if net.random() < 0.6 else net("Conv", net("Concat", a, b, axis=1), weights(net, C, 2 * C, 1))


def branches(net, x):
    steady = [lambda net, x: conv(net, x, 1), lambda net, x: x, conv_2d, pad, shift, recurrent, attention]
    return join(net, net.choice(steady)(net, x), net.choice(steady)(net, net.choice(steady)(net, x)))


def u_net(net, x):
    stride = net.randint(2, 4)
    inner = net.choice([recurrent, branches, norm])(net, conv(net, x, stride))
    return join(net, x, conv_transpose(net, inner, stride))


LAYERS = [
    *(conv, conv_2d, conv_transpose, pool, pad, crop, shift, recurrent, running_mean, spectrum, overlap_add, resize),
    *(unfold_channels, fold_frames, flat_product, across_channels, norm, knob, attention, branches, u_net),
]


# Small networks, for tests that are not about layers.
def causal(net, x):
    return recurrent(net, net("Conv", x, weights(net, C, C, 3), net.normal(C), pads=[40, 0], dilations=[20]))


def centred(net, x):
    for stride in (2, 1):
        x = net("Tanh", net("Conv", x, weights(net, C, C, 5), net.normal(C), pads=[2, 2], strides=[stride]))
    return x
