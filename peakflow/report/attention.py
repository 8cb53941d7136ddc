"""The check's findings, as the page shows them."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from peakflow.checking import Finding, Group, Kind
from peakflow.checking.wording import details
from peakflow.display.labels import describe_point
from peakflow.lake.engine import fetch
from peakflow.lake.schema import Row


def flagged_series(groups: Sequence[Group]) -> list[str]:
    """The one that speaks for each group comes first, so that a big group cannot crowd out the others."""
    findings = [*(one.worst for one in groups), *(finding for one in groups for finding in one.findings)]
    return list(dict.fromkeys(finding.series for finding in findings if finding.series))


def lines(groups: Sequence[Group]) -> list[Row]:
    shown = ("kind", "state", "is_trouble", "series", "baseline", "value", "unit", "change_pct")
    return [
        {name: getattr(one.worst, name) for name in shown}
        | {"id": one.id, "where": one.where, "what": one.what, "since": f"{one.since:%Y-%m-%d}"}
        # The first of the details is what the other columns say.
        | {"point": _point(one.worst), "details": details(one)[1:]}
        for one in groups
    ]


def other_failures(connection: DuckDBPyConnection, findings: Sequence[Finding]) -> list[Row]:
    """Points that have never worked are no news to the check. A page that is silent on them would mislead."""
    return fetch(
        connection,
        """
        select status, left(split_part(reason, chr(10), 1), 200) as reason, count(*) as points,
            list_sort(list(distinct machine)) as machines, list_sort(list(distinct benchmark)) as benchmarks
        from watched
        anti join (select unnest($found::varchar[]) as series) using (series)
        where in_trouble(status) and not is_replaced and benchmark <> lake.discovery_benchmark()
        group by all
        order by points desc, status, reason
        """,
        {"found": [finding.series for finding in findings if finding.kind is Kind.FAILURE]},
    )


def changes(findings: Sequence[Finding], charted: set[str]) -> dict[str, list[Row]]:
    """What to mark in the history of each series."""
    marks: dict[str, list[Row]] = {}
    for finding in findings:
        if finding.kind is Kind.CHANGE and finding.series in charted:
            mark = {name: getattr(finding, name) for name in ("change_pct", "is_drift", "cause")}
            marks.setdefault(finding.series, []).append(mark | {"minute": int(finding.since.timestamp()) // 60})
    return marks


def _point(finding: Finding) -> str | None:
    if not finding.benchmark:
        return None
    return ", ".join(filter(None, [describe_point(finding.benchmark, finding.params), finding.backend]))
