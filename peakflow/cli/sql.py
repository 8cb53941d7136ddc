"""`peakflow sql`."""

from __future__ import annotations

import os
import re
import sys
from contextlib import redirect_stdout
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peakflow.cli.options import LakeOption
from peakflow.cli.output_file import refuse_lake_file, replacing
from peakflow.display.labels import printable
from peakflow.display.tables import Format
from peakflow.display.terminal import print_rows
from peakflow.errors import UsageError, suggest

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from peakflow.lake.location import Lake

_PARQUET = ".parquet"
_SUFFIXES = {".csv": Format.CSV, ".json": Format.JSON, ".md": Format.MARKDOWN, ".txt": Format.TABLE}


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
) -> None:
    """Run a DuckDB query over the lake's views. Of several statements, the last gives the rows.

    'show tables' lists the views. Start with results, latest, best, runs, devices and failures.
    """
    import duckdb

    from peakflow.lake.connection import open_snapshot
    from peakflow.lake.location import Lake
    from peakflow.lake.views import needed_by

    text, place = _read_query(query, file), Lake.named(lake)
    if output == Path("-"):
        output = None
    if output:
        format = _format_of(output, format, place)
    with open_snapshot(place, needed_by(text)) as connection:
        try:
            if not connection.extract_statements(text):
                raise UsageError("the query is empty")
            if output is None:
                _print(connection, text, format or Format.TABLE)
            else:
                _save(connection, text, format, output)
        except (duckdb.Error, UnicodeError) as error:
            raise UsageError(printable(_with_our_hint(str(error)), keep="\n")) from error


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


def _with_our_hint(message: str) -> str:
    """DuckDB cannot suggest a view that the query did not name, since that was never set up."""
    from peakflow.lake.views import VIEWS

    if not (found := re.match(r"(Catalog Error: Table with name (.+) does not exist!\n)Did you mean .*", message)):
        return message
    name = found[2].lower()
    if name.removesuffix("_as_of") in VIEWS:
        hint = f"It is a macro: write {name}(...)"
    elif nearest := get_close_matches(name, VIEWS, n=1):
        hint = f'Did you mean "{nearest[0]}"?'
    else:
        hint = "'show tables' lists the views"
    return found[1] + hint + message[found.end() :]


def _format_of(output: Path, format: Format | None, lake: Lake) -> Format | None:
    """None stands for Parquet."""
    refuse_lake_file(output, lake)
    suffix = output.suffix.lower()
    if suffix == _PARQUET and format:
        raise UsageError(f"--format {format} does not go with a Parquet file")
    if suffix != _PARQUET and not format and suffix not in _SUFFIXES:
        raise UsageError(
            f"give --format, or end --output with a known suffix: {suggest(suffix, [*_SUFFIXES, _PARQUET])}"
        )
    return format or _SUFFIXES.get(suffix)


def _print(connection: DuckDBPyConnection, text: str, format: Format) -> None:
    from peakflow.lake.engine import stream

    print_rows(*stream(connection, text), format)


def _save(connection: DuckDBPyConnection, text: str, format: Format | None, output: Path) -> None:
    with replacing(output) as draft:
        if format:
            with draft.open("w", encoding="utf-8") as file, redirect_stdout(file):
                _print(connection, text, format)
        elif (rows := connection.sql(_without_ending(text))) is not None:
            rows.write_parquet(str(draft), compression="zstd", use_tmp_file=False)
        else:
            raise UsageError("the last statement gives no rows to write")


def _without_ending(text: str) -> str:
    """A relation cannot be written if a comment follows its semicolon."""
    import duckdb

    content = text.encode()
    for start, _ in reversed(duckdb.tokenize(text)):
        if content.startswith(b";", start):
            content = content[:start]
        elif not content.startswith((b"--", b"/*"), start):
            break
    return content.decode()
