"""`peakflow create`, `peakflow ingest` and `peakflow import`, which make a lake and add finished results to it."""

from pathlib import Path
from typing import Annotated

import typer

from peakflow.cli.options import LakeOption
from peakflow.display.labels import counted
from peakflow.display.terminal import notify
from peakflow.errors import UsageError

_DATE_HELP = "For files that give none, such as 2027-01-31. Default: a guess, the file's modification time."


def create(lake: LakeOption = None) -> None:
    """Make an empty lake, such as in place of one that is gone for good."""
    from peakflow.lake.location import Lake

    target = Lake.named(lake)
    notify(f"created the lake {target.url}" if target.create() else f"the lake {target.url} exists already")


def ingest() -> None:
    """Publish the runs that wait in this node's spool.

    Each goes to the lake that it was meant for.
    """
    # The work of the `ingest` flow, without the seconds that starting Prefect would add.
    from peakflow.lake.publish import publish_spools, require_published
    from peakflow.lake.spool_search import all_spools, spool_folder
    from peakflow.measure.lock import machine_lock

    publications = publish_spools(packing=machine_lock)
    for publication in publications:
        if not publication.error:
            notify(str(publication))
    tried = {publication.run_id for publication in publications}
    if left := [path for path in all_spools() if path.stem not in tried and path.parent != spool_folder()]:
        advice = f"If that host was this one, move its spools to {spool_folder()}"
        notify(f"left {counted(len(left), 'spool')} of other hosts alone, such as {left[0]}. {advice}")
    require_published(publications)
    if not publications:
        notify("no finished run is waiting")


def import_(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, folders or lakes.", readable=False)],
    machine: Annotated[
        str | None, typer.Option(metavar="NAME", help="For files that name none. Default: a guess from the path.")
    ] = None,
    date: Annotated[str | None, typer.Option("--date", metavar="DATE", help=_DATE_HELP)] = None,
    again: Annotated[bool, typer.Option("--again", help="Also add the rows that a retracted import had.")] = False,
    lake: LakeOption = None,
) -> None:
    """Bring other tools' results into the lake.

    Reads clpeak, nvbandwidth, bandwidthTest, oclBandwidthTest, BabelStream and nccl-tests output, plain tables as CSV
    or Parquet, and other peakflow lakes. What the lake already has is not added again.
    """
    from peakflow.importers.cells import parse_date
    from peakflow.importers.importing import import_paths, require_any
    from peakflow.lake.location import Lake
    from peakflow.lake.publish import prepare_lake

    if machine is not None and not (machine.strip() and machine.isprintable()):
        raise UsageError("--machine needs a name of printable characters")
    moment, target = None if date is None else parse_date(date), Lake.named(lake)
    require_any(paths)
    if prepare_lake(target):
        notify(f"created the lake {target.url}")
    outcome = import_paths(paths, target, machine and machine.strip(), moment, again)
    for line in (*outcome.notes, str(outcome), *outcome.errors):
        notify(line)
    raise typer.Exit(1 if outcome.errors else 0)
