"""What each stored file was made from. A case is recorded once, so editing it later changes nothing: add another."""

import graphmill
import ml_dtypes
import numpy as np

from tests.stored.recording import TOLERANCES, Recording
from tests.support.arrays import integers, normal
from tools.zoo.authoring import parse
from tools.zoo.reference import OnnxRuntime

CASES = {}


def case(record):
    CASES[record.__name__] = record
    return record


def model(inputs, nodes, **constants):
    """From ONNX's text form. Its outputs are the values whose names begin with "y"."""
    arrays = {name: np.float32(x) if isinstance(x, float) else x for name, x in constants.items()}
    made = parse(f"main ({inputs}) => () {{ {nodes} }}", 23, **arrays)
    for name in (name for node in made.graph.node for name in node.output if name.startswith("y")):
        made.graph.output.add(name=name)
    return made.SerializeToString()


def compiled(source, **options):
    return Recording(graphmill.compile(source, **{"debug_info": False, **options}))


def recorded(source, *runs, tolerance=TOLERANCES["f32"], **options):
    recording = compiled(source, **options)
    for inputs in runs:
        recording.run(inputs, OnnxRuntime(source).run(inputs), tolerance)
    return recording


def each(operators, operands, tag=""):
    return "".join(f" y{tag}_{name} = {name}({operands})" for name in operators.split())


@case
def programs():
    source = model(
        "float[19] a, float[19] b, float[19] small, int32[19] i, int32[19] j, uint32[19] u, uint32[19] n",
        "positive = Exp(a)  large = Cosh(a)  less = Less(a, b)  equal = Equal(i, j)"
        + each("Neg Abs Sign Floor Ceil Round Exp Erf Sin Cos Atan Sinh Cosh Tanh Asinh", "a")
        + each("Sigmoid Softplus HardSwish Gelu", "a")
        + each("Tan Asin Acos Atanh", "small")
        + each("Sqrt Log", "positive")
        + each("Add Sub Mul Div Min Max PRelu", "a, b")
        + each("Add Sub Mul Div Mod Min Max Equal Less LessOrEqual BitwiseAnd BitwiseOr BitwiseXor", "i, j", "int")
        + each("And Or Xor", "less, equal")
        + """ y_Pow = Pow(positive, b)  y_Rem = Mod<fmod = 1>(a, b)  y_Not = Not(less)  y_Where = Where(less, a, b)
        y_Clip = Clip(a, low, high)  y_GeluTanh = Gelu<approximate = "tanh">(a)  y_Cast = Cast<to = 6>(a)
        y_left = BitShift<direction = "LEFT">(u, n)  y_right = BitShift<direction = "RIGHT">(u, n)
        larger = Add(large, high)  y_Acosh = Acosh(larger)  gate = Sigmoid(b)  y_Silu = Mul(b, gate)
        square = Mul(b, b)  y_MulAdd = Add(square, a)""",
        low=-0.5,
        high=0.75,
    )
    j = np.resize(np.int32([3, -2, 1, -4, 2]), 19)
    inputs = {"a": 2 * normal(19), "b": normal(19, seed=1), "i": integers(-4, 5, 19, dtype="i4"), "j": j}
    inputs |= {"u": integers(0, 2**32, 19, dtype="u4"), "n": integers(0, 32, 19, dtype="u4")}
    # The usual tolerance would not tell the two forms of GELU apart.
    return recorded(source, inputs | {"small": np.linspace(-0.9, 0.95, 19, dtype="f")}, tolerance=1e-5)


@case
def element_types():
    """Each as an argument, as a weight, and on both sides of a cast."""
    builder, inputs, outputs = graphmill.Builder(), {}, {}
    names = "float32 float16 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
    for dtype in map(np.dtype, [*names.split(), ml_dtypes.bfloat16]):
        x, weight = integers(-99, 99, 5).astype(dtype), np.array([0, -1, 100, 0, -7]).astype(dtype)
        argument = builder.input(dtype.name, [5], dtype)
        builder.output(f"joined_{dtype}", builder.concatenate([argument, builder.constant(weight)]))
        builder.output(f"cast_{dtype}", argument.cast(np.float64))
        inputs[dtype.name] = x
        outputs |= {f"joined_{dtype}": np.concatenate([x, weight]), f"cast_{dtype}": x.astype(np.float64)}
    return compiled(builder).run(inputs, outputs, tolerance=0)


