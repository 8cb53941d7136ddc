"""Checks a lake for `peakflow check` and `peakflow.check`, and says how much the check could see."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, time
from operator import attrgetter

from duckdb import DuckDBPyConnection

from peakflow.checking.findings import Finding, Group, Kind
from peakflow.checking.grouping import group, narrowed
from peakflow.checking.search import VIEWS, find
from peakflow.checking.statistics.changes import LEAST_RUNS
from peakflow.display.dates import parse_moment
from peakflow.display.labels import counted
from peakflow.display.tables import Rows
from peakflow.errors import UsageError, suggest
from peakflow.lake.connection import explaining, open_snapshot, run_query
from peakflow.lake.location import Lake
from peakflow.lake.views import LEAST_PEERS

_COLUMNS = (
    "kind", "machine", "device_id", "benchmark", "params", "since", "change_pct", "baseline", "value", "cause", "unit",
    "evidence", "state", "is_trouble", "is_drift", "why", "device", "pci_address", "backend", "series",
)  # fmt: skip
_MOST_CLOSED = 5


@dataclass(frozen=True)
class CheckResult:
    groups: list[Group]
    remarks: list[str]  # What was checked, so that nobody takes an unchecked machine for a healthy one.

    def rows(self) -> tuple[list[str], Rows]:
        fields = attrgetter(*_COLUMNS)
        return [*_COLUMNS, "id"], ((*fields(finding), one.id) for one in self.groups for finding in one.findings)

    def important(self) -> list[Group]:
        """All trouble, and the newest few of the rest."""
        closed = sorted((one for one in self.groups if not one.is_trouble), key=lambda one: one.since, reverse=True)
        return [one for one in self.groups if one.is_trouble] + closed[:_MOST_CLOSED]


def run_check(lake: Lake, since: str | date | None, machine: str | None) -> CheckResult:
    start = None if since is None else parse_moment("--since", since, time.min)

    def is_wanted(finding: Finding) -> bool:
        at = finding.since if finding.kind is Kind.CHANGE else finding.seen_at
        return (start is None or at >= start or finding.kind is Kind.MISSING) and machine in (None, finding.machine)

    with open_snapshot(lake, VIEWS) as connection, explaining(lake):
        if machine is not None:
            _refuse_unknown(connection, machine)
        return CheckResult(narrowed(group(find(connection)), is_wanted), list(_remarks(connection, machine)))


def _refuse_unknown(connection: DuckDBPyConnection, machine: str) -> None:
    known = [name for (name,) in connection.execute("select distinct machine from watched order by 1").fetchall()]
    if machine not in known:
        hint = suggest(machine, known) if known else "the lake has none"
        raise UsageError(f"--machine {machine!r} has no results, or is retired: {hint}")


def _remarks(connection: DuckDBPyConnection, machine: str | None) -> Iterator[str]:
    series, devices, with_peers, failed = run_query(connection, "check/coverage", machine=machine)[0].values()
    if not series:
        yield "the lake has no results to check. `peakflow run` measures this machine"
    else:
        yield f"checked {series:,} series of {counted(devices, 'device')}, {with_peers:,} of them against peers"
    if series and not with_peers:
        [longest] = run_query(connection, "check/longest_series", machine=machine)
        if longest["runs"] < 2 * LEAST_RUNS:
            yield f"no slowdown could show yet: a change takes {2 * LEAST_RUNS} runs, and an outlier takes peers"
    if machine is not None and not with_peers:
        yield f"this is no acceptance test: that takes {LEAST_PEERS} devices of one model, measured the same way"
    if machine is not None and failed:
        yield f"{counted(failed, 'point')} of this machine gave no value: `peakflow sql 'from failures'` says why"
    for (subject,) in map(dict.values, run_query(connection, "check/retired_but_reporting")):
        yield f"the {subject} is retired and not checked, but still reports: `peakflow retire --undo` brings it back"
