"""The check's findings, as the page shows them."""

from collections.abc import Sequence

from peakflow.checking import Finding, Group, Kind
from peakflow.labels import describe_point
from peakflow.lake.schema import Row


def flagged_series(groups: Sequence[Group]) -> list[str]:
    """The one that speaks for each group comes first, so that a big group cannot crowd out the others."""
    findings = [*(one.worst for one in groups), *(finding for one in groups for finding in one.findings)]
    return list(dict.fromkeys(finding.series for finding in findings if finding.series))


def lines(groups: Sequence[Group]) -> list[Row]:
    shown = (
        "kind",
        "state",
        "is_trouble",
        "series",
        "baseline",
        "value",
        "unit",
        "change_pct",
        "cause",
        "evidence",
        "why",
    )
    return [
        {name: getattr(one.worst, name) for name in shown}
        | {"id": one.id, "where": one.where, "what": one.what, "since": f"{one.since:%Y-%m-%d}"}
        | {"example": _name(one.worst) if len(one.findings) > 1 and one.worst.benchmark else None}
        for one in groups
    ]


def changes(findings: Sequence[Finding], charted: set[str]) -> dict[str, list[Row]]:
    """What to mark in the history of each series."""
    marks: dict[str, list[Row]] = {}
    for finding in findings:
        if finding.kind is Kind.CHANGE and finding.series in charted:
            mark = {name: getattr(finding, name) for name in ("change_pct", "is_drift", "cause")}
            marks.setdefault(finding.series, []).append(mark | {"minute": int(finding.since.timestamp()) // 60})
    return marks


def _name(finding: Finding) -> str:
    return f"{describe_point(finding.benchmark or '', finding.params)} on {finding.machine}, {finding.backend}"
