"""`peakflow retract`."""

from typing import Annotated

import typer

from peakflow.cli.options import LakeOption
from peakflow.errors import UsageError


def retract(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or a part that only one run's id has.")],
    why: Annotated[str | None, typer.Option(metavar="TEXT", help="What was wrong with the run.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Bring a retracted run back.")] = False,
    lake: LakeOption = None,
) -> None:
    """Take a bad run out of the views. Nothing is deleted."""
    from peakflow.display.terminal import notify
    from peakflow.lake.location import Lake
    from peakflow.lake.retraction import retract_run

    if not undo and not (why and why.strip()):
        raise UsageError("say what was wrong with the run: --why TEXT")
    notify(retract_run(Lake.named(lake), run, why, undo))
