"""Pushes signals in chunks, and writes models that take them."""

import itertools

import graphmill
import numpy as np

from tests.support.nets import Net


def random_sizes(random, longest):
    """Endless lengths of chunks, many of them empty or tiny."""
    return (random.choice([0, 1, random.randint(0, 4), random.randint(0, longest)]) for _ in itertools.count())


def chunks(inputs, axes, sizes):
    """`sizes` is one length, or an iterable of them."""
    length = next(inputs[name].shape[axis] for name, axis in axes.items())
    start = 0
    for size in itertools.repeat(sizes) if isinstance(sizes, int) else sizes:
        if start >= length:
            return
        span = range(start, min(start + size, length))
        yield {name: np.take(x, span, axes[name]) if name in axes else x for name, x in inputs.items()}
        start += size


def joined(stream, pieces):
    return {
        name: np.concatenate([piece[name] for piece in pieces], axis) for name, (axis, *_) in stream.timings.items()
    }


def streamed(stream, inputs, axes, sizes):
    stream.reset()
    return joined(stream, [*map(stream.push, chunks(inputs, axes, sizes)), stream.flush()])


class Signals(Net):
    """A net whose inputs are [batch, channels, time], or knobs."""

    def __init__(self, seed=0, batch=1):
        super().__init__(seed)
        self.batch, self.axes = batch, {}

    def signal(self, channels):
        x = self.input(self.batch, channels, 1)
        x.type.tensor_type.shape.dim[2].dim_param = "time"
        self.axes[x.name] = 2
        return x

    def model(self, *outputs, open_batch=False):
        batched = self.axes if open_batch else ()
        return super().model(*outputs, symbol_of=lambda x, axis: x in batched and axis == 0 and "batch")

    def compile(self, *outputs, open_batch=False, **options):
        return graphmill.compile(self.model(*outputs, open_batch=open_batch), stream_axes=self.axes, **options)

    def feed(self, length):
        return {name: self.normal(*x.shape[:2], length) if name in self.axes else x for name, x in self.feeds.items()}
