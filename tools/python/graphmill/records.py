"""What graphs and contexts tell about themselves."""

from typing import Any, NamedTuple

import numpy as np


class Argument(NamedTuple):
    """An input or output of a graph. A size that can vary is None."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]


class Step(NamedTuple):
    """One kernel call. The counts are 0 until the shapes are known."""

    operation: str
    """The operator, with what was fused into it."""
    kernel: str
    result: str
    """The type and shape of its first result."""
    sources: list[str]
    """The names of the model's nodes that it computes."""
    flops: int
    """Of direct multiply-adds, counted as two."""
    weight_bytes: int
    activation_bytes: int
    seconds: float
    """Its time in the latest call of Context.profile."""
