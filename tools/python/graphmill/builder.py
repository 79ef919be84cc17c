"""Defines a function in code, with no model file. `graphmill.compile` takes the result.

>>> builder = Builder()
>>> x = builder.input("x", (None, 3))
>>> builder.output("y", (x @ weights + 1).relu())
"""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Sequence
from ctypes import byref, c_double, c_void_p
from typing import Any, Literal, NamedTuple, SupportsIndex, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from graphmill import _native
from graphmill._native import DYNAMIC, END, array, choice, integer, integers, text
from graphmill.errors import InvalidArgumentError

Operand: TypeAlias = "Tensor | ArrayLike"
Axes: TypeAlias = int | Sequence[int]
Padding: TypeAlias = Literal["valid", "same", "same_lower"] | int | Sequence[int | tuple[int, int]]
PadMode: TypeAlias = Literal["constant", "reflect", "replicate"]
ScatterMode: TypeAlias = Literal["update", "add", "subtract", "multiply", "divide", "min", "max"]


class Size(NamedTuple):
    """A flexible size. Axes that have the same name have the same size."""

    min: int | None = None
    max: int | None = None
    name: str | None = None


class Direction(NamedTuple):
    """One direction of a recurrent layer with H hidden units."""

    input_weights: Operand  # [gates * H, features]
    state_weights: Operand  # [gates * H, H]
    input_bias: Operand | None = None
    state_bias: Operand | None = None
    hidden: Operand | None = None  # [batch, H]
    memory: Operand | None = None
    gate_order: str | None = None  # By default "ifog" for an LSTM and "rnz" for a GRU. PyTorch has "ifgo" and "rzn".


class Builder:
    """One function under construction."""

    def __init__(self, function: str = "main") -> None:
        self._as_parameter_ = c_void_p()
        _native.call("make", text(function), byref(self._as_parameter_))
        weakref.finalize(self, _native.function("builder_destroy", None), self._as_parameter_)

    def input(
        self,
        name: str,
        shape: Sequence[int | str | tuple[int | None, int | None] | Size | None],
        dtype: DTypeLike = np.float32,
        *,
        in_out: bool = False,
    ) -> Tensor:
        """Declares an argument. None, -1, a name, a (min, max) pair and a Size are all flexible sizes.

        An in-out argument can be assigned to, and a run then changes the caller's array.
        """
        sizes = (_native.Size * len(shape))(*map(_size, shape))
        return self._add("input", text(name), 3 if in_out else 1, _native.type_code(dtype), len(sizes), sizes)

    def output(self, name: str, x: Tensor) -> None:
        """Adds an output, with the elements that x has now."""
        _native.call("output", self, text(name), self._tensor(x))

    def set_label(self, label: str | None) -> None:
        """Names the operations that follow, in profiles and messages."""
        _native.call("set_label", self, None if label is None else text(label))

    def constant(self, elements: ArrayLike, dtype: DTypeLike | None = None, *, bits: int | None = None) -> Tensor:
        """Copies an array. With `bits`, or a type such as int4, it stays packed in the file and gives int8 or uint8."""
        return self._add("constant", array(np.asarray(elements, dtype), bits))

    def indexed_constant(self, indices: ArrayLike, palette: ArrayLike) -> Tensor:
        """palette[indices], stored with as few bits for each index as the palette allows."""
        codes, table = np.asarray(indices), np.asarray(palette)
        if table.ndim != 1 or not 0 < len(table) <= 256:
            raise InvalidArgumentError(f"a palette is a vector of 1 to 256 elements, not {table.shape}")
        if codes.dtype.kind not in "iub" or np.any((codes < 0) | (codes >= len(table))):
            raise InvalidArgumentError(f"the indices must be integers from 0 to {len(table) - 1}")
        bits = next(bits for bits in (1, 2, 3, 4, 6, 8) if len(table) <= 2**bits)
        return self._add("indexed_constant", array(codes.astype(np.uint8), bits), array(np.resize(table, 2**bits)))

    def coo_constant(self, shape: Sequence[int], coordinates: ArrayLike, elements: ArrayLike) -> Tensor:
        """Zeros, except for `elements` [count] at `coordinates` [count, rank]. Those at one place add up."""
        return self._add("coo_constant", len(shape), integers(shape), array(coordinates), array(elements))

    def csr_constant(
        self, shape: tuple[int, int], row_starts: ArrayLike, columns: ArrayLike, elements: ArrayLike
    ) -> Tensor:
        """A sparse matrix, from what SciPy calls its indptr, indices and data."""
        height, width = shape
        return self._add("csr_constant", integers((height, width)), array(row_starts), array(columns), array(elements))

    def reloadable(self, name: str, elements: ArrayLike) -> Tensor:
        """A weight that `Graph.reload` can replace."""
        return self._add("reloadable", array(elements, name=name))

    def concatenate(self, parts: Sequence[Operand], axis: int = 0) -> Tensor:
        tensors = self._alike(*parts)
        handles = (c_void_p * len(parts))(*(part._as_parameter_ for part in tensors))
        return self._add("concatenate", len(handles), handles, integer(axis))

    def _add(self, operation: str, *arguments: object) -> Tensor:
        result = Tensor(self)
        _native.call(operation, self, *arguments, byref(result._as_parameter_))
        return result

    def _tensor(self, value: Operand, dtype: np.dtype[Any] | None = None) -> Tensor:
        """Numbers and lists take `dtype`. Arrays keep their own, since no cast is implicit."""
        if isinstance(value, Tensor):
            return value
        if dtype is None or isinstance(value, np.ndarray):
            return self.constant(value)
        given = np.asarray(value)
        with np.errstate(invalid="ignore"):
            converted = given.astype(dtype) if given.dtype.kind not in "OSUc" else None
        if converted is None or (dtype.kind in "iub" and not np.array_equal(converted, given)):
            raise InvalidArgumentError(f"{dtype} cannot hold {value!r}")
        return self.constant(converted)

    def _alike(self, *values: Operand) -> list[Tensor]:
        typed = (value.dtype for value in values if isinstance(value, Tensor | np.ndarray))
        dtype = next(typed, np.dtype(np.float32))
        return [self._tensor(value, dtype) for value in values]


