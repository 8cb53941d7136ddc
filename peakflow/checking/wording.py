"""A line of findings as text, for the terminal, artifacts and messages alike. Nothing here is escaped."""

from statistics import median

from peakflow.checking.findings import UNKNOWN_CAUSE, Finding, Group, State
from peakflow.checking.grouping import other_causes
from peakflow.display.numbers import format_value

_MOST_NAMED = 12
_MOST_OTHERS = 3


def figures(finding: Finding) -> str:
    """Such as `-12.0%: 48.4 GB/s against 55.0`."""
    if finding.baseline is None:
        return ""
    if finding.value is None:
        return f"was {format_value(finding.baseline)} {finding.unit}"
    value, baseline = format_value(finding.value), format_value(finding.baseline)
    return f"{finding.change_pct:+.1f}%: {value} {finding.unit} against {baseline}"


def headline(line: Group) -> str:
    state = "" if line.state is State.OPEN else f" ({line.state})"
    return f"{line.where}: {_kind(line.worst)} since {line.since:%Y-%m-%d}{state}"


def details(line: Group, what: str | None = None) -> list[str]:
    """`what` replaces the line's own short name for its benchmarks."""
    worst, machines = line.worst, line.machines
    texts = [", ".join(filter(None, [what or line.what, figures(worst)]))]
    sizes = [finding.change_pct for finding in line.findings if finding.change_pct is not None]
    if len(sizes) > 1 and worst.change_pct is not None:
        texts.append(f"that is the largest; their median is {median(sizes):+.1f}%")
    if len(machines) > 1:
        others = [machine for machine in machines if machine != worst.machine]
        rest = f" and {len(others) - _MOST_NAMED:,} more" if len(others) > _MOST_NAMED else ""
        own_date = "" if worst.since.date() == line.since.date() else f", since {worst.since:%Y-%m-%d}"
        texts.append(f"shown for {worst.machine}{own_date}; also on {', '.join(others[:_MOST_NAMED])}{rest}")
    elif len({finding.device_id for finding in line.findings}) > 1:
        texts.append(f"shown for {_card(worst)}")
    texts.append(_cause(worst))
    texts.append(f"evidence: {worst.evidence}")
    for other in other_causes(line)[:_MOST_OTHERS]:
        what = ", ".join(filter(None, [other.benchmark, figures(other)]))
        texts.append(f"also {_kind(other)} on {other.machine} {_card(other)}: {what or other.device}; {_cause(other)}")
    return texts + ([f"acknowledged: {worst.why}"] if worst.why else [])


def _cause(finding: Finding) -> str:
    return "cause: " + ("the rows show none" if finding.cause == UNKNOWN_CAUSE else finding.cause)


def _kind(finding: Finding) -> str:
    return "drift" if finding.is_drift else finding.kind


def _card(finding: Finding) -> str:
    return finding.pci_address or finding.device_id