@case
def panels():
    """Each width, with and without a spare row."""
    sizes = [(7, 1), (7, 2), (7, 3), (7, 6), (7, 13), (7, 35), (16, 1), (16, 4), (16, 8), (16, 35)]
    source = model(
        "float[3, 7] x7, float[3, 16] x16, float[16, 5] b",
        "".join(f" y{k}_{n} = MatMul(x{k}, w{k}_{n})" for k, n in sizes)
        + """ y_batch = MatMul(x7, stack)  y_narrow_batch = MatMul(x16, narrow)  y_packed = MatMul(x16, b)
        biased = Gemm<transB = 1>(x16, rows, bias)  y_fused = Tanh(biased)""",
        **{f"w{k}_{n}": normal(k, n) for k, n in sizes},
        stack=normal(2, 7, 18),
        narrow=normal(2, 16, 3),
        rows=normal(20, 16),
        bias=normal(20),
    )
    return recorded(source, {"x7": normal(3, 7), "x16": normal(3, 16), "b": normal(16, 5)}, debug_info=True)


@case
def windows():
    source = model(
        "float[1, 6, 9] line, float[1, 6, 5, 6] plane, float[1, 2, 3, 3, 4] cube",
        """y_line = Conv<dilations = [2], pads = [3, 1]>(line, w_line)
        c = Conv<strides = [2, 1], pads = [1, 0, 1, 2]>(plane, w_plane, bias)  y_plane = Relu(c)
        y_cube = Conv(cube, w_cube)  y_groups = Conv<group = 2, strides = [2, 2]>(plane, w_groups)
        y_depthwise = Conv<group = 6, pads = [1, 1, 0, 0]>(plane, w_depthwise)
        y_transposed = ConvTranspose<strides = [2]>(line, w_transposed)
        y_max = MaxPool<kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 1]>(plane)
        y_mean = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(plane)
        y_norm = LpPool<kernel_shape = [3, 3], strides = [1, 2]>(plane)
        y_resized = Resize<mode = "linear">(line, , , sizes)""",
        w_line=normal(5, 6, 3),
        w_plane=normal(18, 6, 3, 2),
        bias=normal(18),
        w_cube=normal(3, 2, 2, 3, 2),
        w_groups=normal(10, 3, 2, 3),
        w_depthwise=normal(6, 1, 3, 2),
        w_transposed=normal(6, 2, 5),
        sizes=[1, 6, 13],
    )
    return recorded(source, {"line": normal(1, 6, 9), "plane": normal(1, 6, 5, 6), "cube": normal(1, 2, 3, 3, 4)})


@case
def lines():
    source = model(
        "float[2, 3, 20] x, int32[4, 5] i, float[1, 12, 2] z",
        each("ReduceSum ReduceMean ReduceProd ReduceMin ReduceMax", "x, last")
        + each("ReduceSum ReduceMax", "i", "int")
        + """ y_softmax = Softmax<axis = 1>(x)  y_log = LogSoftmax(x)  y_sums = CumSum(x, one)
        y_layer = LayerNormalization<epsilon = 0.1>(x, scale, bias)  y_rms = RMSNormalization<epsilon = 0.2>(x, scale)
        y_top, y_top_at = TopK(x, three)  y_least, y_least_at = TopK<largest = 0>(x, three)
        y_spectrum = DFT(z)""",
        last=[-1],
        one=1,
        three=[3],
        scale=normal(20),
        bias=normal(20, seed=1),
    )
    return recorded(source, {"x": normal(2, 3, 20), "i": integers(-50, 50, 4, 5, dtype="i4"), "z": normal(1, 12, 2)})


@case
def products_and_bits():
    """These operators are newer than ONNX Runtime."""
    text = """main (float[3, 6] x) => (float[3, 6] products, int32[3, 6] bits) <int64 axis = {1}> {
        products = CumProd(x, axis)  bits = BitCast<to = 6>(x) }"""
    x = normal(3, 6)
    source = parse(text, 26).SerializeToString()
    return compiled(source).run({"x": x}, {"products": np.cumprod(x, 1), "bits": x.view(np.int32)})


