"""`peakflow compare`. The comparing is done in sql/comparison.sql."""

from __future__ import annotations

import gc
from datetime import time
from typing import TYPE_CHECKING, Annotated

import typer

from peakflow.cli.dates import parse_moment
from peakflow.cli.options import FormatOption, LakeOption, OnlyOption
from peakflow.display.labels import as_text
from peakflow.display.naming import Per
from peakflow.display.tables import Format
from peakflow.errors import UsageError, suggest

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_DEVICE_COLUMNS = (
    "benchmark", "params", "machine", "device", "device_id", "pci_address", "backend", "platform", "source",
    "value", "unit", "ratio", "noise_pct", "width", "status", "reason", "failed_widths", "is_reference",
    "within_noise", "other_method", "is_old", "measured_at", "timer", "method", "driver", "machine_is_guess",
    "date_is_guess",
)  # fmt: skip
_OF_DEVICES_ONLY = ("device_id", "pci_address", "width", "failed_widths")
_OF_GROUPS_ONLY = ("devices", "failed_devices", "least", "most")

# Sizes sort as numbers, so that 4KiB comes before 1GiB.
_READINGS = """
    create temp table readings as
    select *, row_number() over (
        order by benchmark, [(axis.key, try_cast(axis.value as double), axis.value) for axis in map_entries(params)],
            unit, timer
    ) as position
    from (select reading, benchmark, params, unit, timer from compared where rowid in (
        select min(rowid) from compared group by reading
    ))
    where $only = [] or len(list_filter($only::varchar[], lambda pattern: is_called(benchmark, pattern))) > 0
"""
_CHOSEN = "compared join (select reading, position from readings) using (reading)"
_BEST_FIRST = """
    order by position, if(higher_is_better, value, -value) desc nulls last,
        machine, device_id, device, backend, platform, source, driver
"""
_NAMING = "machine, machine_is_guess, device, device_id, pci_address, backend, platform, source"


def compare(
    only: OnlyOption = None,
    by: Annotated[Per, typer.Option(case_sensitive=False, help="What to set side by side.")] = Per.DEVICE,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="As things stood at the end of this day (UTC), or at this time.")
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="GLOB", help="Take ratios to this machine, device, back end, driver or tool."),
    ] = None,
    unfold: Annotated[bool, typer.Option("--all", help="Give each of many equal devices a line.")] = False,
    lake: LakeOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Set each device's best latest values side by side."""
    from peakflow.display.terminal import print_rows
    from peakflow.lake.connection import explaining, open_snapshot
    from peakflow.lake.engine import stream
    from peakflow.lake.location import Lake

    patterns, baseline = [as_text(pattern) for pattern in only or []], baseline and as_text(baseline)
    moment = None if as_of is None else str(parse_moment("--as-of", as_of, time.max))
    place = Lake.named(lake)
    absent = _OF_GROUPS_ONLY if by is Per.DEVICE else _OF_DEVICES_ONLY
    columns = [name for name in (*_DEVICE_COLUMNS, *_OF_GROUPS_ONLY) if name not in absent]
    kept = [*columns, *(f"null as {name}" for name in absent), "entry", "reading", "in_baseline", "higher_is_better"]
    with (
        open_snapshot(place, ["comparison"], history=bool(moment) or by is Per.DRIVER) as connection,
        explaining(place),
    ):
        connection.execute(
            f"create temp table compared as select {', '.join(kept)}"
            " from comparison(baseline := ?, per := ?, as_of := ?)",
            [baseline, by.value, moment],
        )
        _refuse_unmatched(connection, patterns, baseline)
        if connection.execute(_READINGS, {"only": patterns}).fetchall() == [(0,)]:
            advice = "yet. `peakflow run` measures this machine" if as_of is None else f"as of {moment}"
            typer.echo(f"The lake has no results {advice}.", err=True)
        if format in (Format.CSV, Format.JSON):
            print_rows(*stream(connection, f"select {', '.join(columns)} from {_CHOSEN} {_BEST_FIRST}"), format)
        else:
            _print_for_people(connection, by, baseline, unfold, format)


def _print_for_people(
    connection: DuckDBPyConnection, per: Per, baseline: str | None, unfold: bool, format: Format
) -> None:
    from peakflow.display.compare_table import CELL_COLUMNS, Comparison
    from peakflow.display.terminal import print_lines, print_rows
    from peakflow.lake.engine import fetch

    newest = f"""compared where rowid in (
        select arg_max(compared.rowid, (date_is_guess is not true, measured_at, position)) from {_CHOSEN} group by entry
    )"""
    readings = fetch(connection, "from readings")
    entries = fetch(connection, f"select entry, benchmark, driver, {_NAMING} from {newest}")
    gc.disable()  # A fleet has so many cells that looking for cycles among them takes longer than the layout.
    try:
        if cells := fetch(connection, f"select {', '.join(CELL_COLUMNS)} from {_CHOSEN} {_BEST_FIRST}"):
            keyed = {row["reading"]: row for row in readings}, {row["entry"]: row for row in entries}
            table = Comparison(cells, *keyed, baseline, per)
            if format is Format.MARKDOWN:
                print_rows(*table.flat(), format)
            else:
                print_lines(table.lines(unfold))
    finally:
        gc.enable()


def _refuse_unmatched(connection: DuckDBPyConnection, only: list[str], baseline: str | None) -> None:
    def names(column: str, condition: str = "true", *parameters: str) -> list[str]:
        query = f"select distinct {column} from compared where {condition} order by 1"
        return [name for (name,) in connection.execute(query, parameters).fetchall() if name]

    def wider(column: str, *globs: str) -> str | None:
        fitting = (glob for glob in globs if names(column, f"is_called({column}, ?)", glob))
        return next((f"did you mean {glob!r}?" for glob in fitting), None)

    benchmarks = names("benchmark") if only else []
    for pattern in only:
        if benchmarks and not names("benchmark", "is_called(benchmark, ?)", pattern):
            hint = wider("benchmark", f"{pattern}.*", f"*{pattern}*") or suggest(pattern, benchmarks)
            raise UsageError(f"--only {pattern!r} matches nothing in the lake: {hint}")
    if baseline is not None and not names("benchmark", "in_baseline"):
        examples = [name for column in ("machine", "device", "backend", "driver") for name in names(column)[:3]]
        hint = f", such as {', '.join(map(repr, examples))}" if examples else " in the lake"
        # The table shortens the names of models, and people type what they see.
        if model := wider("device", f"*{baseline}*"):
            hint = f": {model}"
        raise UsageError(f"--baseline {baseline!r} matches no machine, device, back end, driver or tool{hint}")
