"""Finds the points that should work and do not."""

from collections.abc import Iterator
from dataclasses import replace

from peakflow.checking.causes import VersionChange
from peakflow.checking.findings import UNKNOWN_CAUSE, Finding, Kind, State
from peakflow.checking.history import History
from peakflow.checking.parts import NARROW_DOWN, is_collective
from peakflow.display.labels import counted
from peakflow.display.naming import grouped
from peakflow.errors import first_line
from peakflow.lake.schema import DISCOVERY_BENCHMARK, Row, Status

_CLAIMS = {
    Status.WRONG: "gives a wrong answer",
    Status.TIMEOUT: "hangs",
    Status.UNSUPPORTED: "is no longer supported",
    Status.IMPLAUSIBLE: "gives a time that cannot be right",
}
_PAST_CLAIMS = {Status.WRONG: "gave a wrong answer", Status.TIMEOUT: "hung", Status.FAILED: "failed"}


def failure_findings(history: History) -> Iterator[Finding]:
    """At most one for each series, and one for its misdated run."""
    # The search takes a pass over all rows, which a lake with no failure is spared.
    rows = history.query("failed_lately", timeline=history.timeline).to_pylist() if history.has_failures else []
    lately = grouped(rows, lambda row: row["series"])
    for finding in _failing_now(history):
        own = [] if finding.is_misdated else lately.pop(finding.series, [])
        if spell := next((_spell(row) for row in own if row["recurs"] and row["failure"] == finding.status), None):
            yield replace(finding, **spell | {"otherwise_at": finding.otherwise_at + spell["otherwise_at"]})
        else:
            yield finding
    for own in lately.values():
        yield _failed_lately(history, max(own, key=lambda row: (row["recurs"], row["failure"] == Status.WRONG)))


def _failing_now(history: History) -> Iterator[Finding]:
    for row in history.query("failures", timeline=history.timeline).to_pylist():
        cause, shared = f"{row['status']}: {first_line(row['reason']) or UNKNOWN_CAUSE}", None
        action = _action(row["status"], row["benchmark"])
        if row["old_driver"] and row["new_driver"] not in (None, row["old_driver"]):
            shared = str(VersionChange("driver", row["old_driver"], row["new_driver"]))
            cause, action = f"{cause}; {shared}", f"try the driver {row['old_driver']} on one node"
        is_dead = row["benchmark"] == DISCOVERY_BENCHMARK or row["is_dead"]
        worked = f"last ok on {row['last_ok_at']:%Y-%m-%d}" if row["last_ok_at"] else "never ok on this device"
        yield Finding(
            kind=Kind.FAILURE,
            **history.naming(row),
            claim="the card cannot be used" if is_dead else f"{row['benchmark']} {_CLAIMS.get(row['status'], 'fails')}",
            status=row["status"],
            since=row["since"],
            seen_at=row["measured_at"],
            otherwise_at=tuple(row["otherwise_at"] or ()),
            baseline=row["baseline"],
            cause=cause,
            action=action,
            shared_cause=shared,
            evidence=f"{counted(row['runs'], 'run')}, {worked}" if row["runs"] else worked,
            runs=row["runs"],
            state=State.PAST if row["is_dropped"] else State.OPEN,
        )


def _failed_lately(history: History, row: Row) -> Finding:
    """A failure that keeps coming back is trouble, though the last run did not show it."""
    status, is_open = row["failure"], row["recurs"] or not row["has_worked_since"]
    return Finding(
        kind=Kind.FAILURE,
        **history.naming(row),
        claim=f"{row['benchmark']} {_PAST_CLAIMS[status]} in {row['failed_runs']} of the last {row['runs']} runs",
        status=status,
        **_spell(row),
        seen_at=row["failed_at"],
        action=_action(status, row["benchmark"]) if is_open else "",
        evidence=f"last on {row['failed_at']:%Y-%m-%d}" + ", and ok since" * row["has_worked_since"],
        runs=row["failed_runs"],
        state=State.PAST if row["is_dropped"] else State.OPEN if is_open else State.RECOVERED,
    )


def _spell(row: Row) -> Row:
    """The times by which a note tells whether it is about this failure."""
    return {"since": row["since"], "worsened_at": row["opened_at"], "otherwise_at": tuple(row["otherwise_at"] or ())}


def _action(status: str, benchmark: str) -> str:
    if is_collective(benchmark):
        return NARROW_DOWN
    if status == Status.WRONG:
        return "drain the card and measure again; if the same point is right on its peers, return the card"
    return "look in the kernel's log for Xid errors, reset the card and measure again"
