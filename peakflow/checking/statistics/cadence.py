"""Whether something that reported regularly is overdue."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from math import log
from statistics import median_low
from typing import Self

_RECENT_GAPS = 28
_WEEK = timedelta(days=7)
_LEAST_ON_TIME = 0.6
_LAB_WEIGHT = 5  # How many of its own gaps a device needs to count as much as the lab's habits.
_BY_CHANCE = 1e-5


@dataclass(frozen=True)
class Cadence:
    period: timedelta
    pause: timedelta  # the longest that has happened twice, such as a weekend
    on_time: int
    gaps: int

    @classmethod
    def of(cls, times: Sequence[datetime]) -> Self:
        """From three or more ascending times."""
        gaps = [(earlier, later - earlier) for earlier, later in pairwise(times[-_RECENT_GAPS - 1 :])]
        lengths = sorted(gap for _, gap in gaps)
        period = median_low(lengths)
        slack = period / 8

        def is_on_time(start: datetime, gap: timedelta) -> bool:
            weekly = (abs(abs(start - other) - _WEEK) + abs(gap - its_gap) <= slack for other, its_gap in gaps)
            return abs(gap - period) <= slack or any(weekly)

        # The gap that set the period proves nothing.
        return cls(period, lengths[-2], sum(is_on_time(*gap) for gap in gaps) - 1, len(gaps) - 1)

    def is_overdue(self, silence: timedelta, lab_on_time: float) -> bool:
        """Among devices that are measured at random, a few look regular. So the lab's share of gaps on time counts."""
        on_time = (self.on_time + _LAB_WEIGHT * lab_on_time) / (self.gaps + _LAB_WEIGHT)
        if on_time < _LEAST_ON_TIME:
            return False
        missed = log(_BY_CHANCE) / log(max(1 - on_time, _BY_CHANCE))
        return silence > max(self.pause + self.period, missed * self.period)
