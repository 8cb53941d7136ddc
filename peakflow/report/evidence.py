"""Narrows the page to one machine or card, so that it can leave the lab."""

import re
from collections.abc import Callable
from dataclasses import replace

from duckdb import DuckDBPyConnection

from peakflow.checking.findings import Finding
from peakflow.errors import UsageError, suggest
from peakflow.lake.connection import run_query


def chosen_cards(connection: DuckDBPyConnection, machine: str | None, device: str | None) -> list[str]:
    """Their ids."""
    cards = run_query(connection, "report/names")
    if machine is not None:
        known = sorted({card["machine"] for card in cards})
        if not (cards := [card for card in cards if card["machine"].lower() == machine.strip().lower()]):
            raise UsageError(f"--machine {machine!r} has no results; {suggest(machine, known)}")
    if device is not None:
        wanted = device.strip().lower()
        known = [card["serial"] or card["device_id"] for card in cards]
        names = ((card["serial"], card["device_id"], card["pci_address"]) for card in cards)
        cards = [
            card for card, own in zip(cards, names, strict=True) if wanted in (name.lower() for name in own if name)
        ]
        if not cards:
            raise UsageError(
                f"--device {device!r} is no card's serial, device_id or PCI address; {suggest(device, known)}"
            )
        if len(machines := {card["machine"] for card in cards}) > 1:
            raise UsageError(f"--device {device!r} fits cards in {len(machines)} machines: add --machine")
    if not (ids := [card["device_id"] for card in cards if not card["is_retired"]]):
        raise UsageError("that is retired: `peakflow retire --undo` brings it back for the report")
    return ids


def anonymous(connection: DuckDBPyConnection, ids: list[str]) -> Callable[[Finding], Finding]:
    """A cause may name the machine that a card came from."""
    own = {card["machine"] for card in run_query(connection, "report/names") if card["device_id"] in ids}
    others = [
        name for (name,) in connection.execute("select distinct machine from results").fetchall() if name not in own
    ]
    names = "|".join(map(re.escape, sorted(filter(None, others), key=len, reverse=True)))
    pattern = re.compile(rf"(?:(?<=from )|(?<=to )|(?<=on ))(?:{names or '(?!)'})(?![\w-])")

    def hidden(finding: Finding) -> Finding:
        return replace(finding, cause=pattern.sub("another machine", finding.cause), why=finding.why and "yes")

    return hidden
