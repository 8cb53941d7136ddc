"""Checks a lake for `peakflow check` and `peakflow.check`, and says how much the check could see."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, time
from math import log1p
from numbers import Real
from operator import attrgetter

from duckdb import DuckDBPyConnection

from peakflow.checking.cards import Card, cards_of
from peakflow.checking.expectation import Expectation
from peakflow.checking.findings import Finding, Group, Kind
from peakflow.checking.grouping import group, narrowed
from peakflow.checking.search import VIEWS, examine
from peakflow.display.dates import parse_moment
from peakflow.display.labels import counted
from peakflow.display.tables import Rows
from peakflow.errors import UsageError, suggest
from peakflow.lake.connection import explaining, lost_files, open_snapshot, run_query
from peakflow.lake.location import Lake

_COLUMNS = (
    "kind", "machine", "device_id", "benchmark", "params", "since", "change_pct", "baseline", "value", "cause", "unit",
    "evidence", "state", "is_trouble", "is_drift", "why", "device", "pci_address", "backend", "series",
)  # fmt: skip
_AFTER_ID = ("part", "serial", "summary", "action", "runs", "readings")
_MOST_CLOSED = 5


@dataclass(frozen=True)
class CheckResult:
    groups: list[Group]
    remarks: list[str]  # What was checked, so that nobody takes an unchecked machine for a healthy one.
    # False if files of the lake are damaged, or the results are too few to accept a machine, or cards by a table.
    is_complete: bool
    cards: Sequence[Card] = ()  # if they were asked for

    def rows(self) -> tuple[list[str], Rows]:
        first, last = attrgetter(*_COLUMNS), attrgetter(*_AFTER_ID)
        rows = ((*first(finding), one.id, *last(finding)) for one in self.groups for finding in one.findings)
        return [*_COLUMNS, "id", *_AFTER_ID], rows

    def important(self) -> list[Group]:
        """All trouble, and the newest few of the rest."""
        closed = sorted((one for one in self.groups if not one.is_trouble), key=lambda one: one.since, reverse=True)
        return [one for one in self.groups if one.is_trouble] + closed[:_MOST_CLOSED]


def run_check(
    lake: Lake,
    since: str | date | None = None,
    machine: str | None = None,
    least_effect_pct: float | None = None,
    expectations: Sequence[Expectation] = (),
    with_cards: bool = False,
) -> CheckResult:
    start = None if since is None else parse_moment("--since", since, time.min)
    least_effect = None if least_effect_pct is None else _least_effect(least_effect_pct)

    def is_recent(finding: Finding) -> bool:
        at = (finding.worsened_at or finding.since) if finding.kind is Kind.CHANGE else finding.seen_at
        is_undated = finding.kind is Kind.MISSING or finding.is_misdated
        return start is None or at >= start or is_undated

    with open_snapshot(lake, VIEWS) as connection, explaining(lake):
        findings, coverage = examine(connection, least_effect=least_effect, expectations=expectations)
        if machine is not None:
            _refuse_unknown(connection, machine)
        unknowns, gaps = list(coverage.unknowns(machine)), list(coverage.gaps(machine, findings))
        cards = cards_of(coverage, findings) if with_cards else ()
        if lost := lost_files(connection):
            gaps.append(f"{counted(len(lost), 'file')} of the lake could not be read, such as {lost[0]}")
        remarks = [*coverage.remarks(machine), *unknowns, *gaps]
        for (subject,) in map(dict.values, run_query(connection, "check/retired_but_reporting")):
            remarks.append(f"the {subject} is retired but still reports: `peakflow retire --undo` checks it again")
    groups = narrowed(group(findings), lambda finding: machine in (None, finding.machine))
    if older := sum(one.is_trouble for one in narrowed(groups, lambda finding: not is_recent(finding))):
        remarks.append(f"--since leaves out older trouble that is still open: {older:,}")
    is_complete = not gaps and (machine is None or not unknowns)
    return CheckResult(narrowed(groups, is_recent), remarks, is_complete, cards)


def _least_effect(percent: float) -> float:
    if not isinstance(percent, Real) or not 0.1 <= percent <= 5:
        raise UsageError(f"--least-effect is a percentage from 0.1 to 5, not {percent!r}")
    return 0.75 * log1p(percent / 100)  # A step of just that size reads a little smaller half of the time.


def _refuse_unknown(connection: DuckDBPyConnection, machine: str) -> None:
    known = [name for (name,) in connection.execute("select distinct machine from reported order by 1").fetchall()]
    if machine not in known:
        hint = suggest(machine, known) if known else "the lake has none"
        raise UsageError(f"--machine {machine!r} has no results, or is retired: {hint}")
