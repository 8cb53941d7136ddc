"""The check's findings, as the page shows them."""

from collections.abc import Sequence
from dataclasses import replace

from duckdb import DuckDBPyConnection

from peakflow.checking import Finding, Group, Kind
from peakflow.checking.grouping import narrowed
from peakflow.checking.wording import explanation, point_of
from peakflow.display.labels import printable
from peakflow.display.naming import grouped
from peakflow.display.numbers import format_value
from peakflow.lake.connection import run_query
from peakflow.lake.schema import Row


def flagged_series(groups: Sequence[Group]) -> list[str]:
    """The worst finding of each group comes first, so that a big group cannot crowd out the others."""
    findings = [*(group.worst for group in groups), *(finding for group in groups for finding in group.findings)]
    return list(dict.fromkeys(finding.series for finding in findings if finding.series))


def attention(connection: DuckDBPyConnection, findings: Sequence[Finding], groups: Sequence[Group]) -> Row:
    charted = {series for (series,) in connection.execute("select series from charted").fetchall()}
    changes: dict[str, list[Row]] = {}
    for finding in findings:
        for series in charted.intersection(finding.all_series) if finding.kind is Kind.CHANGE else ():
            change = {name: getattr(finding, name) for name in ("change_pct", "is_drift", "cause")}
            changes.setdefault(series, []).append(change | {"minute": int(finding.since.timestamp()) // 60})
    failing = [finding.series for finding in findings if finding.kind is Kind.FAILURE]
    failures = run_query(connection, "report/other_failures", found=failing)
    benchmarks = (
        dict(connection.execute("select series, benchmark from latest semi join entries using (device_id)").fetchall())
        if findings
        else {}
    )
    by_card = [
        _table_row(own) | {"benchmarks": sorted({benchmarks.get(one, "") for one in _series_of(own)})}
        for whole in groups
        for alike in grouped(whole.findings, lambda finding: finding.device_id).values()
        for own in narrowed([replace(whole, findings=tuple(alike))], lambda _: True)
    ]
    return {"groups": list(map(_table_row, groups)), "by_card": by_card, "changes": changes, "failures": failures}


def _series_of(group: Group) -> set[str | None]:
    return {series for finding in group.findings for series in finding.all_series or [finding.series]}


def _table_row(group: Group) -> Row:
    worst, shown = group.worst, ("kind", "state", "is_trouble", "series", "device_id", "unit", "change_pct")
    is_one_machine = len(group.machines) == 1 and len({finding.device_id for finding in group.findings}) > 1
    return (
        {name: getattr(worst, name) for name in shown}
        | {
            name: None if (value := getattr(worst, name)) is None else format_value(value)
            for name in ("baseline", "value")
        }
        | {"id": group.id, "where": group.where, "what": worst.claim, "since": f"{group.since:%Y-%m-%d}"}
        | {
            "point": point_of(worst),
            "details": explanation(group),
            "machine": printable(worst.machine) * is_one_machine,
        }
    )
