"""The check's findings, as the page shows them."""

from collections.abc import Sequence
from dataclasses import replace

from duckdb import DuckDBPyConnection

from peakflow.checking import Finding, Group, Kind
from peakflow.checking.findings import State
from peakflow.checking.grouping import narrowed
from peakflow.checking.wording import explanation, point_of
from peakflow.display.labels import printable
from peakflow.display.naming import grouped
from peakflow.display.numbers import format_value
from peakflow.lake.schema import Row


def is_loss(finding: Finding) -> bool:
    """Whether the card is slow now, even if somebody has accepted that."""
    return finding.kind.family == "slow" and finding.state in (State.OPEN, State.ACKNOWLEDGED)


def flagged_series(groups: Sequence[Group]) -> list[str]:
    """The worst finding of each group comes first, so that a big group cannot crowd out the others."""
    findings = [*(group.worst for group in groups), *(finding for group in groups for finding in group.findings)]
    return list(dict.fromkeys(finding.series for finding in findings if finding.series))


def attention(connection: DuckDBPyConnection, findings: Sequence[Finding], groups: Sequence[Group]) -> Row:
    charted = {series for (series,) in connection.execute("select series from charted").fetchall()}
    changes: dict[str, list[Row]] = {}
    for finding in findings:
        for series in (
            charted.intersection(finding.all_series) if finding.kind is Kind.CHANGE or is_loss(finding) else ()
        ):
            changes.setdefault(series, []).append(_mark(finding, series))
    by_card = [
        _table_row(own)
        for whole in groups
        for alike in grouped(whole.findings, _fault).values()
        for own in narrowed([replace(whole, findings=tuple(alike))], lambda _: True)
    ]
    return {"groups": list(map(_table_row, groups)), "by_card": by_card, "changes": changes}


def _fault(finding: Finding) -> tuple[str, str | None]:
    """In a card's own view, no part hides behind its worst one."""
    return finding.device_id, finding.status or (finding.part if finding.is_whole_part else finding.benchmark)


def _mark(finding: Finding, series: str) -> Row:
    """A finding's figures are those of one series, and would contradict the charts of its others."""
    is_own = series == finding.series
    return {
        "minute": int(finding.since.timestamp()) // 60,
        "name": "drift" if finding.is_drift else "change" if finding.kind is Kind.CHANGE else "slow from here",
        "change_pct": finding.change_pct if is_own and finding.kind is Kind.CHANGE else None,
        "is_worse": (finding.change_pct or 0) < 0,
        "limit": finding.baseline if is_own and finding.kind is Kind.BELOW_LIMIT else None,
        "cause": finding.cause,
    }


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
