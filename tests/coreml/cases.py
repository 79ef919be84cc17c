"""Single operations, each with its expected result, or with none if coremltools can evaluate it."""

from dataclasses import dataclass

import numpy as np
from coremltools.converters.mil.mil import types

from tests.coreml import definitions as d
from tests.coreml.programs import IOS15, IOS16, IOS17, IOS18, integers
from tests.support.arrays import normal


@dataclass
class Case:
    operation: str
    expected: object
    parameters: dict
    fed: list  # The parameters that are inputs. The others are constants.
    target: int


CASES = []


def case(operation, expected=None, /, fed=None, target=IOS17, **parameters):
    """By default, only the first parameter is an input."""
    fed = list(parameters)[:1] if fed is None else fed.split()
    CASES.append(Case(operation, expected, parameters, fed, target))


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int32)


X, IMAGE = normal(2, 3, 4) * 3, normal(2, 4, 7, 6)
WHOLE = integers(-9, 9, 2, 3, 4)
TRUTHS = X > 0


def elementwise():
    for name in ["abs", "atan", "ceil", "cos", "cosh", "erf", "exp", "exp2", "floor", "relu", "round", "sigmoid"]:
        case(name, x=X)
    for name in ["sign", "sin", "sinh", "square", "tan", "tanh"]:
        case(name, x=X)
    for name in ["softplus", "softsign", "identity", "inverse", "shape"]:
        case(name, x=X)
    for name in ["acos", "asin", "atanh"]:
        case(name, x=np.tanh(X / 3))
    for name in ["log", "rsqrt", "sqrt"]:
        case(name, x=abs(X))
    for name in ["log", "rsqrt", "inverse"]:
        case(name, x=abs(X), epsilon=0.25)
    for name in ["abs", "sign", "square"]:
        case(name, x=WHOLE)
    case("relu6", x=X * 3)
    case("silu", X * d.sigmoid(X), x=X)
    for name in ["elu", "leaky_relu", "threshold", "thresholded_relu"]:
        case(name, x=X, alpha=0.4)
    for name in ["clamped_relu", "clip", "linear_activation", "scaled_tanh", "sigmoid_hard"]:
        case(name, x=X, alpha=0.3, beta=0.7)
    for mode in ["EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION"]:
        case("gelu", x=X, mode=mode)
    case("prelu", x=IMAGE, alpha=normal(4))
    case("softplus_parametric", x=IMAGE, alpha=normal(4), beta=normal(4, seed=1))
    for name in ["add", "sub", "mul", "floor_div", "mod", "maximum", "minimum"]:
        case(name, x=X, y=normal(3, 1), fed="x y")
        case(name, x=WHOLE, y=ints(-4, 3, 2, -1), fed="x y")
    case("real_div", x=X, y=normal(4), fed="x y")
    case("pow", x=abs(X), y=normal(4), fed="x y")
    case("pow", x=X, y=2.0)
    for name in ["equal", "not_equal", "greater", "greater_equal", "less", "less_equal"]:
        case(name, x=WHOLE // 3, y=ints(-1, 0, 1, 2), fed="x y")
    for name in ["logical_and", "logical_or", "logical_xor"]:
        case(name, x=TRUTHS, y=TRUTHS[0], fed="x y")
    case("logical_not", x=TRUTHS)
    for dtype in ["int32", "bool", "int16", "int8"]:
        case("cast", x=X, dtype=dtype)
    for dtype in ["fp32", "fp16", "uint16", "uint8"]:
        case("cast", x=WHOLE, dtype=dtype)
    case("select", cond=TRUTHS, a=X, b=normal(4), fed="cond a")
    case("non_zero", x=WHOLE // 5)


def reductions():
    for name in ["l1_norm", "l2_norm", "log_sum", "log_sum_exp", "max", "mean", "min", "prod", "sum", "sum_square"]:
        case(f"reduce_{name}", x=abs(X), axes=[-1, 0])
        case(f"reduce_{name}", x=abs(X), keep_dims=True)
    case("reduce_sum", x=WHOLE, axes=[1])
    for name in ["argmax", "argmin"]:
        case(f"reduce_{name}", x=X)
        case(f"reduce_{name}", x=X, axis=1, keep_dims=True, output_dtype="uint16")
    case("argsort", x=X, axis=1)
    case("argsort", x=X, ascending=True)
    case("topk", x=X, k=2, axis=1)
    case("topk", x=X, k=3, ascending=True, return_indices=False)
    case("cumsum", x=X, axis=1, reverse=True)
    case("cumsum", X.cumsum(2) - X, x=X, axis=-1, exclusive=True)
    case("softmax", x=X, axis=1)


def shapes():
    case("const", val=X, fed="")
    case("fill", shape=ints(2, 3), value=1.5)
    case("fill_like", ref_tensor=X, value=7)
    case("range_1d", start=np.array(9, np.int32), end=np.array(-2, np.int32), step=-3, fed="start end")
    case("range_1d", start=np.array(0.5, np.float32), end=3.0, step=0.75)
    case("reshape", x=X, shape=[0, -1, 2], target=IOS15)
    case("reshape", X.reshape(1, 1, 6, 4), x=X, shape=[0, 1, -1, 0])
    case("reshape", X.reshape(6, 4), x=X, shape=ints(-1, 0), fed="x shape")
    like = {"ref_tensors": [normal(5, 4, 2), normal(1, 3)], "begins": [1, 1], "ends": [3, 0]}
    case("reshape_like", X.reshape(4, 2, 3), x=X, **like, end_masks=[False, True])
    for axis in (-1, 0, 2):
        case("flatten2d", X.reshape(np.prod(X.shape[:axis], dtype=int), -1), x=X, axis=axis)
    case("expand_dims", x=X, axes=[-1, 1])
    case("squeeze", x=normal(1, 3, 1, 2))
    case("squeeze", normal(1, 3, 1)[0], x=normal(1, 3, 1), axes=[0, 1])
    case("transpose", x=X, perm=[-1, 0, 1])
    case("reverse", x=X, axes=[0, -1])
    case("reverse", x=X)
    case("concat", values=[X, normal(2, 1, 4)], axis=-2)
    case("concat", np.stack([X, -X], 2).reshape(2, 6, 4), values=[X, -X], axis=1, interleave=True)
    case("concat", values=[np.array(1, np.int32), np.array(2, np.int32)], axis=0)
    case("stack", values=[X, -X], axis=-1)
    case("split", x=X, num_splits=2, axis=-1)
    case("split", x=X, split_sizes=[1, 2], axis=1)
    case("tile", x=X, reps=ints(2, 1, 3), fed="x reps")
    for mode in ["constant", "reflect", "replicate"]:
        case("pad", x=X, pad=[2, 0, 1, 3], mode=mode, constant_val=1.5)
    case("pad", x=X, pad=ints(0, 1, 2, 0, 1, 3), fed="x pad")
    case("crop", IMAGE[..., 1:5, :3], x=IMAGE, crop_height=[1, 2], crop_width=[0, 3])
    windows = np.lib.stride_tricks.sliding_window_view(IMAGE, 3, 2)[:, :, ::2]
    case("sliding_windows", windows.swapaxes(-1, -2), x=IMAGE, axis=2, size=3, stride=2)

    image = normal(2, 3, 4, 6)
    phases = np.stack([image[..., i::2, j::2] for i in range(2) for j in range(2)], 1)
    inner, outer = phases.reshape(2, 12, 2, 3), phases.swapaxes(1, 2).reshape(2, 12, 2, 3)
    case("space_to_depth", inner, x=image, block_size=2)
    case("depth_to_space", image, x=inner, block_size=2)
    case("pixel_unshuffle", outer, x=image, downscale_factor=np.uint32(2))
    case("pixel_shuffle", image, x=outer, upscale_factor=2)
    margins = [[1, 1], [0, 3]]
    padded = np.pad(image, [(0, 0), (0, 0), *margins])
    batches = np.concatenate([padded[..., i::2, j::3] for i in range(2) for j in range(3)])
    case("space_to_batch", batches, x=image, block_shape=[2, 3], paddings=margins)
    case("batch_to_space", image, x=batches, block_shape=[2, 3], crops=margins)


def indexing():
    yes, no = True, False
    for fed in ("x", "x begin end"):
        case("slice_by_index", x=X, begin=ints(0, -2, 3), end=ints(9, 3, 0), stride=[1, 1, -2], fed=fed)
        masks = {"begin_mask": [no, yes, no], "end_mask": [no, yes, yes], "squeeze_mask": [yes, no, no]}
        case("slice_by_index", x=X, begin=ints(-1, 1, 1), end=ints(0, 1, 1), stride=[1, -1, 2], **masks, fed=fed)
    for fed in ("x", "x begin size"):
        case("slice_by_size", x=X, begin=ints(1, -2, 0), size=ints(1, -1, 3), fed=fed)
    for index, begin, end, stride, squeezed in [
        (np.s_[:, 1:3], [0, -2, 0], [2, 3, 4], [1, 1, 1], [no, no, no]),
        (np.s_[1, :, 3:0:-2], [1, 0, 3], [0, 3, 0], [1, 1, -2], [yes, no, no]),
    ]:
        update = normal(*X[index].shape)
        bounds = {"begin": ints(*begin), "end": ints(*end), "stride": stride, "squeeze_mask": squeezed}
        for fed in ("x update", "x update begin end"):
            expected = d.scattered(X, index, update, "update")
            case("slice_update", expected, x=X, update=update, **bounds, fed=fed, target=IOS18)

    case("gather", x=X, indices=integers(-3, 3, 2, 5), axis=1, fed="x indices", target=IOS15)
    case("gather", x=X, indices=integers(0, 4, 5, dtype=np.uint16), axis=-1, fed="x indices")
    case("gather", x=IMAGE, indices=integers(0, 6, 2, 3, 5), axis=3, batch_dims=1, fed="x indices")
    case("gather_along_axis", x=X, indices=integers(0, 3, 2, 5, 4), axis=1, fed="x indices")
    pairs = integers(0, 2, 2, 5, 2)
    case("gather_nd", X[pairs[..., 0], pairs[..., 1]], x=X, indices=pairs, fed="x")
    case("gather_nd", X[[[0], [1]], pairs[..., 0], pairs[..., 1]], x=X, indices=pairs, batch_dims=1)
    for mode in ["update", "add", "sub", "mul", "div", "max", "min"]:
        rows, updates = ints(2, 0, 1 if mode == "update" else 2), normal(2, 3, 4, seed=1)
        expected = d.scattered(X, np.s_[:, rows], updates, mode)
        case("scatter", expected, data=X, indices=rows, updates=updates, axis=1, mode=mode, fed="data indices updates")
    places, updates = integers(0, 4, 2, 3, 2), normal(2, 3, 2)
    expected = d.scattered(X, (*np.indices(places.shape)[:2], places), updates, "add")
    case("scatter_along_axis", expected, data=X, indices=places, updates=updates, axis=-1)
    expected = d.scattered(X, (pairs[..., 0], pairs[..., 1]), normal(2, 5, 4), "max")
    case("scatter_nd", expected, data=X, indices=pairs, updates=normal(2, 5, 4), mode="max")
    lengths = ints(1, 2, 0, 2)
    expected = np.stack([np.concatenate([X[:n, :, i][::-1], X[n:, :, i]]) for i, n in enumerate(lengths)], -1)
    case("reverse_sequence", expected, x=X, lengths=lengths, seq_axis=0, batch_axis=2, fed="x lengths")
    expected = np.where(np.arange(5)[:, None] == WHOLE[0, :, None], 2.0, -1.0)
    case("one_hot", expected, indices=WHOLE[0], one_hot_vector_size=5, axis=1, on_value=2.0, off_value=-1.0)
    for lower, upper in ((0, -1), (-1, 1), (1, 0)):
        case("band_part", x=X, lower=lower, upper=upper)


def windows():
    weight, bias = normal(6, 2, 3, 2), normal(6)
    for pad_type, pads in [
        ("valid", [(0, 0), (0, 0)]),
        ("custom", [(1, 2), (0, 3)]),
        ("same", [(1, 1), (0, 1)]),
        ("same_lower", [(1, 1), (1, 0)]),
    ]:
        padding = {"pad_type": pad_type} | ({"pad": np.ravel(pads).tolist()} if pad_type == "custom" else {})
        expected = d.conv(IMAGE, weight, [2, 1], pads, groups=2, bias=bias)
        case("conv", expected, x=IMAGE, weight=weight, bias=bias, strides=[2, 1], groups=2, **padding)
        pads = [(1, 2), (0, 1)] if pad_type == "custom" else pads
        padding |= {"pad": [1, 2, 0, 1]} if pad_type == "custom" else {}
        pool = {"x": IMAGE, "kernel_sizes": [3, 2], "strides": [2, 1], **padding}
        zeros, gaps = (d.taps(IMAGE, [3, 2], [2, 1], pads, fill=fill) for fill in (0, np.nan))
        case("max_pool", np.nanmax(gaps, -1), **pool)
        case("avg_pool", zeros.mean(-1), **pool)
        case("avg_pool", np.nanmean(gaps, -1), **pool, exclude_padding_from_average=True)
        case("l2_pool", np.linalg.norm(zeros, axis=-1), **pool)
    expected = np.nanmax(d.taps(IMAGE, [2, 2], [2, 2], [(0, 1), (0, 0)], fill=np.nan), -1)
    case("max_pool", expected, x=IMAGE, kernel_sizes=[2, 2], strides=[2, 2], pad_type="valid", ceil_mode=True)
    expected = d.conv(X, normal(5, 3, 2), [1], [(1, 1)], [2])
    case("conv", expected, x=X, weight=normal(5, 3, 2), dilations=[2], pad_type="same", fed="x")
    volume, cube = normal(1, 2, 4, 5, 3), normal(3, 2, 2, 2, 2)
    case("conv", d.conv(volume, cube, [1] * 3, [(0, 0)] * 3), x=volume, weight=cube, fed="x weight")

    weight = normal(4, 3, 3, 5)
    for starts, sizes, options in [
        ((0, 0), (15, 15), {}),
        ((1, 2), (12, 13), {"pad_type": "custom", "pad": [1, 2, 2, 0]}),
        ((0, 1), (14, 12), {"pad_type": "same"}),
        ((1, 2), (13, 11), {"pad_type": "same", "output_shape": [2, 6, 13, 11]}),
        ((0, 0), (16, 15), {"output_shape": [2, 6, 16, 15]}),
    ]:
        expected = d.conv_transpose(IMAGE, weight, (2, 2), starts, sizes, groups=2)
        case("conv_transpose", expected, x=IMAGE, weight=weight, strides=[2, 2], groups=2, **options)


def layers():
    case("linear", x=X, weight=normal(5, 4), bias=normal(5))
    case("matmul", x=X, y=normal(5, 1, 6, 3), transpose_x=True, transpose_y=True, fed="x y")
    case("matmul", x=normal(3), y=X)
    case("einsum", values=[IMAGE, normal(1, 6, 7, 5)], equation="nchw,nwhu->nchu")
    case("einsum", values=[X, normal(4, 1, 5)], equation="chw,whr->chr")
    gamma, beta, mean, variance = abs(normal(4, 4))[..., None, None]
    moments = {"mean": mean.ravel(), "variance": variance.ravel()}
    affine = {"gamma": gamma.ravel(), "beta": beta.ravel()}
    case("batch_norm", (IMAGE - mean) / np.sqrt(variance + 1e-5), x=IMAGE, **moments)
    expected = (IMAGE - mean) / np.sqrt(variance + 0.1) * gamma + beta
    case("batch_norm", expected, x=IMAGE, **moments, **affine, epsilon=0.1)
    case("instance_norm", d.standardized(IMAGE, (2, 3)), x=IMAGE)
    case("instance_norm", d.standardized(IMAGE, (2, 3), 0.1) * gamma + beta, x=IMAGE, **affine, epsilon=0.1)
    case("layer_norm", x=X, axes=[-1], gamma=normal(4), beta=normal(4, seed=1))
    case("layer_norm", x=IMAGE, axes=[1, 3], gamma=normal(4, 6), epsilon=0.1)
    case("l2_norm", x=IMAGE, epsilon=0.5)
    expected = d.local_response_norm(IMAGE, 3, 0.5, 0.6, 2)
    case("local_response_norm", expected, x=IMAGE, size=3, alpha=0.5, beta=0.6, k=2.0)
    for batch in ((2,), (2, 3), (2, 3, 2)):
        operands = {"query": normal(*batch, 5, 4), "key": normal(*batch, 6, 4), "value": normal(*batch, 6, 3)}
        for mask in ({}, {"attn_mask": normal(5, 6)}, {"attn_mask": normal(*batch[-1:], 5, 6) > -1}):
            case("scaled_dot_product_attention", **operands, **mask, fed="query key value", target=IOS18)


def recurrent():
    x, h, c = normal(5, 2, 3), normal(2, 4), normal(2, 4, seed=1)

    def weights(gates, seed=0):
        shapes = {"weight_ih": (gates * 4, 3), "weight_hh": (gates * 4, 4), "bias": (gates * 4,)}
        return {name: normal(*shape, seed=seed) / 2 for name, shape in shapes.items()}

    def hard(x):
        return np.clip(0.2 * x + 0.5, 0, 1)

    whole = {"x": x, "initial_h": h, "output_sequence": True}
    for name, function in (("tanh", np.tanh), ("relu", lambda x: x.clip(0)), ("sigmoid", d.sigmoid)):
        case("rnn", d.rnn(x, h, **weights(1), activation=function), **whole, **weights(1), activation=name)
    case("rnn", d.rnn(x[::-1], h, **weights(1)), **whole, **weights(1), direction="reverse")
    last = d.gru(x, h, **weights(3))[1]
    case("gru", [last[None], last], x=x, initial_h=h, **weights(3), fed="x initial_h")
    case("gru", d.gru(x, h, **weights(3), gate=hard), **whole, **weights(3), recurrent_activation="hard_sigmoid")
    after = weights(3) | {"input_bias": normal(12, seed=2)}
    case("gru", d.gru(x, h, **after), **whole, **after, reset_after=True, target=IOS18)
    case("lstm", d.lstm(x, h, c, **weights(4)), **whole, initial_c=c, **weights(4))
    expected = d.lstm(x[::-1], h, c, **weights(4), peephole=normal(3, 4), clip=0.5, gate=hard)
    unusual = {"peephole": normal(3, 4).ravel(), "clip": 0.5, "recurrent_activation": "hard_sigmoid"}
    case("lstm", expected, **whole, initial_c=c, **weights(4), **unusual, direction="reverse")
    there, back = d.lstm(x, h, c, **weights(4)), d.lstm(x[::-1], c, h, **weights(4, 1))
    both = {"initial_h": np.hstack([h, c]), "initial_c": np.hstack([c, h]), "direction": "bidirectional"}
    both |= weights(4) | {f"{name}_back": value for name, value in weights(4, 1).items()}
    states = [np.hstack(pair) for pair in zip(there[1:], back[1:], strict=True)]
    case("lstm", [np.concatenate([there[0], back[0][::-1]], 2), *states], x=x, **both, output_sequence=True)
    case("lstm", [states[0][None], *states], x=x, **both)


def images():
    modes = ["STRICT_ALIGN_CORNERS", "ALIGN_CORNERS", "DEFAULT", "OFFSET_CORNERS", "UNALIGN_CORNERS"]
    for mode in modes:
        for height, width in ((1, 11), (7, 4)):
            sizes = {"target_size_height": height, "target_size_width": width}
            case("resize_bilinear", d.resized(IMAGE, height, width, mode), x=IMAGE, **sizes, sampling_mode=mode)
        crop = {"x": IMAGE, "target_height": 5, "target_width": 3, "sampling_mode": mode}
        expected = [d.resized(IMAGE[1, :, 1:5, 2:6], 5, 3, mode), d.resized(IMAGE[0], 5, 3, mode)]
        boxes = {"boxes": floats([1, 2, 4, 5], [0, 0, 6, 5]), "box_indices": ints(1, 0)}
        case("crop_resize", np.stack(expected), **crop, **boxes, fed="x boxes box_indices")
    crop = {"x": IMAGE, "target_height": 3, "target_width": 3, "sampling_mode": "ALIGN_CORNERS", "target": IOS16}
    expected = d.interpolated(IMAGE, [1.5, 3, 4.5], [2.5, 5, 7.5])[None]
    expected[..., 2] = 9
    region = floats(2, 1, 2, 1).reshape(1, 1, 4, 1, 1)
    scaling = {"normalized_coordinates": True, "spatial_scale": 0.5, "pad_value": 9.0}
    case("crop_resize", expected, **crop, roi=region, **scaling, box_coordinate_mode="CENTER_SIZE_WIDTH_FIRST")
    region = floats(1, 4, 5, 2, 1).reshape(1, 1, 5, 1, 1)
    expected = IMAGE[None, 1:, :, 5:0:-2, 4:1:-1]
    case("crop_resize", expected, **crop, roi=region, box_coordinate_mode="CORNERS_WIDTH_FIRST")

    nearest = IMAGE[..., [1, 3, 5], :][..., [0, 1, 1, 2, 3, 3, 4, 5, 5]]
    case("resize_nearest_neighbor", nearest, x=IMAGE, target_size_height=3, target_size_width=9)
    two = np.uint32(2)
    case("resize", nearest, x=IMAGE, shape=ints(1, 3, 9), resized_dims=two, interpolation_mode="NEAREST_NEIGHBOR")
    case("resize", d.resized(IMAGE, 7, 9, "DEFAULT"), x=IMAGE, shape=ints(0, 9), resized_dims=two, fed="x shape")
    expected = IMAGE.repeat(2, 2).repeat(3, 3)
    case("upsample_nearest_neighbor", expected, x=IMAGE, scale_factor_height=2, scale_factor_width=3)
    scales = {"x": IMAGE, "scale_factor_height": 1.5, "scale_factor_width": 2.0}
    case("upsample_nearest_neighbor", IMAGE[:, :, np.arange(10) * 7 // 10].repeat(2, 3), **scales)
    case("upsample_bilinear", d.resized(IMAGE, 10, 12, "ALIGN_CORNERS"), **scales)
    case("upsample_bilinear", d.resized(IMAGE, 10, 12, "UNALIGN_CORNERS"), **scales, align_corners=False)
    expected = d.resized(IMAGE, 10, 12, "DEFAULT")
    case("upsample_bilinear", expected, **scales, align_corners=False, half_pixel_centers=False)

    points, sizes = normal(2, 3, 4, 2), np.array([6, 7])
    for padding, coordinates, corners, sampling, pixels in [
        ("constant", "normalized_minus_one_to_one", True, "bilinear", (points + 1) / 2 * (sizes - 1)),
        ("border", "normalized_minus_one_to_one", False, "nearest", (points + 1) / 2 * sizes - 0.5),
        ("reflection", "normalized_zero_to_one", False, "bilinear", points * sizes - 0.5),
        ("symmetric", "unnormalized", True, "bilinear", points),
    ]:
        expected = d.resampled(IMAGE, pixels[..., 0], pixels[..., 1], padding, 2.0, sampling == "nearest")
        options = {"padding_mode": padding, "coordinates_mode": coordinates, "sampling_mode": sampling}
        options |= {"align_corners": corners, "padding_value": 2.0}
        case("resample", expected, x=IMAGE, coordinates=points, **options, fed="x coordinates")
    grid = np.stack([*np.meshgrid(np.linspace(-1, 1, 4), np.linspace(-1, 1, 3)), np.ones((3, 4))], -1)
    options = {"sampling_mode": "bilinear", "padding_mode": "constant", "padding_value": 0.0, "align_corners": True}
    options |= {"coordinates_mode": "normalized_minus_one_to_one", "output_height": 3, "output_width": 4}
    for matrices in (normal(1, 6), normal(2, 6)):
        pixels = (np.einsum("hwk,bjk->bhwj", grid, np.resize(matrices, (2, 2, 3))) + 1) / 2 * (sizes - 1)
        expected = d.resampled(IMAGE, pixels[..., 0], pixels[..., 1], "constant")
        case("affine", expected, x=IMAGE, transform_matrix=matrices, **options, fed="x transform_matrix")

    boxes, scores = abs(normal(2, 20, 4)) + floats(0, 0, 1, 1), normal(2, 20, 3)
    for per_class, least, limit in ((False, 0.2, 25), (True, 0.2, 8), (True, 9.0, 2)):
        options = {"iou_threshold": 0.3, "max_boxes": limit, "per_class_suppression": per_class, "fed": "boxes scores"}
        expected = d.detections(boxes, scores, 0.3, least, limit, per_class)
        older = {"score_threshold": least, "target": IOS15}
        case("non_maximum_suppression", expected, boxes=boxes, scores=scores, **options, **older)
        kept, merits, indices, _ = d.detections(boxes, scores, 0.3, -np.inf, limit, per_class)
        case("non_maximum_suppression", [kept.mT, merits.mT, indices], boxes=boxes.mT, scores=scores.mT, **options)


def codes(name, *shape):
    """Of the whole range of a type, which may have fewer than 8 bits."""
    builtin = types.string_to_builtin(name)
    limits = types.type_mapping.builtin_to_range(builtin)
    return integers(limits.low, limits.high + 1, *shape, dtype=types.nptype_from_builtin(builtin))


def compression():
    old, new = {"fed": "", "target": IOS16}, {"fed": "", "target": IOS18}
    by_row = {"scale": abs(normal(3)) / 20, "zero_point": codes("uint8", 3), "axis": 1}
    case("quantize", input=X, **by_row, output_dtype="uint8")
    case("quantize", input=X, scale=0.03, output_dtype="int8")
    case("dequantize", input=codes("uint8", 2, 3, 4), **by_row)
    case("dequantize", input=codes("int8", 40, 50), scale=0.03, fed="")
    case("constexpr_affine_dequantize", quantized_data=codes("uint8", 40, 3, 50), **by_row, **old)
    case("constexpr_cast", source_val=X.astype(np.float16), output_dtype="fp32", **old)
    shape = np.array([5, 8], np.uint32)
    for bits in (1, 2, 4, 6, 8):
        case("constexpr_lut_to_dense", indices=codes("uint8", 5 * bits), lut=normal(2**bits), shape=shape, **old)
    mask = codes("uint8", 5)
    case("constexpr_sparse_to_dense", nonzero_data=normal(np.unpackbits(mask).sum()), mask=mask, shape=shape, **old)

    for name in ["int4", "uint4", "int8", "uint8"]:
        blocks = {"scale": normal(40, 3), "offset": codes(name, 40, 3)}
        case("constexpr_blockwise_shift_scale", data=codes(name, 40, 48), **blocks, **new)
    case("constexpr_blockwise_shift_scale", data=codes("int4", 2, 4), scale=normal(1, 2), offset=normal(1, 2), **new)
    for bits in (1, 2, 3, 4, 6, 8):
        case("constexpr_lut_to_dense", indices=codes(f"uint{bits}", 40, 30), lut=normal(4, 1, 2**bits, 1), **new)
    for axis in (0, -1):
        case("constexpr_lut_to_dense", indices=codes("uint2", 6, 4), lut=normal(3, 2, 4, 2), vector_axis=axis, **new)
    mask = codes("uint1", 6, 8)
    count = int(mask.sum())
    case("constexpr_sparse_to_dense", nonzero_data=normal(count), mask=mask, **new)
    blocks = {"scale": normal(6, 2), "offset": codes("int4", 6, 2)}
    case("constexpr_sparse_blockwise_shift_scale", data_mask=mask, nonzero_data=codes("int4", count), **blocks, **new)
    indices = {"indices_mask": mask, "indices_nonzero_data": codes("uint3", count)}
    case("constexpr_lut_to_sparse", **indices, lut=normal(2, 1, 8, 1), **new)
    case("constexpr_lut_to_sparse", **indices, lut=normal(1, 2, 8, 3), vector_axis=0, **new)


for family in (elementwise, reductions, shapes, indexing, windows, layers, recurrent, images, compression):
    family()
