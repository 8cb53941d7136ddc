"""Accepts findings, and retires machines and cards. Each function returns a message that says what it did."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from peakflow.checking.expectation import Expectation
from peakflow.checking.notes import ACK, RETIRE, note_findings
from peakflow.checking.result import run_check
from peakflow.checking.wording import headline
from peakflow.display.labels import counted
from peakflow.errors import UsageError, suggest
from peakflow.lake.connection import explaining, open_snapshot, run_query
from peakflow.lake.location import Lake
from peakflow.lake.notes import add_note


def accept(
    lake: Lake, id: str, why: str | None, least_effect_pct: float | None, expectations: Sequence[Expectation]
) -> str:
    if not (why and why.strip()):
        raise UsageError("say why the finding is accepted: --why TEXT")
    groups = run_check(lake, least_effect_pct=least_effect_pct, expectations=expectations).groups
    found = next((one for one in groups if one.id == id), None)
    if not found:
        raise UsageError(f"no finding has the id {id!r} now: `peakflow check` lists them")
    if not found.is_trouble:
        return f"there is nothing to accept, since this is no trouble: {headline(found)}"
    new_id, count = note_findings(lake, ACK, found.findings, why), counted(len(found.findings), "finding")
    return f"accepted {headline(found)} ({count}); `peakflow ack {new_id} --undo` opens it again"


def reopen(lake: Lake, id: str, why: str | None) -> str:
    with open_snapshot(lake, ["notes"], history=False) as connection, explaining(lake):
        if id not in _subjects(connection, ACK):
            raise UsageError(f"no accepted finding has the id {id!r}: `peakflow check --all` lists them")
    add_note(lake, ACK, id, why, undo=True)
    return f"{id} is no longer accepted"


def retire(lake: Lake, name: str, why: str | None, undo: bool) -> str:
    with open_snapshot(lake, ["latest", "notes"], history=False) as connection, explaining(lake):
        cards, retired = run_query(connection, "check/cards"), _subjects(connection, RETIRE)
    machines = sorted({card["machine"] for card in cards})
    subjects = {
        f"device {card['device_id']}"
        for card in cards
        if name in (card["device_id"], card["serial"], f"{card['machine']}/{card['pci_address']}")
    }
    # The cards of a retired machine may all have moved since.
    if name in machines or (not subjects and f"machine {name}" in retired):
        subjects = {f"machine {name}"}
    if not subjects:
        hint = suggest(name, machines) if machines else "the lake is empty"
        raise UsageError(f"there is no machine or card {name!r} (`peakflow sql 'from devices'` lists cards): {hint}")
    if len(subjects) > 1:
        raise UsageError(f"{name!r} fits several cards, so name one by its id: {', '.join(sorted(subjects))}")
    (subject,) = subjects
    if (subject in retired) != undo:
        return f"the {subject} is {'not' if undo else 'already'} retired"
    add_note(lake, RETIRE, subject, why, undo=undo)
    return f"the {subject} is {'checked again' if undo else 'retired; --undo brings it back'}"


def _subjects(connection: DuckDBPyConnection, kind: str) -> set[str]:
    rows = connection.execute("select subject from notes where kind = ? and in_force", [kind]).fetchall()
    return {subject for (subject,) in rows}
