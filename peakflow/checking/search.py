"""Runs the whole check over a lake."""

from collections.abc import Sequence
from datetime import UTC, datetime

from duckdb import DuckDBPyConnection

from peakflow.checking.changes import change_findings
from peakflow.checking.coverage import Coverage
from peakflow.checking.expectation import Expectation
from peakflow.checking.explaining import Explainer
from peakflow.checking.failures import failure_findings
from peakflow.checking.findings import Finding
from peakflow.checking.hardware import Hardware
from peakflow.checking.history import History
from peakflow.checking.losses import LossFindings
from peakflow.checking.missing import missing_findings
from peakflow.checking.notes import ACK, FindingNotes, acknowledged
from peakflow.checking.present import Present
from peakflow.checking.references import references
from peakflow.checking.verdicts import judge
from peakflow.lake.views import used_by_queries

VIEWS = {*used_by_queries("check"), "timeline"}


def find(connection: DuckDBPyConnection, *, timeline: str = "timeline") -> list[Finding]:
    """All findings, in a fixed order.

    `timeline` names that view, or a table with the history of some series. Then only these are judged.
    """
    return examine(connection, timeline=timeline)[0]


def examine(
    connection: DuckDBPyConnection,
    *,
    timeline: str = "timeline",
    least_effect: float | None = None,
    expectations: Sequence[Expectation] = (),
) -> tuple[list[Finding], Coverage]:
    """It leaves the temporary tables `reported` and `checked` on the connection."""
    now = datetime.now(UTC)
    history = History(connection, timeline)
    present = Present(history, least_effect)
    for block in history.blocks():
        present.add(block)
        present.add_changes(block)
    against = references(present, expectations)
    verdicts, explainer = judge(present, against), Explainer(present)
    hardware = Hardware(history)
    findings = [
        *missing_findings(history, now),
        *hardware.findings(),
        *failure_findings(history),
        *LossFindings(present, explainer).of(verdicts),
        *change_findings(present, verdicts, explainer),
    ]
    findings = hardware.with_causes(findings)
    acks = FindingNotes(connection, ACK)
    return [acknowledged(finding, acks) for finding in findings], Coverage(present, against, expectations, now)
