"""`peakflow retract`."""

from typing import Annotated

import typer

from peakflow.cli.options import LakeOption
from peakflow.errors import UsageError

# Over the files, since a retracted run is in no view.
_MATCHES = """
    select run_id, count(*), if(count(distinct machine) = 1, min(machine), count(distinct machine) || ' machines'),
        run_id in (select run_id from retracted_runs)
    from lake.read_rows(lake.history_files())
    where contains(run_id, $run)
    group by run_id
    qualify run_id = $run or not bool_or(run_id = $run) over ()
    order by run_id
"""
_IMPORTED_AGAIN = """
    select distinct results.run_id
    from results
    semi join (from lake.read_rows(lake.history_files()) where run_id = $run) as undone
        on results.series = undone.series
        and results.measured_at = undone.measured_at
        and results.value is not distinct from undone.value
    order by all
"""
_LEAST_PART = 6


def retract(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or a part that only one run's id has.")],
    why: Annotated[str | None, typer.Option(metavar="TEXT", help="What was wrong with the run.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Bring a retracted run back.")] = False,
    lake: LakeOption = None,
) -> None:
    """Take a bad run out of the views. Nothing is deleted."""
    from peakflow.display.terminal import notify
    from peakflow.lake import packs
    from peakflow.lake.connection import explaining, open_snapshot
    from peakflow.lake.location import Lake
    from peakflow.lake.notes import add_note
    from peakflow.lake.schema import RETRACT

    if not undo and not (why and why.strip()):
        raise UsageError("say what was wrong with the run: --why TEXT")
    place = Lake.named(lake)
    with open_snapshot(place, ["results"]) as connection, explaining(place):
        matches = connection.execute(_MATCHES, {"run": run}).fetchall() if run.isprintable() else []
        is_undone = undo and len(matches) == 1 and matches[0][-1]
        heirs = connection.execute(_IMPORTED_AGAIN, {"run": matches[0][0]}).fetchall() if is_undone else []
    if len(matches) > 1:
        raise UsageError(f"{run!r} is part of {len(matches):,} runs' ids, such as {matches[0][0]} and {matches[1][0]}")
    if not matches:
        raise UsageError(f"there is no run {run!r} in {place.url}: `peakflow sql 'from runs'` lists them")
    run_id, rows, machines, is_retracted = matches[0]
    if len(run) < _LEAST_PART and run != run_id:
        raise UsageError(f"name a run by {_LEAST_PART} characters or more: did you mean {run_id!r}?")
    if bool(is_retracted) != undo:
        notify(f"run {run_id} is {'already' if is_retracted else 'not'} retracted")
        return
    if heirs:
        raise UsageError(f"rows of {run_id} were imported again and would count twice: first retract {heirs[0][0]}")
    add_note(place, RETRACT, run_id, why, undo=undo)
    ending = "is back in the views" if undo else f"is retracted; `peakflow retract {run_id} --undo` brings it back"
    notify(f"run {run_id} ({rows:,} rows of {machines}) {ending}")
    packs.refresh(place)
