"""Finds the devices that lag their peers, and how they differ from them."""

from collections import Counter
from math import exp

import numpy as np

from peakflow.checking import causes
from peakflow.checking.events import is_one_night
from peakflow.checking.findings import UNKNOWN_CAUSE, Finding, Kind, State, measures
from peakflow.checking.history import Block, History, Span, moment, naming
from peakflow.checking.statistics.changes import Change
from peakflow.checking.statistics.noise import Indices, profile_of
from peakflow.checking.statistics.peers import RECENT_RUNS, Lags, find_lags, levels_of
from peakflow.display.labels import counted
from peakflow.lake.schema import Row

_TYPICAL_PEERS = 15
_LAST_RUNS = 5


class Levels:
    """Where each series stands now: its recent values since its last change."""

    def __init__(self, history: History) -> None:
        self._history = history
        # A series whose dates are all guesses is in no block, and stands at its one latest value.
        values = history.column("value")
        self._is_current = (values > 0) & np.isfinite(values) & ~history.column("is_replaced")
        self._usual = history.column("sign") * np.log(np.where(self._is_current, values, 1))
        self._good, self._runs = self._usual.copy(), np.ones(len(history))
        self._last = history.column("measured_at").astype("datetime64[us]").astype(np.int64)
        self._since, self._lately = self._last.copy(), self._last.copy()

    def add(self, block: Block, changes: list[list[Change]]) -> None:
        starts = np.array(
            [
                max((change.index for change in own if not is_one_night(change, times)), default=0)
                for own, times in zip(changes, block.times, strict=True)
            ]
        )
        for start in np.unique(starts):
            rows = starts == start
            positions, times = block.positions[rows], block.times[rows, start:]
            recent = block.scores[rows, start:][:, -RECENT_RUNS:]
            self._usual[positions], self._good[positions] = levels_of(recent)
            self._runs[positions] = recent.shape[1]
            self._since[positions], self._lately[positions] = times[:, 0], times[:, -_LAST_RUNS:][:, 0]

    def outliers(self) -> list[Finding]:
        peers, benchmarks = self._history.column("peers"), self._history.column("benchmark")
        current = np.flatnonzero(self._is_current)
        current = current[np.argsort(peers[current], kind="stable")]
        cases = []
        for members in np.split(current, np.flatnonzero(np.diff(peers[current])) + 1):
            if len(members) > 1:
                profile = profile_of(benchmarks[members[0]])
                lags = find_lags(self._usual[members], self._good[members], self._runs[members], profile)
                if lags.lagging:
                    cases.append((members, lags, self._typical(members, lags)))
        asked = [int(at) for members, lags, typical in cases for at in (*members[lags.lagging], *typical)]
        spans = [Span(at, self._lately[at], self._last[at]) for at in asked]
        contexts = dict(zip(asked, self._history.contexts(spans), strict=True))
        laggards = [int(at) for members, lags, _ in cases for at in members[lags.lagging]]
        rows = dict(zip(laggards, self._history.rows(laggards), strict=True))
        findings = []
        for members, lags, typical in cases:
            usual = {name: [value for at in typical for value in contexts[at][name]] for name in contexts[typical[0]]}
            for at in members[lags.lagging]:
                findings.append(self._finding(rows[at], lags, len(members) - 1, usual, contexts[at]))
        return findings

    def _typical(self, members: Indices, lags: Lags) -> Indices:
        healthy = np.delete(members, lags.lagging)
        return healthy[np.argsort(np.abs(self._usual[healthy] - lags.center), kind="stable")[:_TYPICAL_PEERS]]

    def _finding(self, row: Row, lags: Lags, peers: int, usual: Row, own: Row) -> Finding:
        at: int = row["position"]
        reasons = list(causes.hardware(usual, own, row["benchmark"], self._usual[at] - lags.center, of_peers=True))
        reasons += [upgrade.against_peers() for upgrade in causes.version_changes(usual, own)]
        runs = int(self._runs[at])
        evidence = [f"{counted(runs, 'run')} against {counted(peers, 'peer')} with a spread of {lags.spread:.1%}"]
        if not reasons:
            evidence += filter(None, [causes.telemetry(usual, own)])
        machines = Counter(day.machine for day in self._history.days_of(row) if day.ended >= self._since[at])
        former = [machine for machine, days in machines.items() if days >= 3 and machine != row["machine"]]
        if former and machines[row["machine"]] >= 3:
            reasons.append(f"the fault followed the card from {former[-1]} to {row['machine']}")
        return Finding(
            kind=Kind.OUTLIER,
            **naming(row),
            **measures(exp(row["sign"] * lags.center), exp(row["sign"] * self._usual[at]), row["sign"]),
            since=moment(self._since[at]),
            seen_at=moment(self._last[at]),
            cause="; ".join(reasons) or UNKNOWN_CAUSE,
            evidence=", ".join(evidence),
            runs=runs,
            state=State.UNCONFIRMED if row["date_is_guess"] else State.PAST if row["is_dropped"] else State.OPEN,
        )
