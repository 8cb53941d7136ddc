"""A group of findings as text, for the terminal, artifacts and messages alike. Nothing here is escaped."""

from collections.abc import Iterator
from statistics import median

from peakflow.checking.findings import Finding, Group, State
from peakflow.checking.grouping import other_causes
from peakflow.display.labels import describe_point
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


def headline(group: Group) -> str:
    state = "" if group.state is State.OPEN else f" ({group.state})"
    return f"{group.where}: {_kind(group.worst)} since {group.since:%Y-%m-%d}{state}"


def details(group: Group) -> list[str]:
    what = (point_of(group.worst) or "") + group.what.removeprefix(group.worst.benchmark or "")
    if summary := extent(group):
        what = f"{summary}; the {'best' if group.state is State.IMPROVED else 'worst'} is {point_of(group.worst)}"
    return [", ".join(filter(None, [what, figures(group.worst)])), *explanation(group)]


def point_of(finding: Finding) -> str | None:
    backend = f" ({finding.backend})" if finding.backend else ""
    return finding.benchmark and describe_point(finding.benchmark, finding.params) + backend


def extent(group: Group) -> str | None:
    """Such as `216 series are about 20% slower`, which is their median."""
    series = len({finding.series for finding in group.findings})
    if series == 1 or group.change_pct is None:
        return None
    size = median(finding.change_pct for finding in group.findings if finding.change_pct is not None)
    return f"{series:,} series are about {abs(size):.0f}% {'slower' if size < 0 else 'faster'}"


def explanation(group: Group) -> list[str]:
    worst, machines, texts = group.worst, group.machines, []
    if len(machines) > 1:
        others = [machine for machine in machines if machine != worst.machine]
        rest = f" and {len(others) - _MOST_NAMED:,} more" if len(others) > _MOST_NAMED else ""
        own_date = "" if worst.since.date() == group.since.date() else f", since {worst.since:%Y-%m-%d}"
        texts.append(f"shown for {worst.machine}{own_date}; also on {', '.join(others[:_MOST_NAMED])}{rest}")
    elif len({finding.device_id for finding in group.findings}) > 1:
        texts.append(f"shown for {_card(worst)}")
    texts += [f"cause: {worst.cause}", f"evidence: {worst.evidence}"]
    for other in other_causes(group.findings)[:_MOST_OTHERS]:
        what = ", ".join(filter(None, [other.benchmark, figures(other)])) or other.device
        texts.append(f"also {_kind(other)} on {other.machine} {_card(other)}: {what}; cause: {other.cause}")
    return texts + ([f"acknowledged: {worst.why}"] if worst.why else [])


def overview(groups: list[Group], shown: list[Group]) -> Iterator[str]:
    """The text of `peakflow check`."""
    for group in shown:
        yield f"{group.id}  {headline(group)}"
        yield from (f"{'':10}{text}" for text in details(group))
        yield ""
    if trouble := sum(group.is_trouble for group in groups):
        summary = f"Trouble: {trouble:,}. `peakflow ack ID --why TEXT` accepts one."
    else:
        summary = "No trouble found." + " The findings above need no action." * bool(shown)
    hidden = len(groups) - len(shown)
    yield summary + f" --all lists {hidden:,} more that are not trouble." * bool(hidden)


def _kind(finding: Finding) -> str:
    return "drift" if finding.is_drift else finding.kind


def _card(finding: Finding) -> str:
    return finding.pci_address or finding.device_id
