"""`peakflow sql`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peakflow.cli.options import LakeOption
from peakflow.cli.output_file import replacing
from peakflow.display.tables import Format
from peakflow.display.terminal import print_lines, print_rows
from peakflow.errors import UsageError, suggest

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from peakflow.lake.location import Lake

_SUFFIXES = {".csv": Format.CSV, ".json": Format.JSON, ".md": Format.MARKDOWN, ".txt": Format.TABLE, ".parquet": None}


def sql(
    query: Annotated[
        str | None, typer.Argument(metavar="[QUERY]", help="Such as 'from latest'. Default, or -: standard input.")
    ] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", metavar="FILE", help="Read the query from here.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write a .csv, .parquet, .json, .md or .txt file."),
    ] = None,
    lake: LakeOption = None,
    format: Annotated[
        Format | None, typer.Option(case_sensitive=False, help="Default: table, or what the name of --output says.")
    ] = None,
    init: Annotated[bool, typer.Option("--init", help="Print the views instead, for `duckdb -init FILE`.")] = False,
) -> None:
    """Run a DuckDB query over the lake's views. Of several statements, the last gives the rows.

    'show tables' lists the views. Start with results, latest, best, runs, devices, failures and findings.
    """
    from peakflow.lake.connection import shell_script
    from peakflow.lake.location import Lake
    from peakflow.lake.user_query import answering, open_for, save

    if init:
        if query is not None or file or output or format:
            raise UsageError("--init prints a script and runs no query, so it goes only with --lake")
        print_lines([shell_script(Lake.named(lake))])
        return
    text, place = _read_query(query, file), Lake.named(lake)
    if output is None or output == Path("-"):
        with answering(place, text, _add_findings) as (columns, rows):
            print_rows(columns, rows, format or Format.TABLE)
    else:
        place.refuse_own_file(output)
        format = _format_of(output, format)
        with open_for(place, text, _add_findings) as connection, replacing(output) as draft:
            save(connection, text, format, draft)


def _add_findings(connection: "DuckDBPyConnection", lake: "Lake") -> None:
    from peakflow.checking.view import add_findings  # Late, so that other queries need not load the check.

    add_findings(connection, lake)


def _read_query(query: str | None, file: Path | None) -> str:
    if file and query is not None:
        raise UsageError("give a query or --file, not both")
    # Path's own test raises on a long name.
    if query and query.endswith(".sql") and (os.path.isfile(query) or len(query.split()) == 1):  # noqa: PTH113
        file, query = Path(query), None
    if not file and query is None and sys.stdin.isatty():
        raise UsageError("give a query, such as 'from latest', or --file, or pipe one in")
    try:
        if query is not None and query != "-":
            return query.encode().decode()
        return (file.read_bytes() if file else sys.stdin.buffer.read()).decode("utf-8-sig")
    except UnicodeError as error:
        raise UsageError(f"{file or 'the query'} is not UTF-8 text") from error
    except OSError as error:
        raise UsageError(f"cannot read the query from {file or 'standard input'}: {error.strerror}") from error


def _format_of(output: Path, format: Format | None) -> Format | None:
    """None stands for Parquet."""
    suffix = output.suffix.lower()
    if suffix == ".parquet" and format:
        raise UsageError(f"--format {format} does not go with a Parquet file")
    if not format and suffix not in _SUFFIXES:
        raise UsageError(f"give --format, or end --output with a known suffix: {suggest(suffix, _SUFFIXES)}")
    return format or _SUFFIXES[suffix]
