"""The page's data about each card: whether it is healthy, part by part, and what that rests on."""

from collections.abc import Sequence
from datetime import UTC, datetime

from peakflow.checking.cards import Card, Headline
from peakflow.checking.coverage import TOO_LONG
from peakflow.checking.findings import Finding, Kind, State
from peakflow.display.labels import describe_point, printable
from peakflow.display.numbers import format_value
from peakflow.lake.schema import PARTS, Row

# Of a part, the gravest first.
_LEVELS = ("broken", "slow", "accepted", "doubtful")


def card_rows(cards: Sequence[Card]) -> list[Row]:
    return [_row(card) for card in cards]


def _row(card: Card) -> Row:
    named = {
        name: printable(card.row[name] or "")
        for name in ("machine", "device", "serial", "pci_address", "part_number", "vbios")
    }
    parts = {
        part: {"level": "fine" if lag.is_compared else "unknown"} | lag._asdict() for part, lag in card.parts.items()
    }
    own = [(level, one) for one in card.findings if (level := _level(one)) and one.kind is not Kind.MISSING]
    for level, finding in sorted(own, key=lambda pair: (-_LEVELS.index(pair[0]), abs(pair[1].change_pct or 0))):
        name = finding.part if finding.part in PARTS else "other"
        parts[name] = parts.get(name, {}) | {"level": level, "claim": finding.claim, "series": finding.series}
    return named | {
        "id": card.row["device_id"],
        "place": printable(card.place),
        "measured": card.measured_at and f"{card.measured_at:%Y-%m-%d %H:%M}",
        "state": _state(card),
        "parts": parts,
        "headlines": list(map(_headline, card.headlines)),
        "counters": {name: f"{value:,.0f}" for name, value in card.counters.items()},
    }


def _level(finding: Finding) -> str | None:
    if finding.is_trouble:
        return "slow" if finding.kind.family == "slow" else "broken"
    return {State.ACKNOWLEDGED: "accepted", State.UNCONFIRMED: "doubtful"}.get(finding.state)


def _state(card: Card) -> str:
    if trouble := [finding for finding in card.findings if finding.is_trouble]:
        return "silent" if any(finding.kind is Kind.MISSING for finding in trouble) else "trouble"
    if card.row["is_ours"] and (not card.measured_at or datetime.now(UTC) - card.measured_at > TOO_LONG):
        return "unmeasured"
    if levels := {_level(finding) for finding in card.findings} - {None}:
        return "accepted" if "accepted" in levels else "doubtful"
    return "healthy" if any(lag.is_compared for lag in card.parts.values()) else "unknown"


def _headline(headline: Headline) -> list[object]:
    row = headline.row
    point = describe_point(row["benchmark"], dict(row["params"] or ()))
    ratios = (ratio and round(ratio, 4) for ratio in (headline.of_peers, headline.of_limit))
    return [point, row["backend"], f"{format_value(row['value'])} {row['unit']}", *ratios]
