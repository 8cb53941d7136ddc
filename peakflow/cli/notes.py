"""`peakflow ack`, `peakflow retire` and `peakflow retract`, which leave a note in the lake."""

from typing import Annotated

import typer

from peakflow.cli.options import ExpectOption, LakeOption, LeastEffectOption
from peakflow.display.terminal import notify
from peakflow.errors import UsageError


def ack(
    finding: Annotated[str, typer.Argument(metavar="FINDING", help="The id that `peakflow check` shows.")],
    why: Annotated[str | None, typer.Option(metavar="TEXT", help="Why it needs no more attention.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Open an accepted finding again.")] = False,
    expect: ExpectOption = None,
    least_effect: LeastEffectOption = None,
    lake: LakeOption = None,
) -> None:
    """Accept a finding, so that it no longer counts as trouble. Give the options that the check had."""
    from peakflow.checking.closing import accept, reopen
    from peakflow.importers.expectations import read_expectations
    from peakflow.lake.location import Lake

    if undo:
        notify(reopen(Lake.named(lake), finding, why))
    else:
        notify(accept(Lake.named(lake), finding, why, least_effect, read_expectations(expect) if expect else ()))


def retire(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A machine, or a card: its device_id, serial or MACHINE/PCI_ADDRESS.")
    ],
    why: Annotated[str | None, typer.Option(metavar="TEXT", help="What became of it.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Check it again.")] = False,
    lake: LakeOption = None,
) -> None:
    """Take a machine or a card out of the check. Its results stay in the lake."""
    from peakflow.checking import closing
    from peakflow.lake.location import Lake

    notify(closing.retire(Lake.named(lake), name, why, undo))


def retract(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or a part that only one run's id has.")],
    why: Annotated[str | None, typer.Option(metavar="TEXT", help="What was wrong with the run.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Bring a retracted run back.")] = False,
    lake: LakeOption = None,
) -> None:
    """Take a bad run out of the views. Nothing is deleted."""
    from peakflow.lake.location import Lake
    from peakflow.lake.retraction import retract_run

    if not undo and not (why and why.strip()):
        raise UsageError("say what was wrong with the run: --why TEXT")
    notify(retract_run(Lake.named(lake), run, why, undo))
