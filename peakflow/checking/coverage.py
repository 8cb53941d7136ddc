"""How much the check could see, so that nobody takes a card that was not measured for a healthy one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from peakflow.checking.expectation import Expectation
from peakflow.checking.findings import Finding, State
from peakflow.checking.present import Present
from peakflow.checking.references import Against, Reference, best_matches, is_about
from peakflow.checking.wording import some
from peakflow.display.labels import counted
from peakflow.errors import UsageError
from peakflow.lake.schema import TROUBLE, Row

_WEEK, TOO_LONG = timedelta(days=7), timedelta(days=14)
_WORDS = {Against.OWN: "their past", Against.PEERS: "peers", Against.LIMIT: "a limit", Against.EXPECTED: "the table"}


@dataclass(frozen=True)
class Coverage:
    """Its methods need the connection that the check used. With `machine` None, they speak of the whole lab."""

    present: Present
    references: Sequence[Reference]
    expectations: Sequence[Expectation]
    now: datetime

    def remarks(self, machine: str | None) -> Iterator[str]:
        history, cards = self.present.history, self._cards(machine)
        if not (len(history) or cards):
            yield "the lake has no results to check. `peakflow run` measures this machine"
            return
        if ages := [self.now - card["measured_at"] for card in cards if card["measured_at"]]:
            oldest = f"; the oldest {counted(max(ages).days, 'day')} ago" * (max(ages).days > 0)
            yield f"{sum(age <= _WEEK for age in ages):,} of {counted(len(cards), 'card')} measured this week{oldest}"
        if misdated := [card for card in cards if card["has_misdated"]]:
            yield f"some runs have dates that cannot be right, and were judged alone: {self._names(misdated)}"
        if compared := [f"{count:,} against {_WORDS[against]}" for against, count in self._compared(machine).items()]:
            yield f"checked {(self.present.is_judged & self._is_on(machine)).sum():,} series: {', '.join(compared)}"

    def unknowns(self, machine: str | None) -> Iterator[str]:
        """The cards whose health the check cannot know. That is no trouble, but no machine is accepted with it."""
        cards = self._cards(machine)
        stale = [card for card in cards if card["is_ours"] and self.now - (card["measured_at"] or self.now) > TOO_LONG]
        if stale:
            yield f"not measured for over {TOO_LONG.days} days, so their health is unknown: {self._names(stale)}"
        if never := [card for card in cards if not card["has_evidence"]]:
            yield f"never measured, so their health is unknown: {self._names(never)}"
        if not self._compared(machine) and (self.present.is_judged & self._is_on(machine)).any():
            yield "no slowdown could show yet: that takes four runs, a second card of the model, or a known limit"

    def gaps(self, machine: str | None, findings: Sequence[Finding]) -> Iterator[str]:
        """Why the check cannot pass what it was asked to accept: one machine, or cards against a table."""
        history, cards = self.present.history, self._cards(machine)
        if machine is not None:
            if unfinished := [card for card in cards if card["unmeasured"]]:
                yield f"some points were busy or interrupted in every run: {self._names(unfinished)}"
            is_failing = np.isin(history.column("status"), list(TROUBLE)) & (history.column("source") == "peakflow")
            is_failing &= self._is_on(machine) & ~history.column("is_replaced") & ~history.column("is_dropped")
            if failed := set(history.column("series")[is_failing]) - {finding.series for finding in findings}:
                yield f"{counted(len(failed), 'point')} gave no value: `peakflow sql 'from failures'` says why"
            unsure = (one for one in findings if one.state is State.UNCONFIRMED and one.runs == 1)
            if places := sorted({one.place for one in unsure if one.machine == machine}):
                yield f"the last run was slow, so measure again: {some(places)}"
        ids = history.column("device_id")
        met = {(one.place, ids[at]) for one, at in best_matches(self.present, self.expectations)}
        about = [(one, [card for card in cards if is_about(one, card["device"] or "")]) for one in self.expectations]
        if about and not any(own for _, own in about):
            raise UsageError(f"--expect names none of the models here: {some(sorted({c['device'] for c in cards}))}")
        for one, own in about:
            if lacking := [card for card in own if (one.place, card["device_id"]) not in met]:
                yield f"{one.place}: no value of {one.benchmark} to compare with: {self._names(lacking)}"

    def _compared(self, machine: str | None) -> dict[Against, int]:
        """How many series each reference could judge, if any."""
        is_judged = self.present.is_judged & self._is_on(machine)
        counts = {one.against: int((is_judged & np.isfinite(one.level + one.least)).sum()) for one in self.references}
        return {against: count for against, count in counts.items() if count}

    def _cards(self, machine: str | None) -> list[Row]:
        cards = self.present.history.devices
        return [
            card
            for card in cards
            if machine in (None, card["machine"]) and not (card["is_slot"] or card["is_archived"])
        ]

    def _is_on(self, machine: str | None) -> np.ndarray:
        machines = self.present.history.column("machine")
        return np.full(len(machines), True) if machine is None else machines == machine

    def _names(self, cards: list[Row]) -> str:
        return some([self.present.history.naming(card)["place"] for card in cards])
