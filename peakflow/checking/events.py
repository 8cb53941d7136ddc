"""The changes of a series, placed in time, and whether they still hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from peakflow.checking.findings import State
from peakflow.checking.history import DAY, Span
from peakflow.checking.statistics.changes import LEAST_RUNS, Change

_CONTEXT_RUNS = 5
_ONE_NIGHT, _LEAST_DAYS = DAY // 2, 7


@dataclass(frozen=True)
class Event:
    position: int
    change: Change
    state: State
    at: int
    last_at: int
    before: Span
    after: Span
    present: float  # the series' last level

    @property
    def fell(self) -> bool:
        return self.change.after < self.change.before

    @classmethod
    def all_of(cls, position: int, changes: list[Change], times: NDArray[np.int64]) -> Iterator[Self]:
        for number, change in enumerate(changes):
            start = changes[number - 1].index if number else 0
            end = changes[number + 1].index if number + 1 < len(changes) else len(times)
            first, last = max(change.earliest, start + 1), min(change.latest, end - 1)
            before = times[start:first][-_CONTEXT_RUNS:][[0, -1]].tolist()
            after = times[last:end][:_CONTEXT_RUNS][[0, -1]].tolist()
            at, state = int(times[change.index]), _state(changes, number)
            if state is State.OPEN and is_one_night(change, times):
                state = State.UNCONFIRMED
            spans = Span(position, *before), Span(position, *after)
            yield cls(position, change, state, at, int(times[-1]), *spans, changes[-1].after)


def is_one_night(change: Change, times: NDArray[np.int64]) -> bool:
    """Whether a loss rests on the runs of the last few hours, in a series with a week of history."""
    if change.after > change.before or times[-1] - times[change.index] >= _ONE_NIGHT:
        return False
    return len(np.unique(times[: change.index] // DAY)) >= _LEAST_DAYS


def _state(changes: list[Change], number: int) -> State:
    change = changes[number]
    if change.after > change.before:
        return State.IMPROVED
    slack = min(0.02, (change.before - change.after) / 2)
    if any(later.after >= change.before - slack for later in changes[number + 1 :]):
        return State.RECOVERED
    # The end of a short improvement is no loss.
    if number and changes[number - 1].runs < 2 * LEAST_RUNS and change.after >= changes[number - 1].before - slack:
        return State.RECOVERED
    return State.OPEN
