"""The check's findings, as the page shows them."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from peakflow.checking import Finding, Group, Kind
from peakflow.checking.wording import explanation, point_of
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
    return {"groups": list(map(_table_row, groups)), "changes": changes, "failures": failures}


def _table_row(group: Group) -> Row:
    shown = ("kind", "state", "is_trouble", "series", "baseline", "value", "unit", "change_pct")
    return (
        {name: getattr(group.worst, name) for name in shown}
        | {"id": group.id, "where": group.where, "what": group.worst.claim, "since": f"{group.since:%Y-%m-%d}"}
        | {"point": point_of(group.worst), "details": explanation(group)}
    )