@case
def attention():
    source = model(
        "float[1, 2, 3, 8] q, float[1, 2, 5, 8] k, float[1, 2, 5, 4] v, bool[3, 5] mask, "
        "float[1, 2, 3, 8] new_k, float[1, 2, 3, 4] new_v",
        """y_plain = Attention<scale = 0.3>(q, k, v)  y_masked = Attention(q, k, v, mask)
        y_causal, all_k, all_v = Attention<is_causal = 1>(q, new_k, new_v, , k, v)""",
    )
    shapes = {"q": (3, 8), "k": (5, 8), "v": (5, 4), "new_k": (3, 8), "new_v": (3, 4)}
    inputs = {name: normal(1, 2, *shape, seed=len(name)) for name, shape in shapes.items()}
    return recorded(source, inputs | {"mask": np.tri(3, 5, 1, bool)})


@case
def recurrences():
    weights = {
        f"{kind}{gates}": normal(1, 5 * gates, size) / 2 for gates in (1, 3, 4) for kind, size in [("w", 3), ("r", 5)]
    }
    source = model(
        "float[4, 2, 3] x, float[1, 2, 5] h, float[1, 2, 5] c, int32[2] lengths",
        """y_lstm, y_hidden, y_cell = LSTM<hidden_size = 5>(x, w4, r4, b4, , h, c)
        y_back = LSTM<hidden_size = 5, direction = "reverse">(x, w4, r4, b4, lengths)
        y_gru = GRU<hidden_size = 5>(x, w3, r3, b3, , h)
        y_after = GRU<hidden_size = 5, linear_before_reset = 1>(x, w3, r3, b3, lengths, c)
        y_tanh = RNN<hidden_size = 5>(x, w1, r1, , , h)
        y_relu = RNN<hidden_size = 5, activations = ["Relu"]>(x, w1, r1, , , c)""",
        **weights,
        b3=normal(1, 30),
        b4=normal(1, 40),
    )
    states = {"h": normal(1, 2, 5), "c": normal(1, 2, 5, seed=1)}
    return recorded(source, states | {"x": normal(4, 2, 3), "lengths": np.int32([2, 4])})


@case
def indexing():
    source = model(
        "float[4, 5] x, int64[2, 1] rows, float[2, 5] updates, int64[4, 2] at, float[1, 6, 4] boxes, "
        "float[1, 2, 6] scores",
        "".join(
            f' y_{mode} = ScatterND<reduction = "{mode}">(x, rows, updates)'
            for mode in ("none", "add", "mul", "min", "max")
        )
        + """ y_gather = Gather<axis = 1>(x, rows)  y_elements = GatherElements<axis = 1>(x, at)
        y_kept = NonMaxSuppression(boxes, scores, most, overlap, least)""",
        most=[3],
        overlap=np.float32([0.3]),
        least=np.float32([0.2]),
    )
    corners = np.abs(normal(1, 6, 2)) / 2
    inputs = {"x": normal(4, 5), "rows": np.array([[3], [-3]]), "updates": normal(2, 5), "at": integers(-5, 5, 4, 2)}
    boxes = {"boxes": np.concatenate([corners, corners + 1], 2), "scores": np.abs(normal(1, 2, 6))}
    return recorded(source, inputs | boxes)


@case
def sizes():
    """Sizes that follow the inputs, and what they must satisfy."""
    source = model(
        "float[a, b] x, float[c, d] z, float[e, 3] m, float[f] shift",
        """y_broadcast = Add(x, z)  y_product = Gemm(x, m, shift)  y_joined = Concat<axis = 0>(x, x)
        y_flat = Reshape(x, flat)  y_flipped = Slice(x, flat, start, one, minus_two)  y_rest = Slice(x, two, four, one)
        y_turned = Transpose(x)  y_padded = Pad<mode = "reflect">(x, pads)  y_shape = Shape(y_flat)
        y_top, y_at = TopK(x, two)  count = Size(z)  y_range = Range(zero, count, step)
        y_narrow = Cast<to = 6>(y_shape)""",
        flat=[-1],
        start=[-99],
        one=[1],
        minus_two=[-2],
        two=[2],
        four=[4],
        pads=[0, 1, 0, 1],
        zero=0,
        step=1,
    )

    def inputs(x, z, depth, shift):
        return {"x": normal(*x), "z": normal(*z, seed=1), "m": normal(depth, 3, seed=2), "shift": normal(shift)}

    recording = recorded(
        source, inputs((3, 7), (1, 7), 7, 3), inputs((1, 3), (2, 1), 3, 1), inputs((2, 2), (2, 2), 2, 3)
    )
    for wrong in [((3, 7), (2, 7), 7, 3), ((3, 7), (1, 7), 1, 3), ((3, 7), (1, 7), 7, 2), ((3, 1), (1, 1), 1, 3)]:
        recording.call("refuse", inputs(*wrong))
    return recording


