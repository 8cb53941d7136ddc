"""Turns the changes of each series into findings: whether they still hold, and what came with them."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import exp, expm1
from operator import attrgetter
from typing import Self

import numpy as np
from numpy.typing import NDArray

from peakflow.analysis.changes import LEAST_POINTS, Change
from peakflow.checking import causes
from peakflow.checking.findings import UNKNOWN_CAUSE, Finding, Kind, State, counted, measures
from peakflow.checking.history import History, Span, moment, naming
from peakflow.lake.schema import Row

_CONTEXT_POINTS = 5
_DAY = 86_400_000_000
_LEAST_TOGETHER = 4  # machines, for a day to be a cause of its own
_ONE_NIGHT, _LEAST_DAYS = _DAY // 2, 7
_began = attrgetter("began")


@dataclass(frozen=True)
class Event:
    """A change, placed in time."""

    position: int
    change: Change
    state: State
    at: int
    last_at: int
    before: Span
    after: Span
    present: float  # the series' last level

    @classmethod
    def all_of(cls, position: int, changes: list[Change], times: NDArray[np.int64]) -> Iterator[Self]:
        for number, change in enumerate(changes):
            start = changes[number - 1].index if number else 0
            end = changes[number + 1].index if number + 1 < len(changes) else len(times)
            first, last = max(change.earliest, start + 1), min(change.latest, end - 1)
            before = times[start:first][-_CONTEXT_POINTS:][[0, -1]].tolist()
            after = times[last:end][:_CONTEXT_POINTS][[0, -1]].tolist()
            at, state = int(times[change.index]), _state(changes, number)
            if state is State.OPEN and is_one_night(change, times):
                state = State.UNCONFIRMED
            spans = Span(position, *before), Span(position, *after)
            yield cls(position, change, state, at, int(times[-1]), *spans, changes[-1].after)


def is_one_night(change: Change, times: NDArray[np.int64]) -> bool:
    """Whether a loss rests on the runs of the last few hours, in a series with a week of history."""
    if change.after > change.before or times[-1] - times[change.index] >= _ONE_NIGHT:
        return False
    return len(np.unique(times[: change.index] // _DAY)) >= _LEAST_DAYS


def _state(changes: list[Change], number: int) -> State:
    change = changes[number]
    if change.after > change.before:
        return State.IMPROVED
    slack = min(0.02, (change.before - change.after) / 2)
    if any(later.after >= change.before - slack for later in changes[number + 1 :]):
        return State.RECOVERED
    # The end of a short good spell is no loss.
    if number and changes[number - 1].points < 2 * LEAST_POINTS and change.after >= changes[number - 1].before - slack:
        return State.RECOVERED
    return State.OPEN


def change_findings(history: History, events: list[Event]) -> list[Finding]:
    rows = history.rows([event.position for event in events])
    contexts = history.contexts([span for event in events for span in (event.before, event.after)])
    witnesses = _Witnesses(history, events, rows)
    return [
        _finding(history, witnesses, *parts) for parts in zip(events, rows, contexts[::2], contexts[1::2], strict=True)
    ]


def _finding(history: History, witnesses: "_Witnesses", event: Event, row: Row, before: Row, after: Row) -> Finding:
    change, days = event.change, history.days_of(row)
    step = change.after - change.before
    said, shared = [], None
    if not change.is_drift:  # Whatever was swapped at one moment of a drift did not cause it.
        for swap in causes.swaps(before, after):
            remark, blamed = witnesses.on_driver(event, row, swap) if swap.column == "driver" else ("", True)
            said.append(f"{swap}{remark}")
            shared = shared or (str(swap) if blamed else None)
        said += filter(None, [causes.move(before, after)])
    physical = list(causes.hardware(before, after, row["benchmark"], step))
    said += physical
    if not shared and not physical and not change.is_drift and (others := witnesses.same_day(event, row)):
        shared = f"{moment(event.at):%Y-%m-%d}"
        said = said or [f"{UNKNOWN_CAUSE}, but {counted(others, 'other machine')} changed that day too"]
    state = event.state
    if state in (State.OPEN, State.UNCONFIRMED) and (row["is_replaced"] or row["is_dropped"]):
        state = State.PAST
    if state is State.OPEN and len(then := list(set(after["machine"]))) == 1 and then[0] not in (None, row["machine"]):
        elsewhere = [day for day in days if day.machine == row["machine"] and event.at < day.began <= event.last_at]
        if len(elsewhere) >= LEAST_POINTS:
            said.append(f"the fault followed the card from {then[0]} to {row['machine']}")
    evidence = [
        f"{'a drift over' if change.is_drift else 'a step that held for'} {counted(change.points, 'run')}",
        f"noise {100 * change.noise:.1f}%",
    ]
    last_old, first_new = moment(event.before.last).date(), moment(event.after.first).date()
    if not change.is_drift and change.earliest < change.latest and last_old < first_new:
        evidence.append(f"it began after {last_old}, by {first_new}")
    if event.present != change.after:
        net = row["sign"] * expm1(row["sign"] * (event.present - change.before))
        evidence.append(f"after later changes it stands at {net:+.1%}")
    if not said:
        evidence += filter(None, [causes.telemetry(before, after)])
    return Finding(
        kind=Kind.CHANGE,
        **naming(row),
        **measures(exp(row["sign"] * change.before), exp(row["sign"] * change.after), row["sign"]),
        since=moment(event.at),
        seen_at=moment(event.last_at),
        cause="; ".join(said) or UNKNOWN_CAUSE,
        shared_cause=shared,
        evidence=", ".join(evidence),
        points=change.points,
        is_drift=change.is_drift,
        state=state,
    )


class _Witnesses:
    """What the rest of the fleet did when one device changed."""

    def __init__(self, history: History, events: list[Event], rows: list[Row]) -> None:
        self._history = history
        self._peers = history.column("peers")
        self._members: dict[int, list[Row]] = {}
        self._tallies: dict[tuple[object, ...], Counter[tuple[str | None, bool]]] = {}
        self._upgrades: dict[tuple[int, causes.Swap], tuple[int, int] | None] = {}
        self._events = defaultdict(list)
        self._machines = defaultdict(set)
        for event, row in zip(events, rows, strict=True):
            self._events[event.position].append(event)
            self._machines[self._occasion(event, row)].add(row["machine"])

    def same_day(self, event: Event, row: Row) -> int:
        machines = len(self._machines[self._occasion(event, row)])
        return machines - 1 if machines >= _LEAST_TOGETHER else 0

    def on_driver(self, event: Event, row: Row, swap: causes.Swap) -> tuple[str, bool]:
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

    def _testimony(self, event: Event, row: Row, swap: causes.Swap) -> Iterator[tuple[str | None, bool]]:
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
            start, end = (bisect_right(days, at + _DAY // 2, key=_began) for at in (event.before.last, last))
            earlier, days = days[start - 1] if start else None, days[start:end]
            # A peer with fewer runs since could not have shown a step yet.
            if peer["measured_at"] < moment(last - _DAY // 2) or len(days) < LEAST_POINTS:
                continue
            if earlier and {day.driver for day in (earlier, *days)} == {swap.old}:
                yield swap.old, self._moved(peer, event, first, last)

    def _upgrade(self, peer: Row, swap: causes.Swap) -> tuple[int, int] | None:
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
        return any(first <= other.at <= last and _fell(other) == _fell(event) for other in others)

    @staticmethod
    def _occasion(event: Event, row: Row) -> tuple[int, int, bool]:
        return row["peers"], event.at // _DAY, _fell(event)


def _fell(event: Event) -> bool:
    return event.change.after < event.change.before
