"""Finds the points that should work and do not."""

from collections.abc import Iterator

from peakflow.checking.causes import VersionChange
from peakflow.checking.findings import UNKNOWN_CAUSE, Finding, Kind, State
from peakflow.checking.history import History, naming
from peakflow.display.labels import counted
from peakflow.errors import first_line
from peakflow.lake.schema import Status

# These say that a point was not measured, not that it cannot be.
_UNMEASURED = {Status.BUSY, Status.DISTURBED, Status.INTERRUPTED}
_UNMEASURED_RUNS = 2


def failure_findings(history: History) -> Iterator[Finding]:
    for row in history.query("failures", timeline=history.timeline).to_pylist():
        reason = first_line(row["reason"])
        cause, shared = f"{row['status']}: {reason or UNKNOWN_CAUSE}", None
        is_unmeasured = row["status"] in _UNMEASURED
        if not is_unmeasured and row["old_driver"] and row["new_driver"] not in (None, row["old_driver"]):
            shared = str(VersionChange("driver", row["old_driver"], row["new_driver"]))
            cause += f"; {shared}"
        state = State.UNMEASURED if is_unmeasured and (row["runs"] or 0) <= _UNMEASURED_RUNS else State.OPEN
        worked = f"last ok on {row['last_ok_at']:%Y-%m-%d}" if row["last_ok_at"] else "never ok on this device"
        yield Finding(
            kind=Kind.FAILURE,
            **naming(row),
            since=row["since"],
            seen_at=row["measured_at"],
            last_ok_at=row["last_ok_at"],
            baseline=row["baseline"],
            cause=cause,
            shared_cause=shared,
            evidence=f"{counted(row['runs'], 'run')} in a row, {worked}" if row["runs"] else worked,
            runs=row["runs"],
            state=State.PAST if row["is_dropped"] else state,
        )