def _size(size: SupportsIndex | str | tuple[int | None, int | None] | Size | None) -> _native.Size:
    if isinstance(size, SupportsIndex):
        size = Size() if integer(size) < 0 else Size(integer(size), integer(size))
    least, most, name = Size(name=size) if size is None or isinstance(size, str) else Size(*size)
    limits = (DYNAMIC if limit is None else integer(limit) for limit in (least, most))
    return _native.Size(*limits, text(name) if name else None)


def _range(key: object) -> _native.Range:
    if isinstance(key, SupportsIndex) and not isinstance(key, bool | np.ndarray):
        return _native.Range(integer(key), 0, 0, True)
    if not isinstance(key, slice):
        raise InvalidArgumentError(f"an index is an integer, a slice or ..., not {key!r}; see gather and unsqueeze")
    step = 1 if key.step is None else integer(key.step)
    first, last = (0, END) if step > 0 else (END, -END)
    start, stop = first if key.start is None else key.start, last if key.stop is None else key.stop
    return _native.Range(integer(start), integer(stop), step, False)


def _axes(axes: Axes) -> tuple[int, ctypes.Array[ctypes.c_int64]]:
    listed = integers(axes if np.iterable(axes) else [axes])
    return len(listed), listed


# The numbers that these take are those of the enums in graphmill/builder.h.


def _unary(kind: int) -> Callable[[Tensor], Tensor]:
    return lambda x: x.builder._add("unary", kind, x)


def _binary(kind: int) -> Callable[[Tensor, Operand], Tensor]:
    return lambda a, b: a.builder._add("binary", kind, a, a._like(b))


