"""What the rest of the fleet did when one device changed."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from peakflow.checking.causes import Swap
from peakflow.checking.events import Event
from peakflow.checking.history import DAY, History, moment
from peakflow.checking.statistics.changes import LEAST_POINTS
from peakflow.display.labels import counted
from peakflow.lake.schema import Row

_LEAST_TOGETHER = 4  # machines, for a day to be a cause of its own
_began = attrgetter("began")


class Witnesses:
    def __init__(self, history: History, events: list[Event], rows: list[Row]) -> None:
        self._history = history
        self._peers = history.column("peers")
        self._members: dict[int, list[Row]] = {}
        self._tallies: dict[tuple[object, ...], Counter[tuple[str | None, bool]]] = {}
        self._upgrades: dict[tuple[int, Swap], tuple[int, int] | None] = {}
        self._events = defaultdict(list)
        self._machines = defaultdict(set)
        for event, row in zip(events, rows, strict=True):
            self._events[event.position].append(event)
            self._machines[self._occasion(event, row)].add(row["machine"])

    def same_day(self, event: Event, row: Row) -> int:
        machines = len(self._machines[self._occasion(event, row)])
        return machines - 1 if machines >= _LEAST_TOGETHER else 0

    def on_driver(self, event: Event, row: Row, swap: Swap) -> tuple[str, bool]:
        """What the peers say of a driver change, and whether it still stands accused."""
        key = (swap, *self._occasion(event, row))
        if key not in self._tallies:
            self._tallies[key] = Counter(self._testimony(event, row, swap))
        tally = self._tallies[key]
        if (moved := tally[swap.old, True]) > tally[swap.old, False]:
            return f", but {counted(moved, 'peer')} still on {swap.old} moved too", False
        if (unmoved := tally[swap.new, False]) > tally[swap.new, True]:
            return f", but {counted(unmoved, 'peer')} with the same upgrade did not move", False
        controls = tally[swap.old, False]
        return (f", and {counted(controls, 'peer')} still on {swap.old} did not move" if controls else ""), True

    def _testimony(self, event: Event, row: Row, swap: Swap) -> Iterator[tuple[str | None, bool]]:
        """For each peer that kept the old driver then, or took the same upgrade at any time: if it moved alike."""
        if row["peers"] not in self._members:
            # A peer whose history was not read has no changes, which does not say that it stood still.
            is_witness = (self._peers == row["peers"]) & self._history.was_read
            self._members[row["peers"]] = self._history.rows(np.flatnonzero(is_witness).tolist())
        first, last = event.before.first, event.after.last
        for peer in self._members[row["peers"]]:
            days = self._history.days_of(peer)
            if peer["status"] != "ok":
                continue
            if upgrade := self._upgrade(peer, swap):
                yield swap.new, self._moved(peer, event, *upgrade)
            # Half a day of slack, since nodes do not run at the same minute.
            start, end = (bisect_right(days, at + DAY // 2, key=_began) for at in (event.before.last, last))
            earlier, days = days[start - 1] if start else None, days[start:end]
            # A peer with fewer runs since could not have shown a step yet.
            if peer["measured_at"] < moment(last - DAY // 2) or len(days) < LEAST_POINTS:
                continue
            if earlier and {day.driver for day in (earlier, *days)} == {swap.old}:
                yield swap.old, self._moved(peer, event, first, last)

    def _upgrade(self, peer: Row, swap: Swap) -> tuple[int, int] | None:
        """The time around a peer's own upgrade, if its series has enough runs on both sides to show a step."""
        key = (peer["position"], swap)
        if key not in self._upgrades:
            days, self._upgrades[key] = self._history.days_of(peer), None
            for at in range(LEAST_POINTS, len(days) - LEAST_POINTS + 1):
                if (days[at - 1].driver, days[at].driver) == (swap.old, swap.new):
                    first, last = days[at - LEAST_POINTS], days[at + LEAST_POINTS - 1]
                    is_covered = self._history.began[peer["position"]] <= first.ended
                    if is_covered and peer["measured_at"] >= moment(last.began) and last.driver == swap.new:
                        self._upgrades[key] = first.began, last.ended
                        break
        return self._upgrades[key]

    def _moved(self, peer: Row, event: Event, first: int, last: int) -> bool:
        others = self._events.get(peer["position"], [])
        return any(first <= other.at <= last and other.fell == event.fell for other in others)

    @staticmethod
    def _occasion(event: Event, row: Row) -> tuple[int, int, bool]:
        return row["peers"], event.at // DAY, event.fell
