from collections.abc import Mapping
from typing import Any, final

from numpy.typing import ArrayLike, NDArray

from graphmill.records import Argument, Step

__version__: str

@final
class Context:
    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]: ...
    def profile(self, inputs: Mapping[str, ArrayLike]) -> list[Step]: ...
    def steps(self) -> list[Step]: ...
    @property
    def threads(self) -> int: ...
    @property
    def workspace_size(self) -> int: ...

@final
class Graph:
    @property
    def inputs(self) -> list[Argument]: ...
    @property
    def outputs(self) -> list[Argument]: ...
    def context(self, threads: int = 0) -> Context: ...
    def __bytes__(self) -> bytes: ...

def compile(
    model: bytes,
    output: bytes | None,
    shapes: list[tuple[str, list[int], list[int]]],
    pins: list[tuple[str, ArrayLike]],
    outputs: list[str],
    optimize: str,
    single_thread: bool,
    /,
) -> Graph: ...
def load(path: bytes, verify_weights: bool, /) -> Graph: ...
def instruction_set() -> str: ...