def _operators(kind: int) -> tuple[Callable[[Tensor, Operand], Tensor], ...]:
    """The plain, reflected and in-place forms."""
    plain = _binary(kind)
    return plain, lambda a, b: plain(a.builder._tensor(b, a.dtype), a), lambda a, b: a.assign(plain(a, b))


def _reduction(kind: int) -> Callable[..., Tensor]:
    def reduce(x: Tensor, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
        return x.builder._add("reduce", kind, x, *_axes(range(x.ndim) if axis is None else axis), bool(keepdims))

    return reduce


class Tensor:
    """A value of a function under construction. It works as a NumPy array does, but types are never promoted."""

    __array_ufunc__ = None  # So that NumPy leaves `array + tensor` to this class.
    __iter__ = None  # Indexing a flexible axis would never end.

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._as_parameter_ = c_void_p()

    @property
    def dtype(self) -> np.dtype[Any]:
        return _native.DTYPES[self._described().type]

    @property
    def shape(self) -> tuple[int | None, ...]:
        """With None for each size that can vary."""
        described = self._described()
        return tuple(None if size == DYNAMIC else size for size in described.shape[: described.rank])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"Tensor({self.dtype}, {self.shape})"

    def __bool__(self) -> bool:
        raise InvalidArgumentError("a tensor has no value until the graph runs; use select")

    # Elementwise

    __neg__, abs, sign, __invert__, relu, relu6 = map(_unary, range(6))
    ceil, floor, round, sqrt, rsqrt, reciprocal, exp, exp2, log, erf = map(_unary, range(6, 16))
    sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh = map(_unary, range(16, 28))
    sigmoid, silu, hard_swish, softplus, softsign, gelu, gelu_tanh, gelu_sigmoid = map(_unary, range(28, 36))
    __abs__ = abs

    __add__, __radd__, __iadd__ = _operators(0)
    __sub__, __rsub__, __isub__ = _operators(1)
    __mul__, __rmul__, __imul__ = _operators(2)
    __truediv__, __rtruediv__, __itruediv__ = _operators(3)
    __pow__, __rpow__, __ipow__ = _operators(4)
    minimum, maximum, prelu = map(_binary, range(5, 8))
    __and__, __rand__, __iand__ = _operators(8)
    __or__, __ror__, __ior__ = _operators(9)
    __xor__, __rxor__, __ixor__ = _operators(10)
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_binary, range(11, 17))  # type: ignore[assignment]
    threshold = maximum

    def cast(self, dtype: DTypeLike) -> Tensor:
        return self.builder._add("cast", self, _native.type_code(dtype))

    def fma(self, factor: Operand, addend: Operand) -> Tensor:
        return self.builder._add("ternary", 0, *self.builder._alike(self, factor, addend))

    def clip(self, low: Operand, high: Operand) -> Tensor:
        return self.builder._add("ternary", 1, *self.builder._alike(self, low, high))

    def select(self, if_true: Operand, if_false: Operand) -> Tensor:
        return self.builder._add("ternary", 2, self, *self.builder._alike(if_true, if_false))

    def leaky_relu(self, alpha: float = 0.01) -> Tensor:
        return self._activation(0, alpha)

    def clamped_relu(self, alpha: float, beta: float) -> Tensor:
        """min(leaky_relu(alpha), beta)"""
        return self._activation(1, alpha, beta)

    def thresholded_relu(self, alpha: float = 1) -> Tensor:
        return self._activation(2, alpha)

    def elu(self, alpha: float = 1) -> Tensor:
        return self._activation(3, alpha)

    def hard_sigmoid(self, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
        return self._activation(4, alpha, beta)

    def scaled_tanh(self, alpha: float, beta: float) -> Tensor:
        """alpha * tanh(beta * x)"""
        return self._activation(5, alpha, beta)

    # Along axes

    sum, product, mean, min, max, sum_of_squares = map(_reduction, range(6))
    l1_norm, l2_norm, log_sum, log_sum_exp, arg_min, arg_max = map(_reduction, range(6, 12))

    def cumulative_sum(self, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
        return self.builder._add("cumulative_sum", self, integer(axis), bool(exclusive), bool(reverse))

    def softmax(self, axis: int = -1) -> Tensor:
        return self.builder._add("softmax", self, integer(axis), False)

    def log_softmax(self, axis: int = -1) -> Tensor:
        return self.builder._add("softmax", self, integer(axis), True)

    def top_k(self, k: int, axis: int = -1, *, largest: bool = True) -> tuple[Tensor, Tensor]:
        """The elements, best first, and their positions."""
        best = Tensor(self.builder)
        return best, self.builder._add(
            "top_k", self, integer(axis), integer(k), bool(largest), byref(best._as_parameter_)
        )

    def arg_sort(self, axis: int = -1, *, descending: bool = False) -> Tensor:
        return self.builder._add("arg_sort", self, integer(axis), bool(descending))

    def layer_norm(
        self, axis: Axes = -1, scale: Operand | None = None, bias: Operand | None = None, *, epsilon: float = 1e-5
    ) -> Tensor:
        return self._normalize(0, epsilon, axis, scale, bias)

    def rms_norm(self, axis: Axes = -1, scale: Operand | None = None, *, epsilon: float = 1e-5) -> Tensor:
        return self._normalize(1, epsilon, axis, scale)

    def l2_normalize(self, axis: Axes = -1, *, epsilon: float = 1e-12) -> Tensor:
        return self._normalize(2, epsilon, axis)

    def instance_norm(
        self, scale: Operand | None = None, bias: Operand | None = None, *, epsilon: float = 1e-5
    ) -> Tensor:
        return self._normalize(3, epsilon, (), scale, bias)

    def channel_norm(
        self, scale: Operand | None = None, bias: Operand | None = None, *, epsilon: float = 1e-5
    ) -> Tensor:
        return self._normalize(4, epsilon, (), scale, bias)

    def batch_norm(
        self,
        mean: Operand,
        variance: Operand,
        scale: Operand | None = None,
        bias: Operand | None = None,
        *,
        epsilon: float = 1e-5,
    ) -> Tensor:
        return self._normalize(5, epsilon, (), scale, bias, mean, variance)

    # Layers. Windows slide over [batch, channels, spatial axes], and sequences are [time, batch, features].

    def matmul(
        self, other: Operand, bias: Operand | None = None, *, transpose: bool = False, transpose_other: bool = False
    ) -> Tensor:
        operands = self._like(other), self._like(bias)
        return self.builder._add("matmul", self, *operands, bool(transpose), bool(transpose_other))

    __matmul__ = matmul

    def __rmatmul__(self, other: Operand) -> Tensor:
        return self.builder._tensor(other, self.dtype).matmul(self)

    def linear(self, weights: Operand, bias: Operand | None = None) -> Tensor:
        """The weights are [outputs, inputs]."""
        return self.matmul(weights, bias, transpose_other=True)

    def conv(
        self,
        weights: Operand,
        bias: Operand | None = None,
        *,
        strides: Axes = 1,
        dilations: Axes = 1,
        padding: Padding = "valid",
        groups: int = 1,
    ) -> Tensor:
        """The weights are [outputs, channels / groups, taps...]. An amount of padding may be a (before, after) pair."""
        window = self._window(strides, dilations, padding, False, integer(groups))
        return self.builder._add("conv", self, self._like(weights), self._like(bias), window)

    def conv_transpose(
        self,
        weights: Operand,
        bias: Operand | None = None,
        *,
        strides: Axes = 1,
        dilations: Axes = 1,
        padding: Padding = "valid",
        groups: int = 1,
        output_padding: Axes = 0,
    ) -> Tensor:
        """The weights are [channels, outputs / groups, taps...]."""
        window = self._window(strides, dilations, padding, False, integer(groups), self._spatial(output_padding))
        return self.builder._add("conv_transpose", self, self._like(weights), self._like(bias), window)

    def max_pool(
        self, sizes: Axes, *, strides: Axes = 1, dilations: Axes = 1, padding: Padding = "valid", ceil: bool = False
    ) -> Tensor:
        return self._pool(0, sizes, self._window(strides, dilations, padding, ceil))

    def average_pool(
        self,
        sizes: Axes,
        *,
        strides: Axes = 1,
        padding: Padding = "valid",
        ceil: bool = False,
        count_padding: bool = False,
    ) -> Tensor:
        return self._pool(2 if count_padding else 1, sizes, self._window(strides, 1, padding, ceil))

    def l2_pool(self, sizes: Axes, *, strides: Axes = 1, padding: Padding = "valid", ceil: bool = False) -> Tensor:
        return self._pool(3, sizes, self._window(strides, 1, padding, ceil))

    def rnn(
        self,
        forward: Direction | None,
        backward: Direction | None = None,
        *,
        activation: Literal["tanh", "relu"] = "tanh",
    ) -> tuple[Tensor, ...]:
        """The sequence and the last state, with the directions joined along the last axis."""
        return self._recurrent(choice(activation, ("tanh", "relu"), "the activation"), forward, backward)[:2]

    def gru(
        self, forward: Direction | None, backward: Direction | None = None, *, reset_before: bool = False
    ) -> tuple[Tensor, ...]:
        """As `rnn`. By default the reset gate applies after the state's product, as in PyTorch."""
        return self._recurrent(3 if reset_before else 2, forward, backward)[:2]

    def lstm(self, forward: Direction | None, backward: Direction | None = None) -> tuple[Tensor, ...]:
        """As `rnn`, and also the last memory."""
        return self._recurrent(4, forward, backward)

    # Shapes

    def sizes(self) -> Tensor:
        """The shape, as an int32 vector."""
        return self.builder._add("shape", self)

    def reshape(self, shape: Tensor | Sequence[int | Tensor]) -> Tensor:
        """One size may be -1. Any may be an int32 scalar, such as `x.sizes()[0]`."""
        if isinstance(shape, Tensor):
            return self.builder._add("reshape_dynamic", self, shape)
        if len(fixed := [size for size in shape if not isinstance(size, Tensor)]) == len(shape):
            return self.builder._add("reshape", self, *_axes(fixed))
        return self.reshape(self.builder.concatenate([size.reshape([1]) for size in self.builder._alike(*shape)]))

    def transpose(self, axes: Sequence[int] | None = None) -> Tensor:
        return self.builder._add("transpose", self, *_axes(range(self.ndim)[::-1] if axes is None else axes))

    def squeeze(self, axis: Axes) -> Tensor:
        return self.builder._add("squeeze", self, *_axes(axis))

    def unsqueeze(self, axis: Axes) -> Tensor:
        return self.builder._add("unsqueeze", self, *_axes(axis))

    def pad(
        self, amounts: Sequence[tuple[int, int]], mode: PadMode = "constant", fill: Operand | None = None
    ) -> Tensor:
        """Takes a (before, after) pair for each of the last axes."""
        before, after = integers(pair[0] for pair in amounts), integers(pair[1] for pair in amounts)
        kind = choice(mode, get_args(PadMode), "the mode")
        return self.builder._add("pad", kind, self, len(amounts), before, after, self._like(fill))

    # Slices and indices

    def __getitem__(self, key: object) -> Tensor:
        """A view, which follows later writes to this tensor, and can be written through."""
        keys = list(key) if isinstance(key, tuple) else [key]
        if dots := [place for place, each in enumerate(keys) if each is ...]:
            keys[dots[0] : dots[0] + 1] = [slice(None)] * (self.ndim - len(keys) + 1)
        return self.builder._add("slice", self, len(keys), (_native.Range * len(keys))(*map(_range, keys)))

    def __setitem__(self, key: object, source: Operand) -> None:
        self[key].assign(source)

    def assign(self, source: Operand) -> Tensor:
        """Gives this tensor other elements, which the operations added later see. Returns it."""
        _native.call("assign", self.builder, self, self._like(source))
        return self

    def gather(self, indices: Operand, axis: int = 0) -> Tensor:
        """NumPy's take."""
        return self._gather(0, indices, axis)

    def gather_along_axis(self, indices: Operand, axis: int) -> Tensor:
        return self._gather(1, indices, axis)

    def gather_nd(self, indices: Operand) -> Tensor:
        """The last axis of the indices holds coordinates on the first axes."""
        return self._gather(2, indices, 0)

    def scatter(self, indices: Operand, updates: Operand, axis: int = 0, mode: ScatterMode = "update") -> Tensor:
        """A copy, combined with updates of the shape that gathering would give."""
        return self._scatter(0, indices, axis, updates, mode)

    def scatter_along_axis(self, indices: Operand, updates: Operand, axis: int, mode: ScatterMode = "update") -> Tensor:
        return self._scatter(1, indices, axis, updates, mode)

    def scatter_nd(self, indices: Operand, updates: Operand, mode: ScatterMode = "update") -> Tensor:
        return self._scatter(2, indices, 0, updates, mode)

    def _described(self) -> _native.Array:
        described = _native.Array()
        _native.call("get_tensor", self.builder, self, described)
        return described

    def _like(self, value: Operand | None) -> c_void_p | None:
        if isinstance(value, Tensor) and value.builder is not self.builder:
            raise InvalidArgumentError("an operand belongs to another builder")
        return None if value is None else self.builder._tensor(value, self.dtype)._as_parameter_

    def _activation(self, kind: int, alpha: float, beta: float = 0) -> Tensor:
        return self.builder._add("activation", kind, self, c_double(alpha), c_double(beta))

    def _normalize(self, kind: int, epsilon: float, axes: Axes, *parameters: Operand | None) -> Tensor:
        options = _native.Normalization(epsilon, *_axes(axes), *map(self._like, parameters))
        return self.builder._add("normalize", kind, self, options)

    def _spatial(self, numbers: Axes) -> tuple[int, ...]:
        """One for each spatial axis."""
        count, (given, listed) = self.ndim - 2, _axes(numbers)
        if not 1 <= count <= 3 or given not in (1, count):
            raise InvalidArgumentError(f"{numbers} does not suit a window over {self}, of 1 to 3 spatial axes")
        return tuple(listed) * (count // given)

    def _window(self, strides: Axes, dilations: Axes, padding: Padding, *others: object) -> _native.Window:
        kind = choice(padding, ("valid", "same", "same_lower"), "the padding") if isinstance(padding, str) else 0
        amounts = [0] if isinstance(padding, str) else padding if isinstance(padding, Sequence) else [padding]
        before, after = zip(*(each if isinstance(each, Sequence) else (each, each) for each in amounts), strict=True)
        return _native.Window(*map(self._spatial, (strides, dilations, before, after)), kind, *others)

    def _pool(self, kind: int, sizes: Axes, window: _native.Window) -> Tensor:
        return self.builder._add("pool", kind, self, *_axes(self._spatial(sizes)), window)

    def _recurrent(self, kind: int, *directions: Direction | None) -> tuple[Tensor, ...]:
        def options(given: Direction) -> _native.Recurrent:
            order = None if given.gate_order is None else text(given.gate_order)
            return _native.Recurrent(*map(self._like, given[:-1]), order)

        results = tuple(Tensor(self.builder) for _ in range(3))
        slots = (byref(result._as_parameter_) for result in results)
        _native.call("recurrent", self.builder, kind, self, *(each and options(each) for each in directions), *slots)
        return results

    def _gather(self, kind: int, indices: Operand, axis: int) -> Tensor:
        return self.builder._add("gather", kind, self, self.builder._tensor(indices, np.dtype(np.int64)), integer(axis))

    def _scatter(self, kind: int, indices: Operand, axis: int, updates: Operand, mode: ScatterMode) -> Tensor:
        places, combine = self.builder._tensor(indices, np.dtype(np.int64)), choice(mode, get_args(ScatterMode), "mode")
        return self.builder._add("scatter", kind, self, places, integer(axis), self._like(updates), combine)
