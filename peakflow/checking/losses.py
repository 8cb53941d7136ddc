"""Turns verdicts into findings: since when a part is slow, why, and what to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import exp

import numpy as np

from peakflow.checking import causes
from peakflow.checking.events import CONTEXT_RUNS, Event
from peakflow.checking.explaining import Explainer, Explanation
from peakflow.checking.findings import Finding, Kind, State, measures
from peakflow.checking.history import Span, moment
from peakflow.checking.parts import part_named
from peakflow.checking.present import Present
from peakflow.checking.references import Against
from peakflow.checking.statistics.changes import Change
from peakflow.checking.statistics.losses import Shape
from peakflow.checking.statistics.noise import Floats, Indices
from peakflow.checking.statistics.shapes import date_loss
from peakflow.checking.verdicts import Verdict
from peakflow.checking.wording import slower, subject_of
from peakflow.display.labels import counted
from peakflow.lake.schema import Row

_TYPICAL_PEERS = 15
_KINDS = {Against.OWN: Kind.CHANGE, Against.PEERS: Kind.OUTLIER}


@dataclass(frozen=True)
class _Onset:
    since: int
    runs: int
    first_runs: Span
    event: Event | None = None  # the fall, or for an erratic card its last good run and its last slow one
    worsened_at: int | None = None
    returned_at: int | None = None


class LossFindings:
    def __init__(self, present: Present, explainer: Explainer) -> None:
        self._present, self._history, self._explainer = present, present.history, explainer
        self._peers: dict[int, Indices] = {}

    def of(self, verdicts: Sequence[Verdict]) -> Iterator[Finding]:
        present, history = self._present, self._history
        positions = [verdict.position for verdict in verdicts]
        # Read again, since keeping every history for the few that are needed would take too much memory.
        pasts = {at: (present.last[[at]], present.recent[at, -1:]) for at in positions}
        for block in history.blocks(only=positions):
            pasts |= zip(block.positions.tolist(), zip(block.times, present.joined(block)[0], strict=True), strict=True)
        onsets = [self._onset(verdict, *pasts[verdict.position]) for verdict in verdicts]
        for verdict, onset in zip(verdicts, onsets, strict=True):
            if onset.event and verdict.shape is not Shape.ERRATIC:
                self._explainer.peers.add(onset.event, verdict.members.tolist())
        spans = [span for verdict, onset in zip(verdicts, onsets, strict=True) for span in self._spans(verdict, onset)]
        contexts = history.contexts(spans)
        for verdict, onset, row in zip(verdicts, onsets, history.rows(positions), strict=True):
            yield self._finding(verdict, onset, row, self._explain(verdict, onset, row, contexts))

    def _onset(self, verdict: Verdict, times: np.ndarray, scores: Floats) -> _Onset:
        at, level, last = verdict.position, verdict.reference.level[verdict.position], len(times) - 1
        is_erratic, shortfalls = verdict.shape is Shape.ERRATIC, level - scores
        recovered, first = (
            (last, last) if verdict.shape is Shape.UNCONFIRMED else date_loss(shortfalls, verdict.loss, is_erratic)
        )
        falls = [event for event in self._present.events.get(at, []) if event.fell and event.change.latest >= recovered]
        event = min(
            (fall for fall in falls if fall.step <= -verdict.loss / 3), key=lambda fall: fall.step, default=None
        )
        step = Change(
            first, level, level - verdict.loss, first, first, last + 1 - first, float(self._present.noise[at])
        )
        if is_erratic:
            good, slow = (
                int(times[-1 - (runs[::-1]).argmax()])
                for runs in (shortfalls < verdict.loss / 2, shortfalls >= verdict.loss / 2)
            )
            event, falls = Event(at, step, int(times[first]), Span(at, good, good), Span(at, slow, slow)), []
        elif event:
            first = event.change.index
        elif first and verdict.reference.against is Against.OWN:
            (event,) = Event.all_of(at, [step], times)
        first_runs = Span(at, *times[first : first + CONTEXT_RUNS][[0, -1]].tolist())
        worsened_at = max((fall.at for fall in falls), default=None)
        returned_at = int(times[date_loss(shortfalls, verdict.loss, False)[0]]) if is_erratic else None
        return _Onset(int(times[first]), last + 1 - first, first_runs, event, worsened_at, returned_at)

    def _spans(self, verdict: Verdict, onset: _Onset) -> list[Span]:
        spans = [onset.first_runs, self._present.lately(verdict.position)]
        return spans + ([onset.event.before, onset.event.after] if onset.event else self._typical_peers(verdict))

    def _peers_of(self, position: int) -> Indices:
        """Its peers and itself, the best first."""
        keys = self._history.column("peers")
        if keys[position] not in self._peers:
            members = np.flatnonzero((keys == keys[position]) & self._present.has_value)
            members = members[self._history.column("dated")[members] == members]
            self._peers[keys[position]] = members[np.argsort(-self._present.levels[members], kind="stable")]
        return self._peers[keys[position]]

    def _typical_peers(self, verdict: Verdict) -> list[Span]:
        if verdict.reference.against is not Against.PEERS:
            return []
        peers = self._peers_of(verdict.position)
        return [self._present.lately(at) for at in peers[: (len(peers) + 1) // 2][-_TYPICAL_PEERS:].tolist()]

    def _explain(self, verdict: Verdict, onset: _Onset, row: Row, contexts: dict[Span, Row]) -> Explanation:
        now, usual = contexts[self._present.lately(verdict.position)], None
        followed = self._explainer.followed(row, onset.since, contexts[onset.first_runs])
        if (event := onset.event) and verdict.shape is not Shape.ERRATIC:
            step = self._explainer.step(event, row, contexts[event.before], contexts[event.after])
            return Explanation(step.causes + followed, step.evidence, step.shared)
        if event:
            usual, now = contexts[event.before], contexts[event.after]
            found = list(causes.hardware(usual, now, row["benchmark"], -verdict.loss))
        elif peers := [contexts[span] for span in self._typical_peers(verdict)]:
            usual = {name: [value for peer in peers for value in peer[name]] for name in now}
            found = causes.software_of_peers(usual, now)
            found += causes.hardware(usual, now, row["benchmark"], -verdict.loss, of_peers=True)
        else:
            found = list(causes.throttling(now, set())) if row["part"] not in ("link", "host") else []
        return Explanation(found + followed, [] if found else [causes.telemetry(usual, now)])

    def _finding(self, verdict: Verdict, onset: _Onset, row: Row, explanation: Explanation) -> Finding:
        history, reference, shape = self._history, verdict.reference, verdict.shape
        is_wide = len(set(history.column("benchmark")[verdict.members])) > 1
        figures = self._figures(verdict, row)
        if shape is Shape.ERRATIC:
            claim = (
                f"{slower(row, is_wide, figures['change_pct'])} in {verdict.slow_runs} of the last {verdict.runs} runs"
            )
        elif reference.against is Against.LIMIT:
            claim = f"{subject_of(row, is_wide)} at {exp(-verdict.loss):.0%} of the hardware's limit"
        else:
            claim = f"{slower(row, is_wide, figures['change_pct'])} than {self._name(verdict)}"
        is_unsure = shape is Shape.UNCONFIRMED or (row["date_is_guess"] and reference.against is not Against.EXPECTED)
        words = causes.in_words(explanation.causes, part_named(row["part"]).action)
        if is_unsure:
            words["action"] = "measure again"
        others = [f"{self._figures(one, row)['change_pct']:+.1f}% against {self._name(one)}" for one in verdict.others]
        return Finding(
            kind=Kind.ERRATIC if shape is Shape.ERRATIC else _KINDS.get(reference.against, Kind.BELOW_LIMIT),
            **history.naming(row),
            **figures,
            **words,
            claim=claim,
            all_series=tuple(sorted(history.column("series")[verdict.members])),
            is_whole_part=is_wide,
            since=moment(onset.since),
            worsened_at=moment(max(onset.since, onset.worsened_at or onset.since)),
            returned_at=moment(max(onset.since, onset.returned_at)) if onset.returned_at else None,
            seen_at=moment(self._present.last[verdict.members].max()),
            shared_cause=explanation.shared,
            evidence="; ".join([", ".join(filter(None, [counted(onset.runs, "run"), *explanation.evidence])), *others]),
            runs=verdict.slow_runs if shape is Shape.ERRATIC else onset.runs,
            is_drift=bool(onset.event and onset.event.change.is_drift),
            state=State.PAST if row["is_dropped"] else State.UNCONFIRMED if is_unsure else State.OPEN,
        )

    def _figures(self, verdict: Verdict, row: Row) -> Row:
        level = verdict.reference.level[verdict.position]
        return measures(level, level - verdict.loss, row["sign"])

    def _name(self, verdict: Verdict) -> str:
        if verdict.reference.against is Against.PEERS:
            return counted(len(self._peers_of(verdict.position)) - 1, "peer")
        names = {Against.OWN: "before", Against.LIMIT: "the hardware's limit", Against.EXPECTED: "the expected figure"}
        return names[verdict.reference.against]
