"""What the rest of the fleet did when one device changed."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter

import numpy as np

from peakflow.checking.causes import VersionChange
from peakflow.checking.events import Event
from peakflow.checking.history import DAY, moment
from peakflow.checking.present import Present
from peakflow.checking.statistics.changes import LEAST_RUNS
from peakflow.display.labels import counted
from peakflow.lake.schema import Row

_LEAST_TOGETHER = 4  # machines, for a day to be a cause of its own
_began = attrgetter("began")


class PeerEvidence:
    def __init__(self, present: Present) -> None:
        self._present, self._history = present, present.history
        self._peers, self._machine = self._history.column("peers"), self._history.column("machine")
        self._members: dict[int, list[Row]] = {}
        self._tallies: dict[tuple[object, ...], Counter[tuple[str | None, bool]]] = {}
        self._upgrades: dict[tuple[int, VersionChange], tuple[int, int] | None] = {}
        self._events: dict[int, list[Event]] = defaultdict(list)
        self._machines: dict[tuple[int, int, bool], set[str]] = defaultdict(set)
        for position, events in present.events.items():
            for event in events:
                self.add(event, [position])

    def add(self, event: Event, positions: Iterable[int]) -> None:
        """Note that these series moved together, which a step in each of them may be too small or too new to show."""
        for position in positions:
            self._events[position].append(event)
            self._machines[self._peers[position], event.at // DAY, event.fell].add(self._machine[position])

    def changed_that_day(self, event: Event) -> int:
        machines = len(self._machines[self._occasion(event)])
        return machines - 1 if machines >= _LEAST_TOGETHER else 0

    def on_driver(self, event: Event, row: Row, upgrade: VersionChange) -> tuple[str, bool]:
        """What the peers show about a driver change, and whether it remains a likely cause."""
        key = (upgrade, *self._occasion(event))
        if key not in self._tallies:
            self._tallies[key] = Counter(self._observations(event, row, upgrade))
        tally = self._tallies[key]
        if (moved := tally[upgrade.old, True]) > tally[upgrade.old, False]:
            return f", but {counted(moved, 'peer')} still on {upgrade.old} moved too", False
        if (unmoved := tally[upgrade.new, False]) > tally[upgrade.new, True]:
            return f", but {counted(unmoved, 'peer')} with the same upgrade did not move", False
        controls = tally[upgrade.old, False]
        return (f", and {counted(controls, 'peer')} still on {upgrade.old} did not move" if controls else ""), True

    def _observations(self, event: Event, row: Row, upgrade: VersionChange) -> Iterator[tuple[str | None, bool]]:
        """For each peer that kept the old driver then, or took the same upgrade at any time: whether it moved too."""
        if row["peers"] not in self._members:
            # A peer whose history was not read has no changes, which does not say that it stood still.
            is_comparable = (self._peers == row["peers"]) & self._present.is_judged
            self._members[row["peers"]] = self._history.rows(np.flatnonzero(is_comparable).tolist())
        first, last = event.before.first, event.after.last
        for peer in self._members[row["peers"]]:
            days = self._history.days_of(peer)
            if period := self._upgrade(peer, upgrade):
                yield upgrade.new, self._moved(peer, event, *period)
            # Half a day of slack, since nodes do not run at the same minute.
            start, end = (bisect_right(days, at + DAY // 2, key=_began) for at in (event.before.last, last))
            earlier, days = days[start - 1] if start else None, days[start:end]
            # A peer with fewer runs since could not have shown a step yet.
            if peer["measured_at"] < moment(last - DAY // 2) or len(days) < LEAST_RUNS:
                continue
            if earlier and {day.driver for day in (earlier, *days)} == {upgrade.old}:
                yield upgrade.old, self._moved(peer, event, first, last)

    def _upgrade(self, peer: Row, upgrade: VersionChange) -> tuple[int, int] | None:
        """The time around a peer's own upgrade, if its series has enough runs on both sides to show a step."""
        key = (peer["position"], upgrade)
        if key not in self._upgrades:
            days, self._upgrades[key] = self._history.days_of(peer), None
            for at in range(LEAST_RUNS, len(days) - LEAST_RUNS + 1):
                if (days[at - 1].driver, days[at].driver) == (upgrade.old, upgrade.new):
                    first, last = days[at - LEAST_RUNS], days[at + LEAST_RUNS - 1]
                    is_covered = self._present.first[peer["position"]] <= first.ended
                    if is_covered and peer["measured_at"] >= moment(last.began) and last.driver == upgrade.new:
                        self._upgrades[key] = first.began, last.ended
                        break
        return self._upgrades[key]

    def _moved(self, peer: Row, event: Event, first: int, last: int) -> bool:
        others = self._events.get(peer["position"], [])
        return any(first <= other.at <= last and other.fell == event.fell for other in others)

    def _occasion(self, event: Event) -> tuple[int, int, bool]:
        return self._peers[event.position], event.at // DAY, event.fell
