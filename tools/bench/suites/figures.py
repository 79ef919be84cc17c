"""What the suites share. Each has a function `run`, which prints its tables and gives its figures by their titles."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Any, TypeVar

import graphmill

from tools.bench.method.contender import RefusedError
from tools.bench.method.tables import Table, ratio_text, time_text
from tools.bench.method.turns import Timing
from tools.common.binding import Failed
from tools.zoo.cases import Case

T = TypeVar("T")
TOLERANCE = 1e-4
HALF_TOLERANCE = 5e-3


@dataclass
class Figures:
    table: Table
    results: list[Any] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)

    def add(self, result: object, name: str, *cells: str) -> None:
        self.table.add(name, *cells)
        self.results.append(result)

    def judge(self, name: str, error: float, tolerance: float = TOLERANCE) -> None:
        if error > tolerance:
            self.failures[name] = f"the error is {error:.1e}"

    def each(self, cases: list[Case], race: Callable[[Case], T]) -> Iterator[T]:
        """A failure spoils only its own row."""
        for case in cases:
            try:
                yield race(case)
            except (graphmill.Error, Failed, RefusedError) as error:
                self.table.add(case.name, "failed", *[""] * (len(self.table.rows[0]) - 2))
                self.failures[case.name] = str(error)


Titled = dict[str, Figures]


def is_chosen(name: str, parts: list[str]) -> bool:
    return not parts or any(part in name for part in parts)


def mean_ratio(timings: Iterable[Timing | None]) -> float | None:
    ratios = [timing.ratio for timing in timings if timing and timing.ratio]
    return geometric_mean(ratios) if ratios else None


def timing_cells(timing: Timing) -> list[str]:
    """Each contender's time, and the ratio."""
    return [*map(time_text, timing.seconds.values()), ratio_text(timing.ratio)]


def print_steps(steps: list[graphmill.Step]) -> None:
    for number, step in enumerate(steps):
        rate = step.flops / max(step.seconds, 1e-9) / 1e9
        figures = f"{number:>6} {step.seconds * 1e6:>10.2f} µs {rate:>6.1f} GFLOP/s"
        print(figures, step.operation, step.kernel, step.result, sep="  ")
