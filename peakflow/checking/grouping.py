"""Turns findings into lines for people."""

from collections import defaultdict
from collections.abc import Iterable

from peakflow.checking.findings import Finding, Group, short_id


def group(findings: Iterable[Finding]) -> list[Group]:
    """Trouble first, and within it the gravest."""
    members = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: (not finding.is_trouble, finding.change_pct or 0)):
        members[finding.state, finding.machine].append(finding)
    return [
        Group(id=short_id(*key), where=key[1], what=own[0].benchmark or "", since=own[0].since, findings=tuple(own))
        for key, own in members.items()
    ]
