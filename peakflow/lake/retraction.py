"""Takes a run out of the views, or brings it back, by adding a note."""

from peakflow.errors import UsageError
from peakflow.lake import packs
from peakflow.lake.connection import explaining, open_snapshot
from peakflow.lake.location import Lake
from peakflow.lake.notes import add_note
from peakflow.lake.schema import RETRACT
from peakflow.lake.views import sql_text

_SHORTEST_PART = 6


def retract_run(lake: Lake, run: str, why: str | None, undo: bool = False) -> str:
    """`run` is an id, or a part that only one id has. Returns a sentence that says what was done."""
    with open_snapshot(lake, ["results"]) as connection, explaining(lake):
        query = sql_text("queries/lake/matching_runs")
        found = connection.execute(query, {"run": run}).fetchall() if run.isprintable() else []
        if len(found) > 1:
            raise UsageError(f"{run!r} is part of {len(found):,} runs' ids, such as {found[0][0]} and {found[1][0]}")
        if not found:
            raise UsageError(f"there is no run {run!r} in {lake.url}: `peakflow sql 'from runs'` lists them")
        run_id, rows, machines, is_retracted = found[0]
        if len(run) < _SHORTEST_PART and run != run_id:
            raise UsageError(f"name a run by {_SHORTEST_PART} characters or more: did you mean {run_id!r}?")
        if bool(is_retracted) != undo:
            return f"run {run_id} is {'already' if is_retracted else 'not'} retracted"
        if undo and (copy := connection.execute(sql_text("queries/lake/imported_again"), {"run": run_id}).fetchone()):
            raise UsageError(f"rows of {run_id} were imported again and would count twice: first retract {copy[0]}")
    add_note(lake, RETRACT, run_id, why, undo=undo)
    packs.refresh(lake)
    ending = "is back in the views" if undo else f"is retracted; `peakflow retract {run_id} --undo` brings it back"
    return f"run {run_id} ({rows:,} rows of {machines}) {ending}"
