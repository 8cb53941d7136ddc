"""Sends each alert once."""

from collections.abc import Iterable
from datetime import timedelta

from peakflow.checking.findings import Finding, Group, Kind
from peakflow.checking.grouping import narrowed
from peakflow.checking.notes import WORSE_PCT, FindingNotes
from peakflow.checking.statistics.changes import LEAST_RUNS

_ONE_EVENT = timedelta(days=7)


def unsent_alerts(groups: Iterable[Group], sent: FindingNotes) -> tuple[list[Group], list[Finding]]:
    """The groups to send, each with only what is new in it, and all findings to note as sent afterwards."""
    fresh, unsent = set(), []
    confirmed = narrowed(groups, _is_confirmed)
    for group in confirmed:
        known: dict[str | None, Finding] = {}
        new = []
        for finding in group.findings:  # worst first
            if not sent.on(finding):
                new.append(finding)
            elif finding.change_pct is not None:
                known.setdefault(finding.device_id, finding)
                known.setdefault(finding.shared_cause, finding)
        known.pop(None, None)
        unsent += new
        fresh |= {id(finding) for finding in new if not _is_same_fault(finding, known)}
    return narrowed(confirmed, lambda finding: id(finding) in fresh), unsent


def _is_confirmed(finding: Finding) -> bool:
    """One value is enough to list an outlier, but not to wake anyone: it may be one bad night."""
    return finding.is_trouble and (finding.kind is not Kind.OUTLIER or (finding.runs or 0) >= LEAST_RUNS)


def _is_same_fault(finding: Finding, known: dict[str | None, Finding]) -> bool:
    """The series of one fault cross the threshold on different nights, and an upgrade reaches nodes in turn."""
    first = known.get(finding.shared_cause) or known.get(finding.device_id)
    if not first or finding.change_pct is None or finding.change_pct < (first.change_pct or 0) - WORSE_PCT:
        return False
    is_undated = finding.kind is Kind.OUTLIER or (finding.is_drift and first.is_drift)
    is_same_cause = finding.shared_cause is not None and finding.shared_cause == first.shared_cause
    return is_undated or is_same_cause or abs(finding.since - first.since) <= _ONE_EVENT
