"""Turns findings into groups for people."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from peakflow.checking.findings import Finding, Group, Kind, State, short_id
from peakflow.display.labels import counted
from peakflow.display.naming import grouped

_STATES = list(State)
_SEVERITY = {Kind.MISSING: 0, Kind.FAILURE: 1, Kind.CHANGE: 2, Kind.OUTLIER: 2}
_NAMED = 3


def group(findings: Iterable[Finding]) -> list[Group]:
    """One group for each cause that machines share, and one per machine for the rest. Trouble first, worst first."""
    ordered = sorted(findings, key=_rank)
    machines_with = defaultdict(set)
    for finding in ordered:
        machines_with[finding.state, finding.shared_cause].add(finding.machine)
    members = defaultdict(list)
    for finding in ordered:
        is_shared = finding.shared_cause and len(machines_with[finding.state, finding.shared_cause]) > 1
        subject = ("cause", finding.shared_cause) if is_shared else ("machine", finding.machine)
        members[finding.ack_id or short_id(finding.state.value, *subject)].append(finding)
    return [_group(id, own) for id, own in members.items()]


def narrowed(groups: Iterable[Group], keep: Callable[[Finding], bool]) -> list[Group]:
    """These groups with only some of their findings, under the same ids."""
    kept = [_group(one.id, own) for one in groups if (own := list(filter(keep, one.findings)))]
    return sorted(kept, key=lambda one: _rank(one.worst))


def _group(id: str, findings: list[Finding]) -> Group:
    worst = findings[0]
    # An upgrade reaches nodes in turn, and the trouble began with the first of them.
    alike = [one for one in findings if (one.kind, one.shared_cause) == (worst.kind, worst.shared_cause)]
    since = min(one.since for one in alike) if worst.shared_cause else worst.since
    return Group(id=id, where=_where(findings), what=_what(findings), since=since, findings=tuple(findings))


def _rank(finding: Finding) -> tuple[object, ...]:
    size = abs(finding.change_pct or 0)
    return _STATES.index(finding.state), _SEVERITY[finding.kind], -size, finding.machine, finding.since, finding.key


def _where(findings: list[Finding]) -> str:
    machines = sorted({finding.machine for finding in findings})
    devices = len({finding.device_id for finding in findings})
    if len(machines) > 1:
        names = ", ".join(machines) if len(machines) <= _NAMED else counted(len(machines), "machine")
        return f"{names} ({counted(devices, 'device')})"
    first = findings[0]
    return f"{machines[0]} ({counted(devices, 'device') if devices > 1 else first.pci_address or first.device_id})"


def _what(findings: list[Finding]) -> str:
    """The worst finding's benchmark, and how many more there are."""
    first = findings[0]
    more = sum(finding.benchmark is not None for finding in findings[1:])
    return (first.benchmark or first.device) + (f" and {more:,} more" if more else "")


def other_causes(findings: Iterable[Finding]) -> list[Finding]:
    """The worst finding of each further cause in a group, so that one fault cannot hide behind another."""

    def sort(finding: Finding) -> tuple[int, str]:
        claim = finding.cause.partition(";")[0].partition(", and ")[0]  # without what the peers show
        return _SEVERITY[finding.kind], "".join(c for c in claim if c.isalpha())

    return [alike[0] for alike in grouped(findings, sort).values()][1:]