@case
def control():
    """Sizes and work that follow the data."""
    source = model(
        "float[6] x, bool flag, int64 turns, int64[2] shape",
        """y_nonzero = NonZero(x)  y_reshaped = Reshape(x, shape)
        y_branch = If(flag) <then_branch = first () => (float[6] t) { t = Neg(x) },
                             else_branch = second () => (float[12] e) { e = Concat<axis = 0>(x, x) }>
        y_sum, y_grown, y_stack = Loop(turns, , x, x) <body = turn (int64 i, bool go, float[6] sum, float[n] list)
            => (bool on, float[6] next, float[m] longer, float[6] emitted) {
                on = Identity(go)  next = Add(sum, x)  longer = Concat<axis = 0>(list, sum)  emitted = Sin(sum) }>""",
    )
    runs = [
        {"x": normal(6, seed=turns).clip(0), "flag": np.array(flag), "turns": np.array(turns), "shape": np.array(shape)}
        for flag, turns, shape in [(True, 3, [2, 3]), (False, 1, [6, 1])]
    ]
    return recorded(source, *runs)


@case
def random():
    """The expected values are those of the distribution, since the sequence is not promised."""
    source = model(
        "",
        "u = RandomUniform<shape = [20000], seed = 3.0>()  square = Mul(u, u)"
        + each("ReduceMean ReduceMax", "u")
        + " y_square = ReduceMean(square)",
    )
    moments = {"y_ReduceMean": 1 / 2, "y_ReduceMax": 1, "y_square": 1 / 3}
    return compiled(source).run({}, {name: np.float32([value]) for name, value in moments.items()}, tolerance=0.03)


@case
def integer_products():
    """Each order in which the rows of a filter are stored."""
    layers = {
        "dense": ("<strides = [2, 1], pads = [1, 1, 0, 1]>", (18, 18, 2, 3)),
        "dilated": ("<dilations = [1, 2]>", (17, 18, 2, 2)),
        "groups": ("<group = 2, pads = [0, 1, 0, 0]>", (34, 9, 3, 2)),
        "depthwise": ("<group = 18, pads = [1, 1, 1, 1]>", (18, 1, 3, 2)),
    }
    source = model(
        "uint8[1, 18, 3, 4] x, uint8[3, 10] a, int8[2, 10, 5] b",
        "".join(f" y_{name} = ConvInteger{options}(x, {name}, zero)" for name, (options, _) in layers.items())
        + """ y_matrix = MatMulInteger(a, matrix, zero)  y_packed = MatMulInteger(a, b)
        y_codes = QLinearMatMul(a, scale, zero, matrix, scale, none, wider, zero)""",
        **{name: integers(-128, 128, *shape, dtype="i1") for name, (_, shape) in layers.items()},
        matrix=integers(-128, 128, 10, 19, dtype="i1"),
        zero=np.uint8(121),
        none=np.int8(0),
        scale=1 / 16,
        wider=2.0,
    )
    inputs = {"x": integers(0, 256, 1, 18, 3, 4, dtype="u1"), "a": integers(0, 256, 3, 10, dtype="u1")}
    return recorded(source, inputs | {"b": integers(-128, 128, 2, 10, 5, dtype="i1")})


@case
def coded_weights():
    """A matrix needs 16,384 weights to be coded."""
    source = model(
        "float[2, 200] x, float[1, 200] a, float[1, 200] b, float[1, 200] c, float[1, 64, 3, 3] image",
        """bytes = DequantizeLinear(w_bytes, by_column, zero)  p = MatMul(x, bytes)  y_bytes = Tanh(p)
        blocks = DequantizeLinear<axis = 0, block_size = 32>(w_nibbles, by_block, zeros)  y_nibbles = MatMul(a, blocks)
        halves = Cast<to = 1>(w_halves)  y_halves = MatMul(b, halves)
        brain = Cast<to = 1>(w_brain)  y_brain = MatMul(c, brain)
        filters = DequantizeLinear(w_filters, scale)  f = Conv<group = 2, pads = [1, 0, 0, 0]>(image, filters)
        y_conv = Relu(f)""",
        w_bytes=integers(0, 256, 200, 83, dtype="u1"),
        by_column=normal(83) / 2000,
        zero=np.full(83, 120, "u1"),
        w_nibbles=integers(0, 16, 200, 83, dtype="u1"),
        by_block=normal(7, 83),
        zeros=integers(5, 11, 7, 83, dtype="u1"),
        w_halves=normal(200, 83).astype("f2"),
        w_brain=normal(200, 83, seed=1).astype(ml_dtypes.bfloat16),
        w_filters=integers(-8, 8, 64, 32, 3, 3, dtype="i1"),
        scale=0.3,
    )
    rows = {name: normal(1, 200, seed=seed) for seed, name in enumerate("abc")}
    return recorded(source, rows | {"x": normal(2, 200), "image": normal(1, 64, 3, 3)})


