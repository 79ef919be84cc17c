"""The contenders take short turns, so that a machine that drifts slows all alike."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median

from tools.bench.method import timer
from tools.bench.method.contender import Contender

OURS = "graphmill"
# A call this long does not notice what the caches held before it.
LONG_SECONDS = 0.2
_LEAST_ROUNDS = 3


@dataclass
class Timing:
    rounds: dict[str, list[float]]
    """For each contender, the median seconds of a call in each round."""
    seconds: dict[str, float] = field(init=False)
    ratio: float | None = field(init=False)
    """How many times faster Graphmill is than the fastest peer: the median over the rounds."""

    def __post_init__(self) -> None:
        self.seconds = {name: median(times) for name, times in self.rounds.items()}
        ratios = [
            median(theirs / ours for theirs, ours in zip(times, self.rounds[OURS], strict=True))
            for name, times in self.rounds.items()
            if name != OURS
        ]
        self.ratio = min(ratios, default=None)

    def best(self, runtime: str) -> float | None:
        """Of a runtime's modes, whose names start with its own."""
        return min((each for name, each in self.seconds.items() if name.split()[0] == runtime), default=None)


def turns(names: list[str], rounds: int, most_seconds: float) -> Iterator[str]:
    """Each round starts with another name."""
    end = time.monotonic() + most_seconds
    for number in range(rounds):
        if number >= _LEAST_ROUNDS and time.monotonic() > end:
            return
        first = number % len(names)
        yield from names[first:] + names[:first]


def _let_workers_fall_asleep() -> None:
    while True:
        start = time.process_time()
        time.sleep(0.01)
        if time.process_time() - start < 0.002:
            return


def take_turns(
    runners: dict[str, Contender],
    rounds: int,
    threads: int,
    evict: bool = False,
    most_seconds: float = math.inf,
    turn_seconds: float = 0.02,
) -> Timing:
    """Each must have run before."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for name in turns(list(runners), rounds, most_seconds):
        if threads > 1:
            _let_workers_fall_asleep()
        # Refills the caches that the others emptied.
        first = timer.median_seconds(runners[name], turn_seconds / 4, evict)
        times[name].append(first if first > LONG_SECONDS else timer.median_seconds(runners[name], turn_seconds, evict))
    return Timing(times)
