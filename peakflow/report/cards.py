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


def card_rows(cards: Sequence[Card], settings: Sequence[Row], failures: Sequence[Row]) -> list[Row]:
    """`failures` are those that are no finding."""
    failing = {row["device_id"] for row in failures if row["is_ours"]}
    of_card = {row["device_id"]: row for row in settings}
    return [of_card.get(id, {}) | _row(card, id in failing) for card in cards for id in [card.row["device_id"]]]


def name_after_cards(entries: Sequence[Row], cards: Sequence[Row]) -> None:
    """Give each entry the name that findings have for its card. An entry's own rows may be from an earlier machine."""
    by_id = {card["id"]: card for card in cards}
    for entry in entries:
        short = entry.pop("card")
        if card := by_id.get(entry["device_id"]):
            # With no PCI address, the check's name repeats the model.
            entry["place"] = card["place"] if card["pci_address"] else f"{card['machine']} {short}".rstrip()


def _row(card: Card, has_failures: bool) -> Row:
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
        "state": _state(card, has_failures),
        "parts": parts,
        "headlines": list(map(_headline, card.headlines)),
        "counters": {name: f"{value:,.0f}" for name, value in card.counters.items()},
    }


def _level(finding: Finding) -> str | None:
    if finding.is_trouble:
        return "slow" if finding.kind.family == "slow" else "broken"
    return {State.ACKNOWLEDGED: "accepted", State.UNCONFIRMED: "doubtful"}.get(finding.state)


def _state(card: Card, has_failures: bool) -> str:
    if trouble := [finding for finding in card.findings if finding.is_trouble]:
        return "silent" if any(finding.kind is Kind.MISSING for finding in trouble) else "trouble"
    if card.row["is_ours"] and (not card.measured_at or datetime.now(UTC) - card.measured_at > TOO_LONG):
        return "unmeasured"
    if has_failures:
        return "failing"
    if levels := {_level(finding) for finding in card.findings} - {None}:
        return "accepted" if "accepted" in levels else "doubtful"
    return "healthy" if any(lag.is_compared for lag in card.parts.values()) else "unknown"


def _headline(headline: Headline) -> list[object]:
    row = headline.row
    point = describe_point(row["benchmark"], dict(row["params"] or ()))
    # As in findings, a time that is a fifth longer is 20% slower.
    of_peers = 2 - 1 / headline.of_peers if headline.of_peers and row["sign"] < 0 else headline.of_peers
    # Rounded once, to the digits that are shown.
    ratios = (ratio and round(ratio, digits) for ratio, digits in ((of_peers, 3), (headline.of_limit, 2)))
    return [row["benchmark"], point, row["backend"], format_value(row["value"]), row["unit"], *ratios]
