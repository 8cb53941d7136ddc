"""Findings from what a card reports about itself, and its rising counters as causes of other findings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import takewhile

from peakflow.checking.causes import COOLING, POWER, RESEAT
from peakflow.checking.findings import UNKNOWN_CAUSE, Finding, Kind, State
from peakflow.checking.history import History
from peakflow.checking.signs import Sign, signs_of
from peakflow.devices.limits import is_module
from peakflow.display.labels import counted
from peakflow.display.naming import grouped
from peakflow.lake.schema import Row

_ON_THE_CARD = ("cores", "tensor", "memory")
# By counter: what it counts, the least rise that matters, the parts that it can slow or break, and what to do.
_RISES = {
    "lifetime_ecc_uncorrected": ("uncorrected ECC errors", 1, _ON_THE_CARD, ""),
    "ecc_corrected": ("corrected ECC errors", 1000, ("memory",), ""),
    "rows_remapped_corrected": ("remapped rows", 1, ("memory",), ""),
    "rows_remapped_uncorrected": ("rows remapped after an uncorrected error", 1, ("memory",), ""),
    "retired_pages": ("retired pages", 1, ("memory",), ""),
    "bad_pages": ("bad pages", 1, ("memory",), ""),
    "pcie_replays": ("PCIe replays", 80, ("link",), RESEAT),
    "nvlink_crc_errors": ("NVLink CRC errors", 100, ("link", "fabric"), ""),
    "thermal_s": ("seconds throttled by heat", 1, _ON_THE_CARD, COOLING),
    "hardware_thermal_s": ("seconds braked by overheating", 1, _ON_THE_CARD, COOLING),
    "power_brake_s": ("seconds braked by the power supply", 1, _ON_THE_CARD, POWER),
}
_FASTER = 4  # than before, since some counters of a healthy card always rise
_LEAD = timedelta(
    hours=20
)  # The run that showed a fault first began before that point, and the last night's before this.


class Hardware:
    def __init__(self, history: History) -> None:
        self._history = history
        self._cards = {card["device_id"]: card for card in history.devices}
        readings = history.query("counters", only=None).to_pylist()
        self._newest = {row["device_id"]: row for row in readings if row["device_id"] in self._cards}
        self._siblings = grouped(self._newest.values(), lambda row: (row["machine"], row["device"]))

    def findings(self) -> Iterator[Finding]:
        signs = {id: own for id, row in self._newest.items() if (own := list(self._signs(row)))}
        for id, readings in self._past(signs).items():
            for sign in signs[id]:
                yield self._finding(sign, readings)
        yield from self._narrowed()

    def _signs(self, reading: Row) -> Iterator[Sign]:
        """A card with no link up may just lack a bridge, unless it is a module on a board that has links."""
        usual = reading["most_nvlinks"] or 0
        if _nvlinks(reading) or is_module(reading["device"]):
            usual = max([usual, *map(_nvlinks, self._siblings.get((reading["machine"], reading["device"]), ()))])
        return signs_of(reading, usual)

    def _past(self, cards: Iterable[str]) -> dict[str, list[Row]]:
        readings = self._history.query("counters", only=only).to_pylist() if (only := sorted(cards)) else []
        return grouped(readings, lambda row: row["device_id"])

    def _finding(self, sign: Sign, readings: list[Row]) -> Finding:
        def size(reading: Row) -> float:
            return next((one.size for one in self._signs(reading) if one.name == sign.name), 0)

        spell = list(takewhile(size, reversed(readings)))
        worst = max(reversed(spell), key=size)
        return Finding(
            kind=Kind.HARDWARE,
            **self._history.naming(self._cards[worst["device_id"]]),
            part=sign.part,
            claim=sign.claim,
            status=sign.name,
            since=spell[-1]["measured_at"],
            worsened_at=worst["measured_at"],
            seen_at=spell[0]["measured_at"],
            cause="the card reports it",
            action=sign.action,
            evidence=counted(len(spell), "run"),
            runs=len(spell),
        )

    def _narrowed(self) -> Iterator[Finding]:
        if not (rows := self._history.query("narrowed").to_pylist()):
            return
        cards, lanes = ([row[name] for row in rows] for name in ("device_id", "lanes"))
        onsets = self._history.query("narrowed_since", cards=cards, lanes=lanes).to_pylist()
        since = {row["device_id"]: row["since"] for row in onsets}
        for row in rows:
            yield Finding(
                kind=Kind.HARDWARE,
                **self._history.naming(self._cards[row["device_id"]]),
                part="link",
                claim=f"the PCIe link has {row['lanes']} of its {row['slot_lanes']} lanes",
                status="pcie_width",
                since=since.get(row["device_id"], row["seen_at"]),
                seen_at=row["seen_at"],
                cause="the card reports it",
                action=RESEAT,
            )

    def with_causes(self, findings: Sequence[Finding]) -> list[Finding]:
        def may_have_one(finding: Finding) -> bool:
            is_current = finding.state in (State.OPEN, State.UNCONFIRMED)
            return is_current and finding.kind.family in ("slow", "failure") and finding.device_id in self._newest

        past = self._past({finding.device_id for finding in findings if may_have_one(finding)})
        return [_with_rises(one, past[one.device_id]) if may_have_one(one) else one for one in findings]


def _nvlinks(reading: Row) -> float:
    return float(dict(reading["counters"] or ()).get("nvlinks_up", 0))


def _with_rises(finding: Finding, readings: list[Row]) -> Finding:
    texts, action = [] if finding.cause == UNKNOWN_CAUSE else [finding.cause], finding.action
    is_since = [row["measured_at"] >= finding.since - _LEAD for row in readings]
    for name, (what, least, parts, remedy) in _RISES.items():
        if finding.part not in parts or (finding.kind is Kind.FAILURE and name.endswith("_s")):
            continue
        rises = list(zip(_rises(readings, name), is_since, strict=True))
        before, after = ([rise for rise, is_late in rises if is_late is wanted] for wanted in (False, True))
        if sum(after) >= least and sum(after) * len(before) >= _FASTER * sum(before) * len(after):
            texts.append(f"{what} rose by {sum(after):,.0f}")
            action = remedy if remedy and finding.is_trouble and finding.cause == UNKNOWN_CAUSE else action
    return replace(finding, cause="; ".join(texts) or UNKNOWN_CAUSE, action=action)


def _rises(readings: list[Row], name: str) -> Iterator[float]:
    """Up to each reading from the one before. After a reboot only the run's own rise is known."""
    last = None
    for row in readings:
        count, added = dict(row["counters"] or ()).get(name), dict(row["counters_added"] or ()).get(name, 0)
        yield added if count is None or last is None else max(added, count - last)
        last = last if count is None else count
