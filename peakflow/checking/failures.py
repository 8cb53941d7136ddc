"""Finds the points that should work and do not."""

from collections.abc import Iterator

from peakflow.checking.causes import VersionChange
from peakflow.checking.findings import UNKNOWN_CAUSE, Finding, Kind, State
from peakflow.checking.history import History
from peakflow.display.labels import counted
from peakflow.errors import first_line
from peakflow.lake.schema import DISCOVERY_BENCHMARK, Status

_WRONG = "drain the card and measure again; if the same point is right on its peers, return the card"
_FAILED = "look in the kernel's log for Xid errors, reset the card and measure again"
_CLAIMS = {
    Status.WRONG: "gives a wrong answer",
    Status.TIMEOUT: "hangs",
    Status.UNSUPPORTED: "is no longer supported",
    Status.IMPLAUSIBLE: "gives a time that cannot be right",
}


def failure_findings(history: History) -> Iterator[Finding]:
    for row in history.query("failures", timeline=history.timeline).to_pylist():
        cause, shared = f"{row['status']}: {first_line(row['reason']) or UNKNOWN_CAUSE}", None
        action = _WRONG if row["status"] == Status.WRONG else _FAILED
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
    if history.has_wrong_rows:  # Few lakes have any, and the search takes a pass over all rows.
        yield from _wrong_before(history)


def _wrong_before(history: History) -> Iterator[Finding]:
    """A wrong answer that has come back is trouble, though the last run was right."""
    for row in history.query("wrong_before", timeline=history.timeline).to_pylist():
        recurs = row["onsets"] > 1
        yield Finding(
            kind=Kind.FAILURE,
            **history.naming(row),
            claim=f"{row['benchmark']} gave a wrong answer in {row['wrong_runs']} of the last {row['runs']} runs",
            status=Status.WRONG,
            since=row["since"],
            seen_at=row["wrong_at"],
            action=_WRONG if recurs else "",
            evidence=f"last wrong on {row['wrong_at']:%Y-%m-%d}, and right since",
            runs=row["wrong_runs"],
            state=State.PAST if row["is_dropped"] else State.OPEN if recurs else State.RECOVERED,
        )
