"""`peakflow ack` and `peakflow retire`, which close findings."""

from typing import Annotated

import typer

from peakflow.cli.options import LakeOption
from peakflow.display.labels import counted
from peakflow.display.terminal import notify
from peakflow.errors import UsageError, suggest

_IN_FORCE = "select subject from notes where kind = ? and in_force"
# Where each card was last seen.
_CARDS = """
    select device_id, arg_max(machine, measured_at), arg_max(serial, measured_at), arg_max(pci_address, measured_at)
    from latest group by device_id order by device_id
"""


def ack(
    finding: Annotated[str, typer.Argument(metavar="FINDING", help="The id that `peakflow check` shows.")],
    why: Annotated[str | None, typer.Option(metavar="TEXT", help="Why it needs no more attention.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Open an accepted finding again.")] = False,
    lake: LakeOption = None,
) -> None:
    """Accept a finding, so that it no longer counts as trouble."""
    from peakflow import checking
    from peakflow.checking.marks import ACK, add_mark
    from peakflow.checking.wording import headline
    from peakflow.lake.connection import explaining, open_snapshot
    from peakflow.lake.location import Lake
    from peakflow.lake.notes import add_note

    if not undo and not (why and why.strip()):
        raise UsageError("say why the finding is accepted: --why TEXT")
    place = Lake.named(lake)
    with open_snapshot(place, checking.VIEWS) as connection, explaining(place):
        accepted = (finding,) in connection.execute(_IN_FORCE, [ACK]).fetchall()
        lines = [] if undo else [line for line in checking.group(checking.find(connection)) if line.id == finding]
    if undo:
        if not accepted:
            raise UsageError(f"no accepted finding has the id {finding!r}: `peakflow check --all` lists them")
        add_note(place, ACK, finding, why, undo=True)
        notify(f"{finding} is no longer accepted")
    elif not lines:
        raise UsageError(f"no finding has the id {finding!r} now: `peakflow check` lists them")
    elif not (line := lines[0]).is_trouble:
        notify(f"{headline(line)} is no trouble, so there is nothing to accept")
    else:
        subject = add_mark(place, ACK, line.findings, why)
        extent = counted(len(line.findings), "finding")
        notify(f"accepted {headline(line)} ({extent}); `peakflow ack {subject} --undo` opens it again")


def retire(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A machine, or a card: its device_id, serial or MACHINE/PCI_ADDRESS.")
    ],
    why: Annotated[str | None, typer.Option(metavar="TEXT", help="What became of it.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Check it again.")] = False,
    lake: LakeOption = None,
) -> None:
    """Take a machine or a card out of the check. Its results stay in the lake."""
    from peakflow.checking.marks import RETIRE
    from peakflow.lake.connection import explaining, open_snapshot
    from peakflow.lake.location import Lake
    from peakflow.lake.notes import add_note

    place = Lake.named(lake)
    with open_snapshot(place, ["latest", "notes"], history=False) as connection, explaining(place):
        cards = connection.execute(_CARDS).fetchall()
        retired = {subject for (subject,) in connection.execute(_IN_FORCE, [RETIRE]).fetchall()}
    subjects = {f"machine {name}" for _, machine, _, _ in cards if machine == name} or {
        f"device {device_id}"
        for device_id, machine, serial, slot in cards
        if name in (device_id, serial, f"{machine}/{slot}")
    }
    subjects = subjects or retired & {f"machine {name}"}  # Its cards may all have moved since.
    if not subjects:
        machines = sorted({machine for _, machine, _, _ in cards})
        hint = suggest(name, machines) if machines else "the lake is empty"
        raise UsageError(f"there is no machine or card {name!r} (`peakflow sql 'from devices'` lists cards): {hint}")
    if len(subjects) > 1:
        raise UsageError(f"{name!r} fits several cards, so name one by its id: {', '.join(sorted(subjects))}")
    (subject,) = subjects
    if (subject in retired) != undo:
        notify(f"the {subject} is {'not' if undo else 'already'} retired")
        return
    add_note(place, RETIRE, subject, why, undo=undo)
    notify(f"the {subject} is {'checked again' if undo else 'retired; --undo brings it back'}")
