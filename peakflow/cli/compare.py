"""`peakflow compare`. The comparing is done in sql/comparison.sql."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from peakflow.cli.options import Format, FormatOption, LakeOption, OnlyOption
from peakflow.errors import PeakflowError, UsageError, suggest

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_COLUMNS = (
    "benchmark", "params", "machine", "device", "device_id", "pci_address", "backend", "platform", "source",
    "value", "unit", "ratio", "noise_pct", "width", "status", "reason", "failed_widths", "is_reference",
    "within_noise", "other_method", "is_old", "measured_at", "timer", "method", "driver",
)  # fmt: skip

# Sizes sort as numbers, so that 4KiB comes before 1GiB.
_QUERY = f"""
    select {", ".join(_COLUMNS)}
    from compared
    where $only = [] or len(list_filter($only::varchar[], lambda pattern: lower(benchmark) glob pattern)) > 0
    order by
        benchmark,
        [(axis.key, try_cast(axis.value as double), axis.value) for axis in map_entries(params)],
        unit, timer,
        case when higher_is_better then value else -value end desc nulls last,
        machine, device_id, backend, platform, source
"""


def compare(
    only: OnlyOption = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="GLOB", help="Take ratios to this machine, device or back end, not to the best."),
    ] = None,
    unfold: Annotated[bool, typer.Option("--all", help="Give each of many equal devices a line.")] = False,
    lake: LakeOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Set each device's best latest values side by side."""
    import duckdb

    from peakflow import connect
    from peakflow.cli import compare_table
    from peakflow.cli.output import print_lines, print_rows

    patterns = [pattern.lower() for pattern in only or []]
    with connect(lake) as connection:
        try:
            connection.execute("create temp table compared as from comparison(baseline := ?)", [baseline])
        except duckdb.Error as error:
            raise PeakflowError(f"cannot read the lake: {str(error).splitlines()[0]}") from error
        _refuse_unmatched(connection, patterns, baseline)
        rows = connection.execute(_QUERY, {"only": patterns}).fetchall()

    if not rows:
        typer.echo("The lake has no results yet. `peakflow run` measures this machine.", err=True)
    if format in (Format.CSV, Format.JSON):
        print_rows(_COLUMNS, rows, format)
    elif results := [dict(zip(_COLUMNS, row, strict=True)) for row in rows]:
        table = compare_table.Comparison(results, baseline)
        if format is Format.MARKDOWN:
            print_rows(*table.flat(), format)
        else:
            print_lines(table.lines(unfold))


def _refuse_unmatched(connection: DuckDBPyConnection, only: list[str], baseline: str | None) -> None:
    def names(column: str, condition: str = "true", *parameters: str) -> list[str]:
        query = f"select distinct {column} from compared where {condition} order by 1"
        return [name for (name,) in connection.execute(query, parameters).fetchall() if name]

    benchmarks = names("benchmark")
    for pattern in only:
        if benchmarks and not names("benchmark", "lower(benchmark) glob ?", pattern):
            raise UsageError(f"--only {pattern!r} matches nothing in the lake: {suggest(pattern, benchmarks)}")
    if baseline is not None and not names("series", "in_baseline"):
        examples = [*names("machine")[:3], *names("device")[:3], *names("backend")]
        hint = f", such as {', '.join(map(repr, examples))}" if examples else " in the lake"
        raise UsageError(f"--baseline {baseline!r} matches no machine, device or back end{hint}")
