"""The changes of a series, placed in time. They date and explain a loss, and never decide whether there is one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from peakflow.checking.history import Span
from peakflow.checking.statistics.changes import Change

CONTEXT_RUNS = 5


@dataclass(frozen=True)
class Event:
    position: int
    change: Change
    at: int
    before: Span
    after: Span

    @property
    def fell(self) -> bool:
        return self.step < 0

    @property
    def step(self) -> float:
        return self.change.after - self.change.before

    @classmethod
    def all_of(cls, position: int, changes: list[Change], times: NDArray[np.int64]) -> Iterator[Self]:
        for number, change in enumerate(changes):
            start = changes[number - 1].index if number else 0
            end = changes[number + 1].index if number + 1 < len(changes) else len(times)
            first, last = max(change.earliest, start + 1), min(change.latest, end - 1)
            before = times[start:first][-CONTEXT_RUNS:][[0, -1]].tolist()
            after = times[last:end][:CONTEXT_RUNS][[0, -1]].tolist()
            yield cls(position, change, int(times[change.index]), Span(position, *before), Span(position, *after))