@case
def half_precision():
    source = model(
        "float[2, 520] x, float[1, 16, 3, 4] image, float[1, 1, 5, 32] q",
        """y_product = MatMul(x, matrix)  y_conv = Conv<pads = [1, 1, 0, 0]>(image, filters)
        y_attention = Attention(q, q, q)""",
        matrix=normal(520, 33),
        filters=normal(33, 16, 2, 2),
    )
    inputs = {"x": normal(2, 520), "image": normal(1, 16, 3, 4), "q": normal(1, 1, 5, 32) / 2}
    return recorded(source, inputs, tolerance=TOLERANCES["half"], precision="half")


@case
def compact_constants():
    builder, x = graphmill.Builder(), normal(1, 130)
    signed, unsigned = integers(-8, 8, 130, 9, dtype="i1"), integers(0, 8, 130, 9, dtype="u1")
    indices, palette = integers(0, 16, 130, 128), normal(16)
    few, many = (normal(130, 9) * (normal(130, 9, seed=1) > least) for least in (2, 0.5))
    constants = {
        "int4": (builder.constant(signed, bits=4).cast("f"), signed),
        "uint3": (builder.constant(unsigned, bits=3).cast("f"), unsigned),
        "palette4": (builder.indexed_constant(indices, palette), palette[indices]),
        "palette2": (builder.indexed_constant(unsigned % 4, palette[:4]), palette[unsigned % 4]),
        "listed": (builder.coo_constant(few.shape, np.argwhere(few), few[few != 0]), few),
        "masked": (builder.coo_constant(many.shape, np.argwhere(many), many[many != 0]), many),
    }
    for name, (constant, _) in constants.items():
        builder.output(f"y_{name}", builder.input(name, x.shape) @ constant)
    return compiled(builder).run(
        dict.fromkeys(constants, x), {f"y_{name}": x @ dense for name, (_, dense) in constants.items()}
    )


@case
def functions():
    """Two that share a weight, one with an in-out argument, and the options that a file holds."""
    x, total, old, new = normal(2, 6), normal(2, 18), normal(6, 18), normal(6, 18, seed=1)
    first, second = graphmill.Builder("first"), graphmill.Builder("second")
    first.output("y", first.input("x", [(1, 4), 6]) @ first.reloadable("weights", old))
    running = second.input("total", total.shape, in_out=True)
    running += second.input("x", x.shape) @ second.reloadable("weights", old)
    second.output("y", running.tanh())
    recording = compiled([first, second], single_thread=True, target="sse4.2")
    for weights in (old, new):
        if weights is new:
            recording.call("reload", {"weights": new})
        recording.say("function first").say("fact single-thread").say("fact baseline kernels")
        recording.run({"x": x}, {"y": x @ weights})
        recording.call("refuse", {"x": normal(5, 6)}).say("function second")
        recording.run({"x": x, "total": total}, {"y": np.tanh(total + x @ weights), "total": total + x @ weights})
    return recording


