"""Runs every detector over a lake."""

from dataclasses import replace
from datetime import UTC, datetime

from duckdb import DuckDBPyConnection

from peakflow.checking.changes import change_findings
from peakflow.checking.events import Event
from peakflow.checking.failures import failure_findings
from peakflow.checking.findings import Finding
from peakflow.checking.history import History
from peakflow.checking.missing import missing_findings
from peakflow.checking.notes import ACK, FindingNotes, acknowledged
from peakflow.checking.outliers import Levels
from peakflow.checking.statistics.changes import find_changes
from peakflow.lake.views import used_by_queries

VIEWS = used_by_queries("check")


def find(connection: DuckDBPyConnection, *, now: datetime | None = None, timeline: str = "timeline") -> list[Finding]:
    """All findings, in a fixed order. `now`, by default the clock's, serves only to tell what is overdue or old.

    `timeline` names that view, or a table with the history of some series. The others are judged by their latest row.
    It leaves the temporary table `checked` on the connection, with one row for each series that it watched.
    """
    now = now or datetime.now(UTC)
    history = History(connection, now, timeline)
    levels, events = Levels(history), list[Event]()
    for block in history.blocks():
        changes = find_changes(block.scores, block.profile)
        levels.add(block, changes)
        for position, own, times in zip(block.positions.tolist(), changes, block.times, strict=True):
            events += Event.all_of(position, own, times)
    events.sort(key=lambda event: (event.position, event.at))
    findings = [
        *missing_findings(history, now),
        *failure_findings(history),
        *_joined(change_findings(history, events), levels.outliers()),
    ]
    acks = FindingNotes(connection, ACK)
    return [acknowledged(finding, acks) for finding in findings]


def _joined(changes: list[Finding], outliers: list[Finding]) -> list[Finding]:
    """A device that lags because it fell is one finding, not two."""
    lagging = {outlier.series: outlier for outlier in outliers}
    joined = []
    for change in reversed(changes):
        if change.is_trouble and (outlier := lagging.pop(change.series, None)):
            change = replace(change, evidence=f"{change.evidence}; now {outlier.change_pct:+.1f}% against its peers")
        joined.append(change)
    return [*reversed(joined), *lagging.values()]
