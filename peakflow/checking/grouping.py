"""Turns findings into groups for people."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from peakflow.checking.findings import Finding, Group, State, short_id
from peakflow.display.labels import counted

_STATES = list(State)
_FAMILIES = ("missing", "hardware", "failure", "slow")  # worst first
_NAMED = 3


def group(findings: Iterable[Finding]) -> list[Group]:
    """One group for each cause that machines share, and one for each fault of a machine. Trouble first, worst first.

    `peakflow ack` accepts a whole group, so cards share one only if the same is wrong with them.
    """
    ordered = sorted(findings, key=_rank)
    machines_with, faults = defaultdict(set), defaultdict(set)
    for finding in ordered:
        machines_with[finding.state, finding.shared_cause].add(finding.machine)
        faults[finding.state, finding.device_id, finding.kind.family].add(finding.part or "")
    last_in_slot = {_slot(one): _board(one) for one in sorted(ordered, key=lambda one: one.seen_at)}
    members = defaultdict(list)
    for finding in ordered:
        family = finding.kind.family
        if finding.shared_cause and len(machines_with[finding.state, finding.shared_cause]) > 1:
            subject: object = finding.shared_cause
        else:
            subject = finding.machine, sorted(faults[finding.state, finding.device_id, family]) * (family == "slow")
            if _board(finding) != last_in_slot[_slot(finding)]:  # Its old fault must not hide its successor's.
                subject = subject, _board(finding)
        members[finding.ack_id or short_id(finding.state.value, family, finding.status, subject)].append(finding)
    return _worst_first(_group(id, own) for id, own in members.items())


def _slot(finding: Finding) -> object:
    return finding.machine, finding.pci_address or finding.device_id


def _board(finding: Finding) -> str | None:
    return finding.serial or finding.device_id


def narrowed(groups: Iterable[Group], keep: Callable[[Finding], bool]) -> list[Group]:
    """These groups with only some of their findings, under the same ids."""
    return _worst_first(_group(one.id, own) for one in groups if (own := list(filter(keep, one.findings))))


def _worst_first(groups: Iterable[Group]) -> list[Group]:
    return sorted(groups, key=lambda one: _rank(one.worst))


def _group(id: str, findings: list[Finding]) -> Group:
    # A slow link slows the host's copies too, and then the host's advice, that the card is fine, must not lead.
    findings = sorted(findings, key=lambda one: one.part == "host")
    worst = findings[0]
    # An upgrade reaches nodes in turn, and the trouble began with the first of them.
    alike = [one for one in findings if (one.kind, one.shared_cause) == (worst.kind, worst.shared_cause)]
    since = min(one.since for one in alike) if worst.shared_cause else worst.since
    return Group(id=id, where=_where(findings), what=_what(findings), since=since, findings=tuple(findings))


def _rank(finding: Finding) -> tuple[object, ...]:
    severity = _STATES.index(finding.state), _FAMILIES.index(finding.kind.family), -abs(finding.change_pct or 0)
    return *severity, finding.machine, finding.since, finding.place, finding.series or ""


def _where(findings: list[Finding]) -> str:
    machines = sorted({finding.machine for finding in findings})
    if (cards := len({finding.device_id for finding in findings})) == 1:
        return findings[0].place
    names = ", ".join(machines) if len(machines) <= _NAMED else counted(len(machines), "machine")
    return f"{names} ({counted(cards, 'card')})"


def _what(findings: list[Finding]) -> str:
    """The worst finding's part or benchmark, and how many others there are."""
    names = list(
        dict.fromkeys((one.part if one.is_whole_part else one.benchmark or one.part) or one.device for one in findings)
    )
    return names[0] + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")
