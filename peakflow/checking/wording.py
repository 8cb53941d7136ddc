"""Findings as text, for the terminal, artifacts and messages alike. Nothing here is escaped."""

from collections.abc import Iterator

from peakflow.checking.findings import Finding, Group, State
from peakflow.checking.parts import is_collective, part_named
from peakflow.display.labels import counted, describe_point
from peakflow.display.naming import grouped
from peakflow.display.numbers import format_value
from peakflow.lake.schema import DISCOVERY_BENCHMARK, Row

_MOST_NAMED = 12
_MOST_OTHERS = 5


def subject_of(row: Row, is_wide: bool, is_over: bool = False) -> str:
    """Such as `the cores are`. One benchmark alone does not show that its part is at fault, so it goes by its name."""
    subject = part_named(row["part"]).subject if is_wide else row["benchmark"]
    verbs = ("are", "were") if is_wide and subject.endswith("cores") else ("is", "was")
    return f"{subject} {verbs[is_over]}"


def slower(row: Row, is_wide: bool, change_pct: float, is_over: bool = False) -> str:
    """Such as `memory is 9% slower`."""
    size = f"{abs(change_pct):.0f}" if abs(change_pct) >= 2 else f"{abs(change_pct):.1f}"
    return f"{subject_of(row, is_wide, is_over)} {size}% {'slower' if change_pct < 0 else 'faster'}"


def figures(finding: Finding) -> str:
    """Such as `48.4 GB/s against 55.0`."""
    if finding.baseline is None:
        return ""
    if finding.value is None:
        return f"was {format_value(finding.baseline)} {finding.unit}"
    return f"{format_value(finding.value)} {finding.unit} against {format_value(finding.baseline)}"


def headline(group: Group) -> str:
    return f"{group.where}: {group.worst.claim}" + ("" if group.state is State.OPEN else f" ({group.state})")


def point_of(finding: Finding) -> str | None:
    backend = f" ({finding.backend})" if finding.backend else ""
    return finding.benchmark and describe_point(finding.benchmark, finding.params) + backend


def details(group: Group) -> list[str]:
    worst = group.worst
    since = (
        f"since: {group.since:%Y-%m-%d}"
        + ", a date that cannot be right; `peakflow retract` removes the run" * worst.is_misdated
    )
    return [since, *explanation(group)]


def explanation(group: Group) -> list[str]:
    worst = group.worst
    cards = list(dict.fromkeys(finding.place for finding in group.findings))
    card = [worst.place] * (len(cards) > 1) + [worst.device, worst.pci_address or ""]
    point = point_of(worst) if worst.benchmark != DISCOVERY_BENCHMARK else None
    readings = sum(
        one.readings for one in group.findings if (one.device_id, one.claim) == (worst.device_id, worst.claim)
    )
    example = " ".join(filter(None, [f"{counted(readings, 'reading')}, such as" * (readings > 1), point]))
    lines = {
        "cause": worst.cause,
        "next": worst.action,
        "cards" if is_collective(worst.benchmark) else "card": ", ".join(
            filter(None, [*card, worst.serial and f"serial {worst.serial}"])
        ),
        "evidence": "; ".join(filter(None, [", ".join(filter(None, [example, figures(worst)])), worst.evidence])),
        "also on": some(cards[1:] if len(group.machines) == 1 else [m for m in group.machines if m != worst.machine]),
    }
    texts = [f"{label}: {text}" for label, text in lines.items() if text] + _others(group)
    return texts + ([f"acknowledged: {worst.why}"] if worst.why else [])


def _others(group: Group) -> list[str]:
    """A line for each further fault or cause in a group, so that none hides behind the worst."""

    def sort(finding: Finding) -> str:
        what = finding.status or (finding.part if finding.is_whole_part else finding.benchmark) or ""
        return what + "".join(filter(str.isalpha, finding.cause.partition(";")[0].partition(", and ")[0]))

    worst, *others = (alike[0] for alike in grouped(group.findings, sort).values())
    texts = [
        f"also: {one.claim if one.place == worst.place else one.summary}"
        + f"; cause: {one.cause}" * (one.cause != worst.cause)
        for one in others[:_MOST_OTHERS]
    ]
    return texts + [f"also: {len(others) - len(texts):,} more, which --format csv lists"] * (len(others) > len(texts))


def some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)


def overview(groups: list[Group], shown: list[Group], is_complete: bool) -> Iterator[str]:
    """The text of `peakflow check`."""
    for group in shown:
        yield f"{group.id}  {headline(group)}"
        yield from (f"{'':10}{text}" for text in details(group))
        yield ""
    if trouble := sum(group.is_trouble for group in groups):
        summary = f"Trouble: {trouble:,}. `peakflow ack ID --why TEXT` accepts one."
    elif is_complete:
        summary = "No trouble found." + " The findings above are not trouble." * bool(shown)
    else:
        summary = "Could not tell: the results are not enough."
    hidden = len(groups) - len(shown)
    yield summary + f" --all lists {hidden:,} more that are not trouble." * bool(hidden)