@case
def declared_states():
    """A history, a growing cache and a plain state."""
    source = model(
        "float[1, 2, n] x, float[1, 2, 4] history, float[1, 2, m] cache, float[1, 2, 1] sum",
        """all = Concat<axis = 2>(history, x)  y_history = Slice(all, kept, end, time)  y_filtered = Conv(all, taps)
        y_cache = Concat<axis = 2>(cache, x)  y_mean = ReduceMean(y_cache, time)
        part = ReduceSum(x, time)  y_sum = Add(sum, part)  y_scaled = Mul(x, sum)""",
        kept=[-4],
        end=[9999],
        time=[2],
        taps=normal(3, 2, 5),
    )
    states = {name: np.zeros((1, 2, size), "f") for name, size in [("history", 4), ("cache", 0), ("sum", 1)]}
    recording = compiled(source, states={f"y_{name}": name for name in states})
    recording.call("stream", {"x": normal(1, 2, 6)})
    for length in (3, 1, 6, 2, 5):
        chunk = {"x": normal(1, 2, length)}
        outputs = OnnxRuntime(source).run(chunk | states)
        states = {name: outputs.pop(f"y_{name}") for name in states}
        recording.call("push", chunk).expect(outputs)
    return recording


@case
def automatic_stream():
    source = model(
        "float[t, 2] x, float gain",
        """turned = Transpose(x)  signal = Unsqueeze(turned, zero)  loud = Mul(signal, gain)
        down = Conv<strides = [2], pads = [2, 2]>(loud, w_down)  frames = Transpose<perm = [2, 0, 1]>(down)
        y_frames = Tanh(frames)  y_recurrent = RNN<hidden_size = 4>(frames, w, r)
        mirrored = Pad<mode = "reflect">(down, pads)  up = ConvTranspose<strides = [3]>(mirrored, w_up)
        y_up = Transpose<perm = [2, 0, 1]>(up)""",
        zero=[0],
        pads=[0, 0, 2, 0, 0, 1],
        w_down=normal(3, 2, 5),
        w_up=normal(3, 2, 4),
        w=normal(1, 4, 3) / 2,
        r=normal(1, 4, 4) / 2,
    )
    inputs = {"x": normal(41, 2), "gain": np.array(0.5, "f")}
    recording = recorded(source, inputs, stream_axes={"x": 0}).call("stream", inputs | {"x": normal(14, 2)})
    # Frame i reads the samples from 2i - 2 to 2i + 2.
    recording.say("fact timing y_frames axis 0 rate 1 2 delay 1 lookahead 1 field 5")
    for chunk in np.split(inputs["x"], [1, 1, 8, 10, 24, 27]):
        recording.call("push", inputs | {"x": chunk})
    return recording.say("flush").expect(OnnxRuntime(source).run(inputs))


@case
def declarations():
    """What a Core ML model says about its arguments."""
    from coremltools.models import datatypes
    from coremltools.models.neural_network import NeuralNetworkBuilder, flexible_shape_utils

    images = {"gray": (1, 10), "rgb": (3, 20), "bgr": (3, 30)}
    features = [(name, datatypes.Array(*shape)) for name, shape in [("x", (2, 8)), ("logits", (3,))]]
    features += [(name, datatypes.Array(1, channels, 2, 2)) for name, (channels, _) in images.items()]
    outputs = [(name, None) for name in ["scores", "y_x", *(f"y_{name}" for name in images)]]
    network = NeuralNetworkBuilder(
        features, outputs, "classifier", disable_rank5_shape_mapping=True, use_float_arraytype=True
    )
    for name in ["x", *images]:
        network.add_activation(name, "TANH", name, f"y_{name}")
    network.add_softmax_nd("softmax", "logits", "scores", -1)
    network.set_class_labels(["cat", "Hündin", "sea lion"], "best")
    network.spec.neuralNetworkClassifier.imageInputShapeMapping = 1
    for feature, (_, space) in zip(network.spec.description.input[2:], images.values(), strict=True):
        image = feature.type.imageType
        image.width, image.height, image.colorSpace = 2, 2, space
    flexible_shape_utils.add_multiarray_ndshape_enumeration(network.spec, "x", [(1, 4), (3, 4)])

    recording = compiled(network.spec.SerializeToString())
    facts = ["image gray 1", "image rgb 2", "image bgr 3", "default x 2 8", "shape x 1 4", "shape x 3 4", "shape x 2 8"]
    for fact in [*facts, "label 0 cat", "label 1 Hündin", "label 2 sea lion"]:
        recording.say("fact", fact)
    inputs = {"x": normal(3, 4)} | {name: normal(1, channels, 2, 2) for name, (channels, _) in images.items()}
    logits = {"logits": np.float32([0, 2, 1])}
    recording.run(inputs | logits, {f"y_{name}": np.tanh(x) for name, x in inputs.items()} | {"best": np.array([1])})
    return recording.call("refuse", inputs | logits | {"x": normal(3, 8)})
